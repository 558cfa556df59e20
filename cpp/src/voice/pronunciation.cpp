#include "voice/pronunciation.hpp"

#include <algorithm>
#include <map>
#include <utility>

#include "text/utf8.hpp"
#include "voice/rewriting.hpp"

namespace vinostream {
namespace {

/// Phonemes, each with the word that it belongs to.
struct Phonemes {
    std::u32string codes;
    std::vector<std::size_t> words;

    void append(std::u32string_view more, std::size_t word) {
        codes += more;
        words.resize(codes.size(), word);
    }
    void append_space() {
        if (!codes.empty() && codes.back() != ' ') append(U" ", PhonemeRun::kNoWord);
    }
};

/// Gives each of `codes` the word of its counterpart in `known`, by the alignment with the fewest edits.
std::vector<std::size_t> align_phonemes(const std::u32string& codes, const Phonemes& known) {
    const std::size_t columns = known.codes.size() + 1;
    std::vector<std::uint16_t> table((codes.size() + 1) * columns);
    const auto edits = [&](std::size_t i, std::size_t j) -> std::uint16_t& { return table[i * columns + j]; };
    const auto if_paired = [&](std::size_t i, std::size_t j) {
        const char32_t a = codes[i - 1], b = known.codes[j - 1];
        return edits(i - 1, j - 1) + (a == b ? 0 : a == ' ' || b == ' ' ? 3 : 1);
    };
    for (std::size_t i = 0; i <= codes.size(); ++i)
        for (std::size_t j = 0; j < columns; ++j)
            edits(i, j) = i && j ? std::min({if_paired(i, j), edits(i - 1, j) + 1, edits(i, j - 1) + 1}) : i + j;

    std::vector<std::size_t> words(codes.size());
    for (std::size_t i = codes.size(), j = known.codes.size(); i > 0;) {
        words[i - 1] = known.words[j ? j - 1 : 0];
        if (j && edits(i, j) == if_paired(i, j))
            --i, --j;
        else if (j && edits(i, j) == edits(i, j - 1) + 1)
            --j;
        else
            --i;
    }
    return words;
}

bool is_given(char32_t code) {
    return code >= kGivenPhonemes;
}

/// A word, of which some parts may be a user's own phonemes.
std::u32string word_phonemes(std::string_view spoken, const Voice& voice, std::size_t speaker) {
    const std::u32string codes = utf8::decode(spoken);
    std::u32string phonemes;
    for (auto code = codes.begin(); code != codes.end();) {
        const bool are_given = is_given(*code);
        std::string part;
        for (; code != codes.end() && is_given(*code) == are_given; ++code) utf8::append(part, *code % kGivenPhonemes);
        if (!are_given && (part == "'s" || part == "’s") && !phonemes.empty()) {  // by itself it would be "ess"
            const auto ends_in = [&](std::u32string_view ends) { return ends.find(phonemes.back()) != ends.npos; };
            phonemes += ends_in(U"szʃʒʧʤ") ? U"ɪz" : ends_in(U"ptkfθ") ? U"s" : U"z";
        } else if (const auto more = are_given ? voice.adopt(part, speaker) : voice.phonemize(part, speaker);
                   !more.empty()) {
            phonemes += phonemes.empty() ? more : U" " + more;
        }
    }
    return phonemes;
}

/// What takes the place of a word with given phonemes, for its neighbours' sake: "the" depends on a vowel after it.
std::string stand_in(std::u32string_view phonemes) {
    const std::size_t first = phonemes.find_first_not_of(U"ˈˌ");
    return first != phonemes.npos && phonemes.find_first_of(U"aeiouæɐɑɒɔəɛɜɪʊʌAIOQWY") == first ? "ata" : "tata";
}

/// A clause is phonemized whole, since its words change each other: "of the" even becomes one. Nothing says which
/// phonemes came from which word, so each word is phonemized again by itself, and the two are aligned.
void append_clause(const Phrase& phrase, std::size_t begin, std::size_t end, const Voice& voice, std::size_t speaker,
                   Phonemes& all) {
    std::string clause;
    Phonemes alone;
    std::map<std::size_t, std::u32string> given;
    for (std::size_t word = begin; word < end; ++word) {
        std::string spoken = phrase[word].spoken;
        if (std::ranges::any_of(utf8::decode(spoken), is_given))
            spoken = stand_in(given[word] = word_phonemes(spoken, voice, speaker));
        clause += (clause.empty() ? "" : " ") + spoken;
        if (const std::u32string codes = voice.phonemize(spoken, speaker); !codes.empty())
            alone.append(alone.codes.empty() ? codes : U" " + codes, word);
    }
    if (alone.codes.empty()) return;
    const std::u32string codes = end - begin == 1 ? alone.codes : voice.phonemize(clause, speaker);
    const std::vector<std::size_t> words = align_phonemes(codes, alone);

    std::size_t last = PhonemeRun::kNoWord;
    for (std::size_t i = 0; i < codes.size(); ++i) {
        const bool begins_word = codes[i] != ' ' && std::exchange(last, words[i]) != words[i];
        if (codes[i] == ' ' || (begins_word && (voice.parts_all_words() || i == 0))) all.append_space();
        if (codes[i] == ' ') continue;
        if (!given.contains(words[i]))
            all.append({&codes[i], 1}, words[i]);
        else if (begins_word)
            all.append(given[words[i]], words[i]);
    }
}

Phonemes phrase_phonemes(const Phrase& phrase, const Voice& voice, std::size_t speaker) {
    constexpr std::size_t kLongestClause = 600;  // bytes, since aligning takes their square
    Phonemes all;
    for (std::size_t begin = 0, end = 1, size = 0; end <= phrase.size(); ++end) {
        const char32_t pause = static_cast<unsigned char>(phrase[end - 1].pause);
        if ((size += phrase[end - 1].spoken.size()) < kLongestClause && !pause) continue;
        const std::size_t before = all.codes.size();
        append_clause(phrase, std::exchange(begin, end), end, voice, speaker, all);
        size = 0;
        if (!pause || all.codes.size() == before) continue;
        all.append({&pause, 1}, PhonemeRun::kNoWord);
        if (pause == ',' || pause == ';' || pause == ':') all.append_space();
    }
    return all;
}

/// The length of the first run: all that fits, back to a clause's end or a space if one is near.
std::size_t run_length(std::u32string_view codes, std::size_t most) {
    if (codes.size() <= most) return codes.size();
    most = std::min(most, codes.size() * 3 / 4);  // or the next might have next to nothing
    for (const std::u32string_view ends : {U",;:", U" "})
        if (const std::size_t last = codes.substr(0, most).find_last_of(ends); last != codes.npos && last >= most / 2)
            return last + 1;
    return std::max<std::size_t>(most, 1);
}

}  // namespace

std::vector<PhonemeRun> pronounce(Phrase phrase, const Voice& voice, const Prosody& prosody,
                                  std::set<std::string>& unknown) {
    PhraseText text(phrase);
    voice.respell(text);
    text.copy_to(phrase);
    const Phonemes phonemes = phrase_phonemes(phrase, voice, prosody.speaker);
    std::vector<PhonemeRun> runs;
    for (std::size_t begin = 0; (begin = phonemes.codes.find_first_not_of(' ', begin)) != std::u32string::npos;) {
        const std::u32string_view rest = std::u32string_view(phonemes.codes).substr(begin);
        PhonemeRun run{std::u32string(rest.substr(0, run_length(rest, voice.max_phonemes(prosody))))};
        PhonemeTokens tokens = voice.tokenize(run.phonemes);
        run.ids = std::move(tokens.ids);
        for (const std::size_t source : tokens.sources)
            run.words.push_back(source == PhonemeTokens::kNone ? PhonemeRun::kNoWord : phonemes.words[begin + source]);
        for (const std::size_t place : tokens.unknown) {
            std::string name;
            utf8::append(name, run.phonemes[place]);
            if (phonemes.words[begin + place] != PhonemeRun::kNoWord) unknown.insert(name);
        }
        begin += run.phonemes.size();
        if (std::ranges::min(run.words) != PhonemeRun::kNoWord) runs.push_back(std::move(run));
    }
    return runs;
}

}  // namespace vinostream
