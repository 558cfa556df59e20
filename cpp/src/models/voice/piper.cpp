#include "models/voice/piper.hpp"

#include <algorithm>
#include <set>

#include "core/json.hpp"
#include "graph/backend.hpp"
#include "models/voice/tashkeel.hpp"
#include "models/voice/vits.hpp"
#include "text/nfc.hpp"
#include "text/utf8.hpp"
#include "vinostream/errors.hpp"
#include "voice/espeak.hpp"
#include "voice/lexicon.hpp"

namespace vinostream {
namespace {

/// The ids of each phoneme, space and punctuation mark. It has "^" to begin, "$" to end and "_" to put between.
using PhonemeIds = std::map<std::u32string, std::vector<std::int64_t>, std::less<>>;
constexpr std::size_t kMaxPhonemeIds = 8;

std::filesystem::path piper_package;

bool has_old_espeak() {
    return espeak_version() < "1.52";
}

/// Whether the voice takes a text's letters, and not espeak-ng's phonemes.
bool takes_letters(const Json& config) {
    const auto type = config["phoneme_type"].value_or<std::string>("espeak");
    if (type == "text" || type == "PhonemeType.TEXT") return true;
    if (type == "espeak" || type == "PhonemeType.ESPEAK") return false;
    config["phoneme_type"].fail("is \"" + type +
                                "\", which only Piper's own program can make: choose a voice whose type "
                                "is \"espeak\" or \"text\", or use that program (pip install piper-tts)");
}

void check_config(const Json& config) {
    if (takes_letters(config)) return;
    const auto espeak_voice = config["espeak"]["voice"].as<std::string>();
    check_piper_language(espeak_voice.substr(0, espeak_voice.find('-')), config.file());
    require_espeak(espeak_voice);
}

std::filesystem::path find_voice_file(const std::filesystem::path& path) {
    std::error_code ignored;
    if (!exists(path, ignored)) throw ModelError(path, "there is no such voice");
    if (!is_directory(path, ignored))
        return path.extension() == ".json" ? std::filesystem::path(path).replace_extension() : path;
    std::vector<std::filesystem::path> found;
    for (const auto& entry : std::filesystem::directory_iterator(path, ignored))
        if (entry.path().extension() == ".onnx") found.push_back(entry.path());
    if (found.size() == 1) return found[0];
    throw ModelError(path,
                     found.empty()
                         ? "it has no Piper voice (an .onnx file with its .onnx.json), and no Kokoro (onnx/model.onnx)"
                         : "it has several voices: name one .onnx file");
}

PhonemeIds read_phoneme_ids(const Json& config, std::size_t symbols) {
    PhonemeIds table;
    for (const auto& [phoneme, ids] : config["phoneme_id_map"].fields()) {
        for (const std::size_t id : ids.as_list<std::size_t>()) {
            if (id >= symbols) ids.fail("is not among the model's " + std::to_string(symbols) + " symbols");
            table[decomposed(phoneme)].push_back(static_cast<std::int64_t>(id));
        }
    }
    if (!table.contains(U"^") || !table.contains(U"_") || !table.contains(U"$"))
        config["phoneme_id_map"].fail("lacks one of ^, _ and $");

    const PhonemeIds plain = table;
    for (const auto& [phoneme, substitutes] : config["phoneme_map"].fields()) {
        std::string spelled;
        for (const std::string& each : substitutes.as_list<std::string>())
            spelled += (spelled.empty() ? "" : "_") + each;
        std::vector<std::int64_t>& ids = table[decomposed(phoneme)] = {};
        for (const char32_t code : decomposed(spelled)) {
            const auto known = plain.find(std::u32string{code});
            if (known == plain.end()) substitutes.fail("is not in phoneme_id_map");
            ids.insert(ids.end(), known->second.begin(), known->second.end());
        }
    }
    for (const auto& [phoneme, ids] : table)
        if (ids.size() > kMaxPhonemeIds) config["phoneme_id_map"].fail("gives a phoneme too many ids");
    return table;
}

std::vector<std::string> read_speakers(const Json& config, std::size_t count) {
    std::vector<std::string> names;
    for (std::size_t number = 0; number < count; ++number) names.push_back(std::to_string(number));
    for (const auto& [name, number] : config["speaker_id_map"].fields())
        if (number.as<std::size_t>() < count) names[number.as<std::size_t>()] = name;
    return names;
}

class PiperVoice final : public Voice {
public:
    PiperVoice(const std::filesystem::path& file, const ModelOptions& options) {
        const Json config = Json::load(file.string() + ".json");
        check_config(config);
        const auto language = config["espeak"]["voice"].value_or<std::string>("");
        if (!takes_letters(config)) espeak_voice_ = language;
        if (espeak_voice_ == "ar") tashkeel_.emplace(piper_package / "tashkeel");

        OnnxFile onnx(file);
        const Json inference = config["inference"];
        const VitsConfig vits =
            read_vits_config(onnx, {inference["noise_scale"].value_or(0.667f), inference["length_scale"].value_or(1.f),
                                    inference["noise_w"].value_or(0.8f)});
        ids_ = read_phoneme_ids(config, vits.symbols);
        for (const Json& cluster : config["vowel_clusters"].elements()) {
            std::string joined;
            for (const std::string& vowel : cluster.as_list<std::string>()) joined += vowel;
            if (!joined.empty()) clusters_.insert(decomposed(joined));
        }
        const bool is_fused = options.kernels == "auto" && options.device == "CPU";
        info = {config["audio"]["sample_rate"].dimension(384000),
                config["language"]["code"].value_or(language),
                read_speakers(config, vits.speakers),
                vits.speakers ? config["default_speaker_id"].value_or<std::size_t>(0) : 0,
                {{"model_type", "vits"},
                 {"weights", "f32"},
                 {"kernels", is_fused ? "auto" : "openvino"},
                 {"instruction_set", kernels::active().name},
                 {"threads", *options.threads},
                 {"device", options.device}}};
        if (vits.speakers && info.default_speaker >= vits.speakers)
            config["default_speaker_id"].fail("is not among the model's " + std::to_string(vits.speakers) +
                                              " speakers");
        network_ = is_fused ? make_fused_vits(onnx, vits, *options.threads) : make_stock_vits(onnx, vits, options);
    }

    void respell(PhraseText& text) const override {
        if (tashkeel_) tashkeel_->mark_vowels(text);
    }

    std::u32string phonemize(const std::string& text, std::size_t) const override {
        if (espeak_voice_.empty()) {
            std::u32string letters = decomposed(text);
            for (char32_t& letter : letters)
                if (!ids_.contains(std::u32string{letter})) letter = small_letter(letter);
            return letters;
        }
        std::string phonemes = espeak_phonemes(espeak_voice_, text);
        if (espeak_voice_ == "de" && has_old_espeak()) {  // which has no IPA for the "ur" of "wurde", and other habits
            static const Regex unnamed(R"(\?\?)"), short_u("y(?!ː)"), after_stop("(?<=[bdɡkpt])ɾ");
            phonemes = after_stop.replace(short_u.replace(unnamed.replace(phonemes, "ʊɐ"), "ʏ"), "r");
        }
        return decomposed(phonemes);
    }

    std::u32string adopt(const std::string& ipa, std::size_t) const override {
        std::u32string phonemes = decomposed(with_stress_on_vowels(ipa));
        if (!espeak_voice_.empty()) std::ranges::replace(phonemes, U'g', U'ɡ');
        if (espeak_voice_.starts_with("en")) std::ranges::replace(phonemes, U'r', U'ɹ');
        return phonemes;
    }

    std::size_t max_phonemes(const Prosody&) const override {
        std::size_t widest = 0;
        for (const auto& [phoneme, ids] : ids_) widest = std::max(widest, ids.size());
        return Vits::kMaxIds / (widest + ids_.at(U"_").size()) - 2;
    }

    PhonemeTokens tokenize(std::u32string_view phonemes) const override {
        PhonemeTokens tokens;
        tokens.append(ids_.at(U"^"));
        for (std::size_t i = 0, size = 1; i < phonemes.size(); i += std::exchange(size, 1)) {
            for (const std::u32string& cluster : clusters_)
                if (phonemes.substr(i).starts_with(cluster)) size = std::max(size, cluster.size());
            const auto known = ids_.find(phonemes.substr(i, size));
            if (known == ids_.end()) {
                tokens.unknown.push_back(i);
            } else {
                tokens.append(ids_.at(U"_"), i);  // a phoneme starts to sound in the blank before it
                tokens.append(known->second, i);
            }
        }
        tokens.append(ids_.at(U"_"));
        tokens.append(ids_.at(U"$"));
        return tokens;
    }

    std::unique_ptr<Utterance> plan(std::span<const std::int64_t> ids, const Prosody& prosody) override {
        return network_->plan(ids, prosody);
    }

private:
    /// Empty for a voice that takes letters.
    std::string espeak_voice_;
    std::optional<Tashkeel> tashkeel_;
    PhonemeIds ids_;
    /// The table may list more than the voice was trained with. Only these count as one phoneme.
    std::set<std::u32string> clusters_;
    std::unique_ptr<Vits> network_;
};

}  // namespace

std::unique_ptr<Voice> load_piper_voice(const std::filesystem::path& path, const ModelOptions& options) {
    const ModelOptions resolved = resolve(options);
    return std::make_unique<PiperVoice>(find_voice_file(path), resolved);
}

void use_piper_package(const std::filesystem::path& folder, const std::string& library) {
    piper_package = folder;
    prefer_espeak(library, folder / "espeak-ng-data");
}

void check_piper_language(const std::string& language, const std::string& voice) {
    // With an older espeak-ng, over a fifth of these languages' phonemes are not Piper's.
    static const std::set<std::string> rewritten{"ca", "cmn", "he", "uk", "zh"};
    const std::string advice = ". Install Piper's package, which vinostream then takes it from: pip install piper-tts";
    if (language == "ar" && piper_package.empty())
        throw ModelError(voice, "Arabic would lack its vowels without the network that marks them" + advice);
    if (rewritten.contains(language) && has_old_espeak())
        throw ModelError(voice, "espeak-ng " + espeak_version() + " garbles this language, which needs 1.52" + advice);
}

void check_piper_config(const std::filesystem::path& file) {
    check_config(Json::load(file));
}

}  // namespace vinostream
