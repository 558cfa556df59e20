#include <algorithm>
#include <cctype>
#include <cmath>
#include <sstream>
#include <stdexcept>

#include "media/samples.hpp"
#include "speech/languages.hpp"
#include "vinostream/whisper_generation_config.hpp"

namespace vinostream {
namespace {

// clang-format off
constexpr LanguageName kLanguages[] = {
    {"af", "afrikaans"}, {"am", "amharic"}, {"ar", "arabic"}, {"as", "assamese"}, {"az", "azerbaijani"},
    {"ba", "bashkir"}, {"be", "belarusian"}, {"bg", "bulgarian"}, {"bn", "bengali"}, {"bo", "tibetan"},
    {"br", "breton"}, {"bs", "bosnian"}, {"ca", "catalan"}, {"cs", "czech"}, {"cy", "welsh"}, {"da", "danish"},
    {"de", "german"}, {"el", "greek"}, {"en", "english"}, {"es", "spanish"}, {"et", "estonian"}, {"eu", "basque"},
    {"fa", "persian"}, {"fi", "finnish"}, {"fo", "faroese"}, {"fr", "french"}, {"gl", "galician"}, {"gu", "gujarati"},
    {"ha", "hausa"}, {"haw", "hawaiian"}, {"he", "hebrew"}, {"hi", "hindi"}, {"hr", "croatian"},
    {"ht", "haitian creole"}, {"hu", "hungarian"}, {"hy", "armenian"}, {"id", "indonesian"}, {"is", "icelandic"},
    {"it", "italian"}, {"ja", "japanese"}, {"jw", "javanese"}, {"ka", "georgian"}, {"kk", "kazakh"}, {"km", "khmer"},
    {"kn", "kannada"}, {"ko", "korean"}, {"la", "latin"}, {"lb", "luxembourgish"}, {"ln", "lingala"}, {"lo", "lao"},
    {"lt", "lithuanian"}, {"lv", "latvian"}, {"mg", "malagasy"}, {"mi", "maori"}, {"mk", "macedonian"},
    {"ml", "malayalam"}, {"mn", "mongolian"}, {"mr", "marathi"}, {"ms", "malay"}, {"mt", "maltese"}, {"my", "myanmar"},
    {"ne", "nepali"}, {"nl", "dutch"}, {"nn", "nynorsk"}, {"no", "norwegian"}, {"oc", "occitan"}, {"pa", "punjabi"},
    {"pl", "polish"}, {"ps", "pashto"}, {"pt", "portuguese"}, {"ro", "romanian"}, {"ru", "russian"},
    {"sa", "sanskrit"}, {"sd", "sindhi"}, {"si", "sinhala"}, {"sk", "slovak"}, {"sl", "slovenian"}, {"sn", "shona"},
    {"so", "somali"}, {"sq", "albanian"}, {"sr", "serbian"}, {"su", "sundanese"}, {"sv", "swedish"}, {"sw", "swahili"},
    {"ta", "tamil"}, {"te", "telugu"}, {"tg", "tajik"}, {"th", "thai"}, {"tk", "turkmen"}, {"tl", "tagalog"},
    {"tr", "turkish"}, {"tt", "tatar"}, {"uk", "ukrainian"}, {"ur", "urdu"}, {"uz", "uzbek"}, {"vi", "vietnamese"},
    {"yi", "yiddish"}, {"yo", "yoruba"}, {"yue", "cantonese"}, {"zh", "chinese"},
};
constexpr LanguageName kOtherNames[] = {
    {"ca", "valencian"}, {"es", "castilian"}, {"fa", "farsi"}, {"he", "iw"}, {"ht", "haitian"}, {"jw", "jv"},
    {"lb", "letzeburgesch"}, {"my", "burmese"}, {"nl", "flemish"}, {"no", "nb"}, {"pa", "panjabi"}, {"ps", "pushto"},
    {"ro", "moldavian"}, {"ro", "moldovan"}, {"si", "sinhalese"}, {"tl", "filipino"}, {"zh", "mandarin"},
};
// clang-format on

void require(bool holds, const char* name, const char* rule, double value) {
    if (holds) return;
    std::ostringstream message;
    message << name << " must be " << rule << ", not " << value;
    throw std::invalid_argument(message.str());
}

}  // namespace

std::span<const LanguageName> whisper_languages() {
    return kLanguages;
}

std::string language_code(std::string_view language) {
    std::string key(language);
    if (key.starts_with("<|") && key.ends_with("|>") && key.size() > 4) key = key.substr(2, key.size() - 4);
    key = key.substr(0, key.find_first_of("-_"));
    for (char& letter : key) letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
    for (const auto table : {whisper_languages(), std::span<const LanguageName>(kOtherNames)})
        for (const auto& [code, name] : table)
            if (key == code || key == name) return std::string(code);
    throw std::invalid_argument("language \"" + std::string(language) +
                                "\" is unknown: give a code such as \"de\" or an English name such as \"German\"");
}

std::vector<std::string> named_languages(const ASRGenerationConfig& config) {
    if (config.language) return {language_code(*config.language)};
    std::vector<std::string> codes;
    for (const std::string& name : config.languages)
        if (std::string code = language_code(name); std::ranges::count(codes, code) == 0) codes.push_back(code);
    return codes;
}

void WhisperGenerationConfig::validate() const {
    if (language && !languages.empty()) throw std::invalid_argument("give language or languages, not both");
    named_languages(*this);
    if (task != "transcribe" && task != "translate")
        throw std::invalid_argument("task must be \"transcribe\" or \"translate\", not \"" + task + "\"");
    require(max_new_tokens != 0U, "max_new_tokens", "at least 1", 0);
    require(num_beams >= 1 && num_beams <= 64, "num_beams", "from 1 to 64", static_cast<double>(num_beams));
    require(std::isfinite(length_penalty), "length_penalty", "finite", length_penalty);
    require(temperature >= 0 && std::isfinite(temperature), "temperature", "0 or more", temperature);
    require(temperature == 0 || num_beams == 1, "temperature", "0 when num_beams is above 1", temperature);
    for (const double value : fallback_temperatures)
        require(value > 0 && std::isfinite(value), "fallback_temperatures", "above 0", value);
    if (const auto value = vad_threshold) require(*value >= 0 && *value <= 1, "vad_threshold", "from 0 to 1", *value);
    if (const auto value = no_speech_threshold)
        require(*value >= 0 && *value <= 1, "no_speech_threshold", "from 0 to 1", *value);
    if (const auto value = logprob_threshold) require(*value <= 0, "logprob_threshold", "0 or less", *value);
    if (const auto value = compression_ratio_threshold)
        require(*value > 1, "compression_ratio_threshold", "above 1", *value);
    if (const auto value = missed_speech_threshold)
        require(*value >= 0.1, "missed_speech_threshold", "at least 0.1", *value);
    require(start >= 0 && std::isfinite(start), "start", "a number of seconds, 0 or more", start);
    if (end) require(*end >= 0, "end", "a number of seconds, 0 or more", *end);
    if (const int* channel = std::get_if<int>(&channels))
        require(*channel >= 0, "channels", "mix, split or a channel's number from 0", *channel);
    const std::size_t most = SpeakerCount().most;
    if (const auto count = num_speakers;
        count && !(1 <= count->least && count->least <= count->most && count->most <= most))
        throw std::invalid_argument("num_speakers must be from 1 to 64, and a range must begin with the least");
    require(known_speakers.size() <= most, "known_speakers", "at most 64", static_cast<double>(known_speakers.size()));
    for (const auto& [name, samples] : known_speakers) {
        if (name.find_first_not_of("0123456789 \t\r\n") == std::string::npos)
            throw std::invalid_argument("known_speakers: \"" + name + "\" is no name: the other speakers get numbers");
        require(samples.size() <= 30 * kSampleRate, "known_speakers", "at most 30 s each",
                static_cast<double>(samples.size()) / kSampleRate);
        require_finite(samples);
    }
}

}  // namespace vinostream
