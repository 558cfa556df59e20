#include "models/speech/parakeet/recognizer.hpp"

#include <algorithm>

#include "models/speech/parakeet/alphabet.hpp"
#include "models/speech/parakeet/padding.hpp"
#include "models/speech/parakeet/splice.hpp"
#include "models/speech/parakeet/stream.hpp"
#include "platform/event_loop.hpp"
#include "speech/alignment.hpp"
#include "speech/languages.hpp"
#include "speech/router.hpp"
#include "speech/segments.hpp"
#include "stream/handle.hpp"

namespace vinostream::parakeet {
namespace {

/// No config names them, but the vocabulary tells the published ones apart. A model with another is taken on trust.
std::vector<std::string> languages_of(const Tokenizer& tokenizer) {
    if (tokenizer.find_token("<|predict_lang|>") && tokenizer.find_token("ж") && tokenizer.find_token("λ"))
        return trained_languages();
    bool ascii = true;
    for (Token token = 0; std::cmp_less(token, tokenizer.get_vocab_size()); ++token)
        for (const unsigned char byte : tokenizer.token_bytes(token)) ascii &= byte < 0x80;
    if (ascii) return {"en"};
    std::vector<std::string> all;
    for (const LanguageName& language : whisper_languages()) all.emplace_back(language.code);
    return all;
}

/// The model is not forced through a prefix. It places those of its words too early that it passes over, and those near
/// the end of the audio. So of two times the later is the better, but for the last word's, which is stretched to the
/// end of its segment.
void keep_later_times(std::span<TimedWord> words, std::span<const TimedWord> prefix) {
    for (std::size_t i = 0; i < std::min(words.size(), prefix.size()); ++i) {
        if (words[i].end > prefix[i].end && i + 1 < words.size()) continue;
        words[i].start = prefix[i].start;
        words[i].end = prefix[i].end;
    }
}

/// Where a clip ends in mid-sentence, the model may go on with a word or two that would fit. Unlike words that it heard
/// badly, those have little speech left to them, and follow a likely one.
std::size_t count_spoken(std::span<const TimedWord> words) {
    constexpr double kLeastEvidence = 0.95;  // a word's probability, and the seconds from its start to the text's end
    const auto is_guess = [&](const TimedWord& word) {
        return word.probability() + words.back().end - word.start < kLeastEvidence;
    };
    std::size_t count = words.size();
    while (count > 0 && is_guess(words[count - 1])) --count;
    return count > 0 && words[count - 1].probability() > 0.5F ? count : words.size();
}

/// A transducer may get stuck on a frame and repeat itself, until the limit of tokens for one frame moves it on. No
/// speech has so many, so they all go.
void drop_loops(std::vector<Emission>& heard, std::size_t limit) {
    for (auto first = heard.begin(); limit > 1 && first != heard.end();) {
        const auto last =
            std::find_if(first, heard.end(), [&](const Emission& each) { return each.frame != first->frame; });
        first = std::cmp_less(last - first, limit) ? last : heard.erase(first, last);
    }
}

class ParakeetRecognizer final : public Recognizer {
public:
    ParakeetRecognizer(std::unique_ptr<Model> model, const Tokenizer& tokenizer, const SchedulerConfig& config)
        : Recognizer(tokenizer, languages_of(tokenizer)),
          topology_(model->topology()),
          front_end_(model->front_end()),
          description_(model->describe()),
          step_frames_(model->step_frames()),
          engine_(std::move(model), {std::min(config.max_num_batched_tokens.value_or(SIZE_MAX), step_frames_),
                                     config.max_num_seqs, 0, threads_of(description_)}) {
        engine_.start();
    }

    Async<std::unique_ptr<EncodedClip>> encode(Clip clip, ClipContext context) override {
        co_return std::make_unique<Encoded>(std::move(clip), std::move(context), *this);
    }

    std::unique_ptr<RecognizerStream> create_stream() override { return std::make_unique<Live>(*this); }

    void validate(const WhisperGenerationConfig& config) const override {
        if (const auto option = whisper_only_option(config))
            throw std::invalid_argument("Parakeet cannot honour " + *option +
                                        ": use a Whisper model, such as openai/whisper-small");
    }

    /// It places the last words early, and may write them before they are spoken.
    double right_context() const override { return 0.6; }
    PipelineMetrics metrics() const override { return engine_.metrics(); }
    void require_open() const override { engine_.require_open(); }
    void close() override { engine_.close(); }
    Description describe() const override { return description_; }

private:
    class Live final : public RecognizerStream {
    public:
        explicit Live(ParakeetRecognizer& owner) : owner_(owner) {}

        Async<std::unique_ptr<EncodedClip>> encode(Clip clip, ClipContext context, bool careful) override {
            co_return std::make_unique<Encoded>(std::move(clip), std::move(context), owner_, &stream_, careful);
        }

    private:
        ParakeetRecognizer& owner_;
        Stream stream_;
    };

    /// The encoder runs only when words are asked for, since it tells nothing else.
    class Encoded final : public EncodedClip {
    public:
        Encoded(Clip audio, ClipContext request, ParakeetRecognizer& owner, Stream* stream = nullptr,
                bool careful = false)
            : EncodedClip(std::move(audio), std::move(request)), owner_(owner), stream_(stream), careful_(careful) {}

        Async<Hypothesis> recognize(RecognizeOptions options) override {
            const std::size_t known = tokens_of(options.prefix).size();
            const FrameRange rest{known > 0 ? clip.frame_at(options.prefix.back().end) : 0, clip.size()};
            Padded audio = context.config.vad_threshold ? with_margins(clip) : Padded{clip.samples};
            std::vector<Emission> heard = co_await search(audio, options, stream_);
            const auto is_blank = [&] {
                return heard.size() == known &&
                       seconds_of_speech(clip, rest) > (known > 0 ? owner_.right_context() : 0);
            };
            // Frames that were kept may have led the model astray, and would do so in every later pass.
            if (is_blank() && stream_ && stream_->has_resumed()) {
                stream_->restart();
                heard = co_await search(audio, options, stream_);
            }
            if (is_blank() && context.config.missed_speech_threshold) {
                audio = set_in_room(clip);
                heard = co_await search(audio, options, nullptr);
            }

            const std::size_t most = std::min(heard.size() - known, context.config.max_new_tokens.value_or(SIZE_MAX));
            Hypothesis result{words_of(std::span(heard).first(known + most), options.prefix)};
            result.capped = known + most < heard.size();
            co_return result;
        }

    private:
        Async<std::vector<Emission>> search(const Padded& audio, const RecognizeOptions& options, Stream* stream) {
            const auto utterance = std::make_shared<Utterance>(owner_.front_end_(audio.samples));
            const auto found = std::make_shared<Channel<Emission>>();
            if (utterance->frames > 0) {
                if (stream) stream->resume(*utterance, audio.samples, factor_ * kFrameSamples, careful_);
                const auto encoded = std::make_shared<Channel<Emission>>();
                Async<> encoding =
                    run(encoded, std::make_unique<Encoding>(encoded, context.priority, utterance, owner_.step_frames_));
                co_await encoding;
                GreedySearch greedy(owner_.topology_, owner_.tokenizer,
                                    Hotwords(options.hints ? context.config.hotwords : ""),
                                    owner_.biases_for(options.languages), utterance->values, utterance->frames);
                Async<> decoding =
                    run(found, std::make_unique<Decoding>(found, context.priority, utterance, std::move(greedy)));
                co_await decoding;
            }
            std::vector<Emission> heard = found->read();
            if (context.config.compression_ratio_threshold) drop_loops(heard, owner_.topology_.max_symbols);
            const std::ptrdiff_t lead = audio.lead / static_cast<std::ptrdiff_t>(factor_);
            for (Emission& emission : heard)
                emission.frame -= std::min(static_cast<std::ptrdiff_t>(emission.frame), lead);
            spell_unknown_letters(heard);
            if (options.prefix.empty()) co_return heard;
            const std::size_t prefix_end = clip.frame_at(options.prefix.back().end) / factor_;
            co_return splice(owner_.tokenizer, tokens_of(options.prefix), prefix_end, heard);
        }

        void spell_unknown_letters(std::span<Emission> heard) const {
            std::string text;
            for (const Emission& emission : heard)
                if (!owner_.tokenizer.is_special(emission.token)) text += owner_.tokenizer.token_bytes(emission.token);
            const auto unknown = owner_.tokenizer.find_token("<unk>"), letter = spare_letter(owner_.tokenizer, text);
            for (Emission& emission : heard)
                if (emission.token == unknown && letter) emission.token = *letter;
        }

        std::vector<TimedWord> words_of(std::span<const Emission> heard, std::span<const TimedWord> prefix) const {
            std::vector<Token> tokens;
            std::vector<float> log_probs = log_probs_of(prefix);
            std::vector<TokenTime> times;
            for (const Emission& emission : heard) {
                tokens.push_back(emission.token);
                if (log_probs.size() < tokens.size()) log_probs.push_back(emission.log_prob);
                const std::size_t begin = std::min(emission.frame * factor_, clip.size() - 1);
                const std::size_t end = std::min(begin + emission.frames * factor_, clip.size());
                times.push_back({{begin, end}, (begin + end) / 2});
            }
            std::vector<TimedWord> words = split_words(owner_.tokenizer, tokens, log_probs);
            time_words(words, times, clip);
            const std::size_t spoken = std::max(prefix.size(), count_spoken(words));
            if (context.config.vad_threshold && spoken < words.size()) {
                words.resize(spoken);
                time_words(words, times, clip);  // the last word now reaches the end of its segment
            }
            keep_later_times(words, prefix);
            for (TimedWord& word : words) word.origin.is_late = true;
            return words;
        }

        /// Throws unless the task is completed.
        Async<> run(std::shared_ptr<Channel<Emission>> channel, std::unique_ptr<Task> task) {
            if (context.stop.stop_requested()) throw Interrupted{};
            channel->listen([news = news_](bool ended) {
                if (ended) news.notify();
                return true;
            });
            owner_.engine_.add(std::move(task));
            const Handle<Emission> handle(channel);
            while (!handle.is_finished()) co_await news_.wait(context.stop);
            if (handle.is_cancelled()) throw Interrupted{};
            handle.result();
        }

        ParakeetRecognizer& owner_;
        Stream* const stream_;
        const bool careful_;
        const std::size_t factor_ = owner_.front_end_.factor;
        const Event news_;
    };

    /// Those of single languages are kept. There are too many lists for that.
    std::vector<float> biases_for(const std::vector<std::string>& codes) {
        if (codes.size() != 1) return letter_biases(tokenizer, codes);
        if (!biases_.contains(codes.front())) biases_[codes.front()] = letter_biases(tokenizer, codes);
        return biases_[codes.front()];
    }

    std::map<std::string, std::vector<float>> biases_;
    const Topology topology_;
    const FrontEnd front_end_;
    const Description description_;
    const std::size_t step_frames_;
    Engine engine_;
};

}  // namespace

std::unique_ptr<Recognizer> make_recognizer(std::unique_ptr<Model> model, const Tokenizer& tokenizer,
                                            const SchedulerConfig& config) {
    return std::make_unique<ParakeetRecognizer>(std::move(model), tokenizer.keeping_leading_space(), config);
}

}  // namespace vinostream::parakeet
