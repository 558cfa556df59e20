#include "models/voice/misaki.hpp"

#include "text/regex.hpp"
#include "text/utf8.hpp"
#include "voice/espeak.hpp"

namespace vinostream {
namespace {

class Respelling {
public:
    Respelling(std::initializer_list<std::pair<const char*, const char*>> changes) {
        for (const auto& [pattern, spelling] : changes) changes_.emplace_back(pattern, spelling);
    }

    std::string operator()(std::string phonemes) const {
        for (const auto& [pattern, spelling] : changes_) phonemes = pattern.replace(phonemes, spelling);
        return phonemes;
    }

private:
    std::vector<std::pair<Regex, const char*>> changes_;
};

std::string in_misaki_letters(const std::string& tied, Misaki::Accent accent) {
    static const Respelling joined{{R"(a\^ɪ)", "I"}, {R"(a\^ʊ)", "W"}, {R"(e\^ɪ)", "A"}, {R"(ɔ\^ɪ)", "Y"},
                                   {R"(o\^ʊ)", "O"}, {R"(ə\^ʊ)", "Q"}, {R"(d\^ʒ)", "ʤ"}, {R"(t\^ʃ)", "ʧ"}};
    static const Respelling foreign{{R"(d\^z)", "ʣ"}, {R"(t\^s)", "ʦ"}, {R"(s\^s)", "S"}, {R"([-^])", ""}};
    static const Respelling english{{"ˌ?n\u0329", "ᵊn"}, {"m\u0329", "ᵊm"}, {"l\u0329|ə\\^l", "ᵊl"},
                                    {"ɚɹ?", "əɹ"},       {"r", "ɹ"},        {"[xç]", "k"},
                                    {"ɬ", "l"},          {"[ʲ\u0303]", ""}};
    static const Respelling american{{"[ɜɝ]ːɹ?|ɝ", "ɜɹ"}, {R"(ɪ\^?ə)", "iə"}, {R"([ː^])", ""}, {"ɹɹ", "ɹ"},
                                     {"ɾ", "T"},          {"ʔ", "t"},         {"o", "ɔ"},      {"e", "A"}};
    static const Respelling british{{R"([eɛ]\^ə)", "ɛː"}, {R"(i\^ə)", "ɪə"}, {R"(\^)", ""}, {"e", "A"}, {"æ", "a"}};
    if (accent == Misaki::Accent::foreign) return foreign(joined(tied));
    return (accent == Misaki::Accent::american ? american : british)(english(joined(tied)));
}

}  // namespace

std::u32string Misaki::from_espeak(const std::string& tied, Accent accent) {
    // Where the dictionary mostly has another weak vowel than espeak-ng.
    static const Respelling weak{
        {R"(ɐ(?!n?\b)|(?<=\w)ɐ)", "ə"}, {R"(\bɛ(?=ks|ɡz|n\w*ˈ))", "ɪ"}, {R"([ˈˌ]\w+[tdszʒvfkp]\Kə(?=n(?![ˈˌ])))", "ᵊ"}};
    static const Respelling american{{R"(ᵻ(?![dz]\b))", "ə"},
                                     {R"((?<=[^ ˈˌ])ɪ(?=[ˈˌ]?[AIOæɑɔɛ]))", "i"},
                                     {R"(\w\w[^ ˈˌ]\Kɪ(?![ŋkvʃʤɹzd]|st\b)(?=\w))", "ə"},
                                     {"æɹ", "ɛɹ"}};
    static const Respelling british{{R"([ˈˌ]\w+[ʃʧʤm]\Kə(?=n(?![ˈˌ])))", "ᵊ"}, {R"(ɪ\b)", "i"}};
    const std::string letters = in_misaki_letters(tied, accent);
    if (accent == Accent::foreign) return utf8::decode(letters);
    return utf8::decode((accent == Accent::american ? american : british)(weak(letters)));
}

std::u32string Misaki::from_ipa(const std::string& ipa, Accent accent) {
    static const Respelling tied{{"g", "ɡ"},    {"aɪ", "a^ɪ"}, {"aʊ", "a^ʊ"}, {"eɪ", "e^ɪ"}, {"ɔɪ", "ɔ^ɪ"},
                                 {"oʊ", "o^ʊ"}, {"əʊ", "ə^ʊ"}, {"dʒ", "d^ʒ"}, {"tʃ", "t^ʃ"}, {"eə", "ɛ^ə"}};
    static const Respelling as_in_bed{{R"(e(?!\^))", "ɛ"}};
    const std::string phonemes = tied(with_stress_on_vowels(ipa));
    return utf8::decode(in_misaki_letters(accent == Accent::foreign ? phonemes : as_in_bed(phonemes), accent));
}

}  // namespace vinostream
