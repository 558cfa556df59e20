#include "speech/router.hpp"

#include <algorithm>

#include "platform/blocking_call.hpp"
#include "speech/languages.hpp"
#include "vinostream/errors.hpp"
#include "vinostream/wait.hpp"

namespace vinostream {
namespace {

constexpr const char* kToDetect = "telling languages apart";

void add(PipelineMetrics& sum, const PipelineMetrics& part) {
    for (const auto count :
         {&PipelineMetrics::scheduled_requests, &PipelineMetrics::used_blocks, &PipelineMetrics::steps,
          &PipelineMetrics::computed_tokens, &PipelineMetrics::recycled_requests})
        sum.*count += part.*count;
    sum.cache_usage = std::max(sum.cache_usage, part.cache_usage);
    sum.max_cache_usage = std::max(sum.max_cache_usage, part.max_cache_usage);
}

template <class Undo>
struct AtExit {
    Undo undo;
    ~AtExit() { undo(); }
};

}  // namespace

std::optional<std::string> whisper_only_option(const ASRGenerationConfig& config) {
    if (config.task != "transcribe") return "task=\"" + config.task + "\"";
    if (!config.initial_prompt.empty()) return "initial_prompt";
    if (config.num_beams > 1) return "num_beams above 1";
    if (config.temperature > 0) return "a temperature above 0";
    return std::nullopt;
}

ModelRouter::ModelRouter(std::unique_ptr<Recognizer> only)
    : first_{"", std::move(only)}, tokenizer_(first_.recognizer->tokenizer), languages_(first_.recognizer->languages) {
    by_folder_[{}] = first_.recognizer;
}

ModelRouter::ModelRouter(ASRModelProvider provider, Loader loader, std::vector<std::string> parakeet_languages)
    : provider_(std::move(provider)),
      loader_(std::move(loader)),
      parakeet_languages_(std::move(parakeet_languages)),
      first_(provide_first()),
      tokenizer_(first_.recognizer->tokenizer.extensible()) {
    if (const auto detector = find(ASRRole::detector)) {
        languages_ = detector->recognizer->languages;
    } else {
        for (const LanguageName& language : whisper_languages()) languages_.emplace_back(language.code);
    }
}

Route ModelRouter::provide_first() {
    try {
        return by_role_[ASRRole::detector] = provide({ASRRole::detector, kToDetect});
    } catch (const ModelError&) {
        if (parakeet_languages_.empty()) throw;
    }
    return by_role_[ASRRole::parakeet] = provide(need_for({}, {}, false));
}

Route ModelRouter::provide(const Need& need, Tokenizer* shared_tokenizer) {
    Route route;
    route.name = provider_(need.role, need.purpose, [&](const std::filesystem::path& folder) {
        const std::lock_guard reading(load_mutex_);
        route.recognizer = by_folder_.contains(folder) ? by_folder_.at(folder) : loader_(folder);
        if (shared_tokenizer) route.first_token = shared_tokenizer->extend(route.recognizer->tokenizer);
        const std::lock_guard lock(mutex_);
        by_folder_[folder] = route.recognizer;
        if (closed_) route.recognizer->close();
    });
    if (!route.recognizer) throw std::invalid_argument("the provider loaded no model for " + need.purpose);
    return route;
}

Route ModelRouter::load(const Need& need) {
    if (const auto route = find(need.role)) return *route;
    std::unique_lock lock(mutex_);
    {
        const auto entry = awaited_.insert(need.role);
        const AtExit leave{[&] {
            if (!lock) lock.lock();
            awaited_.erase(entry);
        }};
        wait_until(load_ended_, lock, {}, [&] { return !loading_.contains(need.role); });
    }
    if (by_role_.contains(need.role)) return by_role_.at(need.role);
    loading_.insert(need.role);
    const AtExit end{[&] {
        if (!lock) lock.lock();
        loading_.erase(need.role);
        load_ended_.notify_all();
    }};
    lock.unlock();

    const Interruptible unless_others_wait([&] {
        std::unique_lock asking(mutex_);
        if (awaited_.contains(need.role)) return;
        asking.unlock();
        Interruptible::check();
    });
    const Route route = provide(need, &tokenizer_);
    lock.lock();
    return by_role_[need.role] = route;
}

std::optional<Route> ModelRouter::find(ASRRole role) const {
    if (!provider_) return first_;
    const std::lock_guard lock(mutex_);
    return by_role_.contains(role) ? std::optional(by_role_.at(role)) : std::nullopt;
}

Async<Route> ModelRouter::get(Need need, std::stop_token stop) {
    if (const auto route = find(need.role)) co_return *route;
    std::function<Route()> loader = [self = shared_from_this(), need, stop] {
        const Interruptible with_request([&] {
            if (stop.stop_requested()) throw Error("the request has ended");
        });
        return self->load(need);
    };
    BlockingCall<Route> loading(std::move(loader));
    co_await loading.wait(stop);
    co_return loading.take();
}

ModelRouter::Need ModelRouter::need_for(const ASRGenerationConfig& config, std::span<const std::string> languages,
                                        bool live) const {
    const ASRRole whisper = live ? ASRRole::live_whisper : ASRRole::whisper;
    if (const auto option = whisper_only_option(config)) return {whisper, *option};
    if (parakeet_languages_.empty()) return {whisper, "speech on this device"};
    if (!languages.empty() && std::ranges::find_first_of(languages, parakeet_languages_) == languages.end())
        return {whisper, "speech in the language \"" + languages.front() + "\""};
    return {ASRRole::parakeet,
            "English and " + std::to_string(parakeet_languages_.size() - 1) + " other European languages"};
}

Async<Route> ModelRouter::writer(std::vector<std::string> languages, ClipContext context) {
    return get(need_for(context.config, languages, context.live), context.stop);
}

Async<Route> ModelRouter::detector(std::vector<std::string> languages, ClipContext context) {
    const Need need = need_for(context.config, languages, context.live);
    return get(need.role == ASRRole::parakeet ? Need{ASRRole::detector, kToDetect} : need, context.stop);
}

bool ModelRouter::only_detects(const std::vector<std::string>& languages, const ClipContext& context) const {
    return provider_ && need_for(context.config, languages, context.live).role == ASRRole::parakeet;
}

void ModelRouter::preload(const ASRGenerationConfig& config, bool live) {
    const std::vector<std::string> named = named_languages(config);
    const Need need = need_for(config, named, live);
    if (need.role == ASRRole::parakeet && named.size() != 1) load({ASRRole::detector, kToDetect});
    load(need);
}

void ModelRouter::validate(const ASRGenerationConfig& config) const {
    const std::vector<std::string> named = named_languages(config);
    for (const std::string& code : named)
        if (std::ranges::count(languages_, code) == 0)
            throw std::invalid_argument("language \"" + code + "\" is not one that this model knows" +
                                        (languages_.size() == 1 ? ": it is for English only" : "") +
                                        ". openai/whisper-large-v3 knows it");
    // The detector has the limits of the Whisper that may not be loaded yet.
    const bool may_be_whisper = !provider_ || need_for(config, named, false).role != ASRRole::parakeet;
    if (const auto route = find(ASRRole::detector); route && may_be_whisper) route->recognizer->validate(config);
}

Description ModelRouter::describe() const {
    for (const ASRRole role : {ASRRole::parakeet, ASRRole::whisper, ASRRole::live_whisper})
        if (const auto route = find(role)) return route->recognizer->describe();
    return first_.recognizer->describe();
}

PipelineMetrics ModelRouter::metrics() const {
    const std::lock_guard lock(mutex_);
    PipelineMetrics sum;
    for (const auto& [folder, recognizer] : by_folder_) add(sum, recognizer->metrics());
    return sum;
}

void ModelRouter::close() {
    std::unique_lock lock(mutex_);
    closed_ = true;
    const auto loaded = by_folder_;
    lock.unlock();
    for (const auto& [folder, recognizer] : loaded) recognizer->close();
}

}  // namespace vinostream
