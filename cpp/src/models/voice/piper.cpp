#include "models/voice/piper.hpp"

#include "core/json.hpp"
#include "graph/backend.hpp"
#include "models/voice/vits.hpp"
#include "text/nfc.hpp"
#include "vinostream/errors.hpp"
#include "voice/espeak.hpp"

namespace vinostream {
namespace {

std::filesystem::path find_voice_file(const std::filesystem::path& path) {
    std::error_code ignored;
    if (!exists(path, ignored)) throw ModelError(path, "there is no such voice");
    if (!is_directory(path, ignored))
        return path.extension() == ".json" ? std::filesystem::path(path).replace_extension() : path;
    std::vector<std::filesystem::path> found;
    for (const auto& entry : std::filesystem::directory_iterator(path, ignored))
        if (entry.path().extension() == ".onnx") found.push_back(entry.path());
    if (found.size() == 1) return found[0];
    throw ModelError(path, found.empty() ? "it has no Piper voice, which is an .onnx file with its .onnx.json"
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
        if (ids.size() > VoiceModel::kMaxPhonemeIds) config["phoneme_id_map"].fail("gives a phoneme too many ids");
    return table;
}

std::vector<std::string> read_speakers(const Json& config, std::size_t count) {
    std::vector<std::string> names;
    for (std::size_t number = 0; number < count; ++number) names.push_back(std::to_string(number));
    for (const auto& [name, number] : config["speaker_id_map"].fields())
        if (number.as<std::size_t>() < count) names[number.as<std::size_t>()] = name;
    return names;
}

}  // namespace

Voice load_piper_voice(const std::filesystem::path& path, const ModelOptions& requested) {
    const ModelOptions options = resolve(requested);
    const std::filesystem::path file = find_voice_file(path);
    const Json config = Json::load(file.string() + ".json");
    if (const auto type = config["phoneme_type"].value_or<std::string>("espeak");
        type != "espeak" && type != "PhonemeType.ESPEAK")
        config["phoneme_type"].fail("is not \"espeak\", and no other kind of voice is supported");
    const auto language = config["espeak"]["voice"].as<std::string>();
    Phonemizer phonemize = espeak_phonemizer(language);

    OnnxFile onnx(file);
    const Json inference = config["inference"];
    const VitsConfig vits =
        read_vits_config(onnx, {inference["noise_scale"].value_or(0.667f), inference["length_scale"].value_or(1.f),
                                inference["noise_w"].value_or(0.8f)});
    PhonemeIds phoneme_ids = read_phoneme_ids(config, vits.symbols);
    const bool is_fused = options.kernels == "auto" && options.device == "CPU";
    const Description description{{"model_type", "vits"},
                                  {"weights", "f32"},
                                  {"kernels", is_fused ? "auto" : "openvino"},
                                  {"instruction_set", kernels::active().name},
                                  {"threads", *options.threads},
                                  {"device", options.device}};
    return {{config["audio"]["sample_rate"].dimension(384000), config["language"]["code"].value_or(language),
             read_speakers(config, vits.speakers), description},
            std::move(phonemize),
            std::move(phoneme_ids),
            is_fused ? make_fused_vits(onnx, vits, *options.threads) : make_stock_vits(onnx, vits, options)};
}

}  // namespace vinostream
