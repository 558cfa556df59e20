#include "speech/routing.hpp"

#include <algorithm>

#include "platform/blocking_call.hpp"
#include "speech/guards.hpp"

namespace vinostream {
namespace {

/// In a shorter clip, a small Whisper hears any language.
constexpr std::size_t kFramesToTellLanguage = 200;

bool parakeet_knows(std::string_view code) {
    return std::ranges::binary_search(kParakeetLanguages, code);
}

void add(PipelineMetrics& sum, const PipelineMetrics& part) {
    for (const auto count :
         {&PipelineMetrics::scheduled_requests, &PipelineMetrics::used_blocks, &PipelineMetrics::steps,
          &PipelineMetrics::computed_tokens, &PipelineMetrics::recycled_requests})
        sum.*count += part.*count;
    sum.cache_usage = std::max(sum.cache_usage, part.cache_usage);
    sum.max_cache_usage = std::max(sum.max_cache_usage, part.max_cache_usage);
}

/// The models that have been loaded so far. A load may outlive the pipeline, so they share this.
class Cast {
public:
    struct Member {
        std::string name;
        std::shared_ptr<Recognizer> recognizer;
    };

    Cast(ASRModelProvider provider, RecognizerLoader loader)
        : provider_(std::move(provider)), loader_(std::move(loader)) {}

    std::optional<Member> find(ASRRole role) const {
        const std::lock_guard lock(mutex_);
        return members_.contains(role) ? std::optional(members_.at(role)) : std::nullopt;
    }

    std::vector<Member> all() const {
        const std::lock_guard lock(mutex_);
        std::vector<Member> members;
        for (const auto& [folder, member] : by_folder_) members.push_back(member);
        return members;
    }

    Member load(ASRRole role, const std::string& need) {
        if (const auto member = find(role)) return *member;
        const std::lock_guard loading(load_mutex_);
        if (const auto member = find(role)) return *member;

        const std::optional<Member> detector = find(ASRRole::detector);
        const auto spelling = detector ? std::optional(detector->recognizer->tokenizer) : std::nullopt;
        Member member;
        std::filesystem::path place;
        member.name = provider_(role, need, [&](const std::filesystem::path& folder) {
            place = folder;
            member.recognizer =
                by_folder_.contains(folder) ? by_folder_.at(folder).recognizer : loader_(folder, spelling);
        });
        if (!member.recognizer) throw std::invalid_argument("the provider loaded no model for " + need);
        if (spelling && member.recognizer->tokenizer.get_vocab_size() != spelling->get_vocab_size())
            throw std::invalid_argument(member.name + " does not have the vocabulary of " + detector->name);

        const std::lock_guard lock(mutex_);
        if (closed_) member.recognizer->close();
        return members_[role] = by_folder_[place] = member;
    }

    void close() {
        {
            const std::lock_guard lock(mutex_);
            closed_ = true;
        }
        for (const Member& member : all()) member.recognizer->close();
    }

private:
    const ASRModelProvider provider_;
    const RecognizerLoader loader_;
    std::mutex load_mutex_;
    mutable std::mutex mutex_;
    std::map<ASRRole, Member> members_;
    /// One model may stand in for several.
    std::map<std::filesystem::path, Member> by_folder_;
    bool closed_ = false;
};

class Router final : public Recognizer {
public:
    Router(std::shared_ptr<Cast> cast, Recognizer& detector)
        : Recognizer(detector.tokenizer, detector.languages, detector.multilingual),
          cast_(std::move(cast)),
          detector_(detector) {}

    Async<std::unique_ptr<EncodedClip>> encode(Clip clip, ClipContext context) override {
        auto routed = std::make_unique<Routed>(*this);
        routed->clip = std::move(clip);
        routed->context = std::move(context);
        co_await routed->listen();
        co_return routed;
    }

    void validate(const WhisperGenerationConfig& config) const override {
        if (choose(config, language_of(config), false).role != ASRRole::parakeet) detector_.validate(config);
    }

    bool is_generative(const WhisperGenerationConfig& config, std::optional<std::size_t> language) const override {
        if (choose(config, language, false).role != ASRRole::parakeet) return true;
        const auto member = cast_->find(ASRRole::parakeet);
        return member && member->recognizer->is_generative(config, language);
    }

    void preload(const WhisperGenerationConfig& config, bool live) override {
        const Choice choice = choose(config, language_of(config), live);
        cast_->load(choice.role, choice.need);
    }

    /// That of the model which does most of the work.
    Description describe() const override {
        for (const ASRRole role : {ASRRole::parakeet, ASRRole::whisper, ASRRole::live_whisper})
            if (const auto member = cast_->find(role)) return member->recognizer->describe();
        return detector_.describe();
    }

    PipelineMetrics metrics() const override {
        PipelineMetrics sum;
        for (const Cast::Member& member : cast_->all()) add(sum, member.recognizer->metrics());
        return sum;
    }

    void require_open() const override { detector_.require_open(); }
    void close() override { cast_->close(); }

private:
    struct Choice {
        ASRRole role;
        std::string need;
    };

    /// A clip goes through a model's encoder only when that model is asked about it.
    class Routed final : public EncodedClip {
    public:
        explicit Routed(Router& router) : router_(router) {}

        Async<> listen() {
            const WhisperGenerationConfig& config = *context.config;
            const Choice given = router_.choose(config, router_.language_of(config), context.live);
            if (config.language || given.role != ASRRole::parakeet) co_return co_await ask(given);

            const Choice detector{ASRRole::detector, ""};
            co_await ask(detector);
            if (sounds_foreign()) {  // the larger Whisper names such languages better, and will most likely write too
                const Choice whisper = router_.choose(config, detection.likeliest_language(), context.live);
                co_return co_await ask(whisper);
            }
            for (std::size_t i = 0; i < detection.languages.size(); ++i)
                if (!parakeet_knows(router_.languages[i])) detection.languages[i] = 0;
            const Choice parakeet = router_.choose(config, std::nullopt, context.live);
            co_await router_.member(parakeet, context.stop);  // `is_generative` must know who stands in for it
        }

        Async<Attempt> decode(DecodeOptions options) override {
            const Choice choice = router_.choose(*context.config, options.language, context.live);
            Encoding* own = co_await encoding(choice);
            options.language = index_in(*own->member.recognizer, options.language);
            Attempt attempt = co_await own->clip->decode(options);
            attempt.model = own->member.name;
            co_return attempt;
        }

        Async<std::vector<TokenTime>> align(const DecodeOptions& options, const Attempt& attempt) override {
            const Choice choice = router_.choose(*context.config, options.language, context.live);
            Encoding* own = co_await encoding(choice);
            DecodeOptions translated = options;
            translated.language = index_in(*own->member.recognizer, options.language);
            co_return co_await own->clip->align(translated, attempt);
        }

        Async<std::vector<Detection>> detect(std::vector<FrameRange> parts) override {
            return judge_->detect(std::move(parts));
        }

    private:
        struct Encoding {
            Cast::Member member;
            std::unique_ptr<EncodedClip> clip;
        };

        Async<Encoding*> encoding(const Choice& choice) {
            const Cast::Member member = co_await router_.member(choice, context.stop);
            Encoding& own = encodings_[member.recognizer.get()];
            own.member = member;
            if (!own.clip) own.clip = co_await member.recognizer->encode(clip, context);
            co_return &own;
        }

        Async<> ask(const Choice& choice) {
            const Encoding* own = co_await encoding(choice);
            judge_ = own->clip.get();
            detection = judge_->detection;
        }

        bool sounds_foreign() const {
            const std::optional<std::size_t> likeliest = detection.likeliest_language();
            if (!likeliest || parakeet_knows(router_.languages[*likeliest])) return false;
            if (detection.languages[*likeliest] >= kSureOfLanguage) return true;
            return clip.size() >= kFramesToTellLanguage && !doubts_speech(detection, *context.config);
        }

        std::optional<std::size_t> index_in(const Recognizer& other, std::optional<std::size_t> language) const {
            return language ? std::optional(other.find_language(router_.languages[*language])) : std::nullopt;
        }

        Router& router_;
        std::map<const Recognizer*, Encoding> encodings_;
        /// The encoding that `detection` is of.
        EncodedClip* judge_ = nullptr;
    };

    std::optional<std::size_t> language_of(const WhisperGenerationConfig& config) const {
        return config.language ? std::optional(find_language(*config.language)) : std::nullopt;
    }

    Choice choose(const WhisperGenerationConfig& config, std::optional<std::size_t> language, bool live) const {
        const ASRRole whisper = live ? ASRRole::live_whisper : ASRRole::whisper;
        if (const auto option = whisper_only_option(config)) return {whisper, *option};
        if (language && !parakeet_knows(languages[*language]))
            return {whisper, "speech in the language \"" + languages[*language] + "\""};
        return {ASRRole::parakeet, "English and 24 other European languages"};
    }

    Async<Cast::Member> member(const Choice& choice, std::stop_token stop) {
        if (const auto loaded = cast_->find(choice.role)) co_return *loaded;
        BlockingCall<Cast::Member> loading(loader_of(choice));
        co_await loading.wait(stop);
        co_return loading.take();
    }

    std::function<Cast::Member()> loader_of(const Choice& choice) const {
        return [cast = cast_, choice] { return cast->load(choice.role, choice.need); };
    }

    const std::shared_ptr<Cast> cast_;
    Recognizer& detector_;
};

}  // namespace

std::unique_ptr<Recognizer> make_router(ASRModelProvider provider, RecognizerLoader loader) {
    const auto cast = std::make_shared<Cast>(std::move(provider), std::move(loader));
    const Cast::Member detector = cast->load(ASRRole::detector, "telling languages apart");
    if (!detector.recognizer->multilingual)
        throw std::invalid_argument(detector.name + " cannot tell languages apart: use openai/whisper-tiny");
    return std::make_unique<Router>(cast, *detector.recognizer);
}

std::optional<std::string> whisper_only_option(const WhisperGenerationConfig& config) {
    if (config.task != "transcribe") return "task=\"" + config.task + "\"";
    if (!config.initial_prompt.empty()) return "initial_prompt";
    if (config.num_beams > 1) return "num_beams above 1";
    if (config.temperature > 0) return "a temperature above 0";
    return std::nullopt;
}

}  // namespace vinostream
