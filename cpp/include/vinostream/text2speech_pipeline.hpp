#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <variant>
#include <vector>

#include "vinostream/handle.hpp"
#include "vinostream/model_options.hpp"
#include "vinostream/speech.hpp"
#include "vinostream/text_feed.hpp"

namespace vinostream {

class Synthesizer;

struct SpeechGenerationConfig {
    /// From 0.25 to 4. The pitch stays.
    double speed = 1;
    /// A name or a number, for a voice that has several. By default the voice's own choice.
    std::variant<std::monostate, std::size_t, std::string> speaker;
    /// The same seed gives the same samples.
    std::uint64_t rng_seed = 0;
    /// Words with their respellings, or with their phonemes in IPA between slashes.
    std::map<std::string, std::string> pronunciations;
    /// Whether Markdown's marks and emoji are left out. Otherwise the text is read as it stands.
    bool markdown = true;
    /// Otherwise a stream or a handle frees the samples that it has given out, so its result is good only for
    /// the text and the words.
    bool keep_samples = true;

    /// Throws `std::invalid_argument`.
    void validate() const;
};

/// A phrase as a voice would say it.
struct Pronunciation {
    /// With numbers, abbreviations and the like in words.
    std::string text;
    std::string phonemes;
    /// The network's inputs: one list, or several if the phrase is too long for that.
    std::vector<std::vector<std::int64_t>> ids;
};

using SpeechStreamer = ItemStreamer<Speech>;

using SpeechHandle = Handle<Speech, Speech>;
using SpeechStream = Stream<Speech, Speech, SpeechHandle>;

/// Text to speech with Kokoro or a Piper voice. Any thread may use it.
class Text2SpeechPipeline {
public:
    /// Without one, a request takes `get_generation_config()`.
    using Config = std::optional<SpeechGenerationConfig>;

    /// `voice` is Kokoro's folder, with onnx/model.onnx, tokenizer.json and voices/*.bin. Or it is Piper's .onnx file
    /// with its .onnx.json beside it, or a folder that holds one; such a voice always runs in f32.
    explicit Text2SpeechPipeline(const std::filesystem::path& voice, const ModelOptions& options = {});
    /// For the library's own tests.
    explicit Text2SpeechPipeline(std::shared_ptr<Synthesizer> synthesizer);
    ~Text2SpeechPipeline();

    Speech generate(const TextFeed& text, const Config& config = {}, const SpeechStreamer& streamer = {});
    /// There is one streamer for each input, or none at all.
    std::vector<Speech> generate(const std::vector<TextFeed>& batch, const Config& config = {},
                                 const std::vector<SpeechStreamer>& streamers = {});
    /// The same with a config for each input, or none. With `return_exceptions`, an input that fails spoils no other.
    std::vector<Outcome<Speech>> generate_batch(const std::vector<TextFeed>& batch,
                                                const std::vector<SpeechGenerationConfig>& configs,
                                                const std::vector<SpeechStreamer>& streamers, bool return_exceptions);
    SpeechStream stream(const TextFeed& text, const Config& config = {});
    SpeechHandle submit(const TextFeed& text, const Config& config = {});
    /// How the text would be read, without making its sound.
    std::vector<Pronunciation> pronounce(const std::string& text, const Config& config = {}) const;

    std::size_t sample_rate() const;
    /// As "en_US". Where speakers differ, that of the default one.
    const std::string& language() const;
    /// By their numbers. Empty for a voice with one.
    const std::vector<std::string>& speakers() const;

    /// Throws `std::invalid_argument` if this voice cannot honour `config`.
    void validate(const SpeechGenerationConfig& config) const;
    SpeechGenerationConfig get_generation_config() const;
    void set_generation_config(const SpeechGenerationConfig& config);
    PipelineMetrics get_metrics() const;
    Description describe() const;
    /// Cancels every request and frees the model.
    void close();

private:
    std::shared_ptr<Synthesizer> synthesizer_;
    mutable std::mutex config_mutex_;
    SpeechGenerationConfig config_;
};

}  // namespace vinostream
