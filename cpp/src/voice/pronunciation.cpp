#include "voice/pronunciation.hpp"

#include <algorithm>
#include <utility>

#include "text/nfc.hpp"
#include "text/utf8.hpp"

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

/// A clause is phonemized whole, since its words change each other: "of the" even becomes one. Nothing says which
/// phonemes came from which word, so each word is phonemized again by itself, and the two are aligned.
Phonemes clause_phonemes(const Phrase& phrase, std::size_t begin, std::size_t end, const Phonemizer& phonemize) {
    std::string clause;
    Phonemes alone;
    for (std::size_t word = begin; word < end; ++word) {
        const std::string space = word > begin ? " " : "";
        clause += space + phrase[word].spoken;
        alone.append(decomposed(space + phonemize(phrase[word].spoken)), word);
    }
    if (end - begin == 1) return alone;
    const std::u32string codes = decomposed(phonemize(clause));
    return {codes, align_phonemes(codes, alone)};
}

Phonemes phrase_phonemes(const Phrase& phrase, const Phonemizer& phonemize) {
    Phonemes all;
    for (std::size_t begin = 0, end = 1; end <= phrase.size(); ++end) {
        const char32_t pause = static_cast<unsigned char>(phrase[end - 1].pause);
        if (!pause) continue;
        const Phonemes clause = clause_phonemes(phrase, std::exchange(begin, end), end, phonemize);
        for (std::size_t i = 0; i < clause.codes.size(); ++i)
            all.append({&clause.codes[i], 1}, clause.codes[i] == ' ' ? PhonemeRun::kNoWord : clause.words[i]);
        if (clause.codes.empty()) continue;
        all.append({&pause, 1}, PhonemeRun::kNoWord);
        if (pause == ',' || pause == ';' || pause == ':') all.append(U" ", PhonemeRun::kNoWord);  // as in training
    }
    return all;
}

}  // namespace

std::vector<PhonemeRun> pronounce(const Phrase& phrase, const Phonemizer& phonemize, const PhonemeIds& table,
                                  std::set<std::string>& unknown) {
    // Near its limit a run ends at a space, and at the limit anywhere.
    constexpr std::size_t kLongRun = VoiceModel::kMaxIds * 7 / 8, kFullRun = VoiceModel::kMaxIds * 15 / 16;
    constexpr std::size_t kLongestCluster = 3;
    const Phonemes phonemes = phrase_phonemes(phrase, phonemize);
    std::vector<PhonemeRun> runs;
    PhonemeRun run;
    const auto append = [&](std::u32string_view phoneme, std::size_t word = PhonemeRun::kNoWord) {
        const std::vector<std::int64_t>& ids = table.find(phoneme)->second;
        run.ids.insert(run.ids.end(), ids.begin(), ids.end());
        run.words.resize(run.ids.size(), word);
    };

    for (std::size_t i = 0; i < phonemes.codes.size();) {
        const std::size_t word = phonemes.words[i];
        std::u32string_view phoneme = std::u32string_view(phonemes.codes).substr(i, kLongestCluster);
        while (phoneme.size() > 1 && !table.contains(phoneme)) phoneme.remove_suffix(1);
        i += phoneme.size();
        if (!table.contains(phoneme)) {
            std::string name;
            utf8::append(name, phoneme[0]);
            if (word != PhonemeRun::kNoWord) unknown.insert(name);
        } else if (!run.ids.empty() || word != PhonemeRun::kNoWord) {
            if (run.ids.empty()) append(U"^");
            append(U"_", word), append(phoneme, word);  // a phoneme starts to sound in the blank before it
        }
        const bool is_last = i == phonemes.codes.size();
        if (run.ids.empty() || (!is_last && run.ids.size() < (phoneme == U" " ? kLongRun : kFullRun))) continue;
        append(U"_"), append(U"$");
        runs.push_back(std::exchange(run, {}));
    }
    return runs;
}

}  // namespace vinostream
