#include "models/voice/kokoro.hpp"

#include <algorithm>
#include <cmath>
#include <map>

#include "core/json.hpp"
#include "graph/backend.hpp"
#include "models/voice/misaki.hpp"
#include "models/voice/styletts.hpp"
#include "platform/file.hpp"
#include "text/utf8.hpp"
#include "vinostream/errors.hpp"
#include "voice/espeak.hpp"

namespace vinostream {
namespace {

struct KokoroLanguage {
    /// The first of a speaker's name.
    char letter;
    const char *code, *espeak_voice;
    Misaki::Accent accent;
};

constexpr KokoroLanguage kKokoroLanguages[] = {
    {'a', "en_US", "en-us", Misaki::Accent::american}, {'b', "en_GB", "en-gb-x-rp", Misaki::Accent::british},
    {'e', "es_ES", "es", Misaki::Accent::foreign},     {'f', "fr_FR", "fr", Misaki::Accent::foreign},
    {'h', "hi_IN", "hi", Misaki::Accent::foreign},     {'i', "it_IT", "it", Misaki::Accent::foreign},
    {'p', "pt_BR", "pt-br", Misaki::Accent::foreign},
};

class Kokoro final : public Voice {
public:
    Kokoro(const std::filesystem::path& folder, const ModelOptions& options) {
        require_espeak(kKokoroLanguages[0].espeak_voice);
        read_speakers(folder / "voices");
        OnnxFile file(folder / "onnx" / "model.onnx");
        if (!file.has(kSymbolTable)) file.fail("is not Kokoro in f32, as it is published under the name model.onnx");
        read_symbols(Json::load(folder / "tokenizer.json"), file.read(kSymbolTable, {0, 0}).shape[0]);

        const bool is_fused = options.kernels == "auto" && options.device == "CPU";
        const bool is_quantized = is_fused && options.weights != "f32";
        network_ =
            is_fused ? make_fused_styletts(file, is_quantized, *options.threads) : make_stock_styletts(file, options);
        info.sample_rate = StyleTts::kSampleRate;
        info.language = speakers_[0].language->code;
        info.description = {{"model_type", "kokoro"},
                            {"weights", is_quantized ? "int8" : "f32"},
                            {"kernels", is_fused ? "auto" : "openvino"},
                            {"instruction_set", kernels::active().name},
                            {"threads", *options.threads},
                            {"device", options.device}};
    }

    std::string language_of(std::size_t speaker) const override { return speakers_[speaker].language->code; }
    std::u32string phonemize(const std::string& text, std::size_t speaker) const override {
        const KokoroLanguage& language = *speakers_[speaker].language;
        return Misaki::from_espeak(espeak_phonemes(language.espeak_voice, text, Misaki::kTie), language.accent);
    }
    std::u32string adopt(const std::string& ipa, std::size_t speaker) const override {
        return Misaki::from_ipa(ipa, speakers_[speaker].language->accent);
    }
    bool parts_all_words() const override { return true; }

    /// It hurries through more than 400. Slow speech gets fewer, since memory grows with an utterance's seconds.
    std::size_t max_phonemes(const Prosody& prosody) const override {
        return static_cast<std::size_t>(400 * std::min(prosody.speed, 1.0));
    }

    PhonemeTokens tokenize(std::u32string_view phonemes) const override {
        if (phonemes.ends_with(' ')) phonemes.remove_suffix(1);
        PhonemeTokens tokens;
        tokens.append(kBoundary);
        for (std::size_t i = 0; i < phonemes.size(); ++i) {
            const auto symbol = symbols_.find(phonemes[i]);
            symbol == symbols_.end() ? tokens.unknown.push_back(i) : tokens.append({&symbol->second, 1}, i);
            if (ends_lone_o(phonemes, i) && symbols_.contains(U'ʊ')) tokens.append({&symbols_.at(U'ʊ'), 1}, i);
        }
        tokens.append(kBoundary);
        return tokens;
    }

    std::unique_ptr<Utterance> plan(std::span<const std::int64_t> ids, const Prosody& prosody) override {
        // A speaker has a style for each number of phonemes.
        const Memory& styles = speakers_[prosody.speaker].styles;
        const std::size_t row = std::clamp<std::size_t>(ids.size() - 2, 1, styles.size() / kStyleBytes) - 1;
        StyleTts::Sound sound = network_->speak(ids, styles.data<float>() + row * StyleTts::kStyleWidth, prosody);
        if (!kernels::active().all_finite(sound.samples.data(), sound.samples.size()))
            throw Error("the speaker '" + info.speakers[prosody.speaker] + "' makes no sound: its file is damaged");
        // The export is half as loud again as the network that was trained, which takes some speakers past the limit.
        const auto [lowest, highest] = std::ranges::minmax(sound.samples);
        if (const float peak = std::max(-lowest, highest); peak > 1)
            for (float& sample : sound.samples) sample /= peak;
        return trimmed(ids, sound, prosody.speed);
    }

private:
    static constexpr std::int64_t kBoundary[] = {0};
    static constexpr std::size_t kStyleBytes = StyleTts::kStyleWidth * sizeof(float);
    static constexpr const char* kSymbolTable = "encoder.text_encoder.embedding.weight";

    struct Speaker {
        const KokoroLanguage* language;
        Memory styles;
    };

    /// The default speaker leaves the vowel of a lone "No" or "So" so open that it is heard as that of "now", unless
    /// its glide is spelled out.
    static bool ends_lone_o(std::u32string_view phonemes, std::size_t place) {
        constexpr std::size_t kShortWord = 4;
        return phonemes[place] == 'O' && place < kShortWord && phonemes.find_first_of(U",;:.!?") == place + 1;
    }

    /// The default comes first. Japanese and Chinese speakers were trained on phonemes that espeak-ng does not give.
    void read_speakers(const std::filesystem::path& folder) {
        std::error_code ignored;
        for (const auto& entry : std::filesystem::directory_iterator(folder, ignored)) {
            const std::string name = entry.path().stem();
            const bool is_asian = name.size() > 3 && name[2] == '_' && (name[0] == 'j' || name[0] == 'z');
            if (entry.path().extension() == ".bin" && name[0] != '.' && !is_asian) info.speakers.push_back(name);
        }
        if (info.speakers.empty())
            throw ModelError(folder, "it has no speaker, such as af_heart.bin, but for Japanese and Chinese ones");
        std::ranges::sort(info.speakers, {}, [](const std::string& name) { return name == "af_heart" ? "" : name; });
        for (const std::string& name : info.speakers) {
            // A name that is not of the form "bf_emma", as a user's own blend may have, speaks American English.
            const char letter = name.size() > 3 && name[2] == '_' ? name[0] : 'a';
            const auto* language = std::ranges::find(kKokoroLanguages, letter, &KokoroLanguage::letter);
            const std::filesystem::path path = folder / (name + ".bin");
            Memory styles = File(path).map();
            if (styles.size() == 0 || styles.size() % kStyleBytes != 0)
                throw ModelError(path, "is not a speaker of Kokoro's, or is cut short");
            speakers_.push_back(
                {language == std::end(kKokoroLanguages) ? kKokoroLanguages : language, std::move(styles)});
        }
    }

    void read_symbols(const Json& tokenizer, std::size_t count) {
        const Json vocabulary = tokenizer["model"]["vocab"];
        for (const auto& [symbol, id] : vocabulary.fields()) {
            if (id.as<std::size_t>() >= count) id.fail("is not among the model's symbols");
            if (const std::u32string codes = utf8::decode(symbol); codes.size() == 1)
                symbols_[codes[0]] = id.as<std::int64_t>();
        }
        if (!symbols_.contains(U'ə')) vocabulary.fail("is not Kokoro's");
    }

    bool is_among(std::int64_t id, std::u32string_view marks) const {
        return std::ranges::any_of(marks,
                                   [&](char32_t mark) { return symbols_.contains(mark) && symbols_.at(mark) == id; });
    }

    /// Kokoro begins with a third of a second of silence, which is cut, and ends a clause as slowly as a sentence. Its
    /// sound runs ahead of its durations, and a phoneme before a mark takes in much of the pause.
    std::unique_ptr<Utterance> trimmed(std::span<const std::int64_t> ids, const StyleTts::Sound& sound,
                                       double speed) const {
        constexpr std::size_t kFrame = StyleTts::kFrameSamples, kAhead = 2, kLeadIn = 1, kPieceFrames = 16;
        constexpr double kClausePause = 7;
        constexpr float kSilence = 0.005f;  // of the peak
        std::vector<float> peaks(sound.samples.size() / kFrame);
        for (std::size_t i = 0; i < peaks.size() * kFrame; ++i)
            peaks[i / kFrame] = std::max(peaks[i / kFrame], std::abs(sound.samples[i]));
        const float floor = kSilence * std::ranges::max(peaks);

        std::vector<std::size_t> starts(ids.size() + 1);
        for (std::size_t i = 1, frames = 0; i < ids.size(); ++i) {
            frames += sound.durations[i - 1];
            starts[i] = std::clamp(frames, starts[i - 1] + kAhead, peaks.size() + kAhead) - kAhead;
            if (!is_among(ids[i], U",;:.!?")) continue;
            while (starts[i] > starts[i - 1] + 1 && peaks[starts[i] - 1] < floor) --starts[i];
        }
        while (starts[0] + kLeadIn < starts[1] && peaks[starts[0] + kLeadIn] < floor) ++starts[0];
        const std::size_t mark = ids.size() - 2;
        starts.back() = peaks.size();
        if (is_among(ids[mark], U",;:")) {
            std::size_t end = peaks.size();
            while (end > starts[mark] && peaks[end - 1] < floor) --end;
            starts.back() = std::min(end + static_cast<std::size_t>(kClausePause / speed), peaks.size());
            starts[mark + 1] = std::min(starts[mark + 1], starts.back());
        }

        const float* samples = sound.samples.data();
        auto utterance = std::make_unique<WholeUtterance>(
            std::vector(samples + starts[0] * kFrame, samples + starts.back() * kFrame), kPieceFrames * kFrame);
        for (std::size_t i = 0; i < ids.size(); ++i)
            utterance->durations.push_back((starts[i + 1] - starts[i]) * kFrame);
        return utterance;
    }

    std::vector<Speaker> speakers_;
    std::map<char32_t, std::int64_t> symbols_;
    std::unique_ptr<StyleTts> network_;
};

}  // namespace

bool is_kokoro(const std::filesystem::path& folder) {
    std::error_code ignored;
    return exists(folder / "onnx" / "model.onnx", ignored) ||
           (exists(folder / "tokenizer.json", ignored) && is_directory(folder / "voices", ignored));
}

std::unique_ptr<Voice> load_kokoro(const std::filesystem::path& folder, const ModelOptions& options) {
    return std::make_unique<Kokoro>(folder, resolve(options));
}

}  // namespace vinostream
