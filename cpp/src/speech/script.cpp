#include "speech/script.hpp"

#include <algorithm>
#include <cmath>
#include <iomanip>
#include <sstream>

#include "speech/letter_hmm.hpp"
#include "speech/placement.hpp"
#include "speech/sentences.hpp"
#include "text/utf8.hpp"

namespace vinostream {
namespace {

/// Of the script or of the speech, whichever is shorter. A poor model has twice that, and another text next to none.
constexpr double kLeastShared = 1.0 / 3;
/// In seconds: the length of a word that got no time. A thousand of them move a neighbour by a frame.
constexpr double kInstant = 1e-5;
constexpr std::size_t kQuotedWords = 8;
constexpr char32_t kLastLatinLetter = 0x24F;

bool opens_line(const TimedWord& word) {
    return word.text.find_first_of("\r\n") != std::string::npos;
}

/// A word's time is shared evenly among its terms. One without letters has an empty term.
std::vector<Term> terms_of(std::span<const TimedWord> words) {
    std::vector<Term> terms;
    for (std::size_t i = 0; i < words.size(); ++i) {
        const TimedWord& word = words[i];
        std::vector<std::u32string> parts = comparable_parts(word.text);
        if (parts.empty()) parts.emplace_back();
        const bool is_line = i == 0 || opens_line(word), is_sentence = is_line || ends_sentence(words[i - 1], word);
        const auto time = [&](std::size_t k) {
            return std::lerp(word.start, word.end, static_cast<double>(k) / static_cast<double>(parts.size()));
        };
        for (std::size_t k = 0; k < parts.size(); ++k)
            terms.push_back({parts[k], i, is_sentence && k == 0, is_line && k == 0, time(k), time(k + 1)});
    }
    return terms;
}

std::string quote(std::span<const TimedWord> words) {
    std::string text;
    for (const TimedWord& word : words.first(std::min(words.size(), kQuotedWords))) text += word.text;
    std::istringstream parts(text);
    text.clear();
    for (std::string part; parts >> part;) text += (text.empty() ? "" : " ") + part;
    return '"' + text + (words.size() > kQuotedWords ? " ...\"" : "\"");
}

/// The words of these terms.
std::span<const TimedWord> words_of(std::span<const Term> terms, std::span<const TimedWord> words) {
    return words.subspan(terms.front().word, terms.back().word - terms.front().word + 1);
}

/// Gives every word a positive length, in order, and moves times as little as that takes.
void separate(std::span<TimedWord> words, double end) {
    for (auto word = words.rbegin(); word != words.rend(); ++word) {
        word->end = std::min(word->end, end);
        end = word->start = std::min(word->start, word->end - kInstant);
    }
    double start = 0;
    for (TimedWord& word : words) {
        word.start = std::max(word.start, start);
        start = word.end = std::max(word.end, word.start + kInstant);
    }
}

class Alignment {
public:
    Alignment(std::span<const std::string> script, const Transcript& heard, double start)
        : heard_transcript_(heard), start_(start), breaks_(script.size() + 1) {
        std::size_t line = 1;
        for (const std::string& text : script) {
            words_.push_back({.text = text, .origin = {.language = heard.language}});
            lines_.push_back(line += std::ranges::count(text, '\n'));
        }
        for (const Segment& segment : heard.segments) {
            for (const Word& word : segment.words) {
                heard_.push_back({.text = word.text, .start = word.start - start, .end = word.end - start});
                sources_.push_back({&segment, word.probability});
            }
        }
        if (heard_.empty()) throw std::invalid_argument("the recording has no speech to align the script with");
    }

    Transcript run(const Sound& sound, std::vector<Omission> omissions) {
        if (sound.has_cepstra()) sharpen_starts(heard_, sound);
        std::vector<Term> terms = terms_of(words_);
        const std::vector<Term> heard = terms_of(heard_);
        const std::vector<Discrepancy> discrepancies = place_terms(terms, heard, sound);
        const auto shared = std::ranges::count_if(terms, [](const Term& term) { return term.agreement > 0; });
        if (static_cast<double>(shared) < kLeastShared * static_cast<double>(std::min(terms.size(), heard.size())))
            throw std::invalid_argument("the script is not of this recording: it begins " + quote(words_) +
                                        ", and the speech begins " + quote(heard_));

        std::vector<Source> sources;
        for (std::size_t first = 0, last = 0; first < terms.size(); first = last) {
            float probability = 0;
            for (; last < terms.size() && terms[last].word == terms[first].word; ++last)
                probability += terms[last].agreement * sources_[heard[terms[last].heard].word].probability;
            words_[sources.size()].start = terms[first].start;
            words_[sources.size()].end = terms[last - 1].end;
            sources.push_back(
                {sources_[heard[terms[first].heard].word].segment, probability / static_cast<float>(last - first)});
        }
        separate(words_, heard_transcript_.duration - start_);

        Transcript result = heard_transcript_;
        result.text.clear();
        result.tokens.clear();
        result.warnings.clear();
        for (const auto [begin, end, heard_begin, heard_end] : discrepancies) {
            if (begin < end)
                result.warnings.push_back(
                    note_unspoken(words_of(std::span(terms).subspan(begin, end - begin), words_)));
            if (heard_begin < heard_end)
                result.warnings.push_back(
                    note_unscripted(words_of(std::span(heard).subspan(heard_begin, heard_end - heard_begin), heard_),
                                    terms[std::min(end, terms.size() - 1)].word));
        }
        std::ranges::sort(omissions, {}, &Omission::start);
        for (const Omission& omission : omissions) {  // speech that the model missed may have a text now
            const auto next = std::ranges::upper_bound(words_, omission.start, {}, &TimedWord::end);
            if (next == words_.end() || next->start >= omission.end)
                result.warnings.push_back(omission.message(start_));
        }
        result.segments = divide(sources);
        for (const Segment& segment : result.segments) result.text += segment.text;
        return result;
    }

private:
    /// What the model said of a word.
    struct Source {
        const Segment* segment;
        float probability;
    };

    std::string note_unspoken(std::span<const TimedWord> words) {
        const auto first = static_cast<std::size_t>(words.data() - words_.data());
        breaks_[first] = breaks_[first + words.size()] = true;
        std::ostringstream text;
        text << std::fixed << std::setprecision(1) << "line " << lines_[first] << " of the script: " << quote(words)
             << " (" << words.size() << (words.size() == 1 ? " word" : " words") << ") was not heard at "
             << start_ + words.front().start << " s";
        return text.str();
    }

    std::string note_unscripted(std::span<const TimedWord> heard, std::size_t next_word) const {
        std::ostringstream text;
        text << std::fixed << std::setprecision(1) << "the speech from " << start_ + heard.front().start << " s to "
             << start_ + heard.back().end << " s is not in the script, at line " << lines_[next_word] << ": "
             << quote(heard);
        return text.str();
    }

    /// Into sentences, which also end with a line, a speaker's turn, and what was not heard.
    std::vector<Segment> divide(std::span<Source> sources) const {
        for (std::size_t i = 1; i < words_.size(); ++i)  // a word that was not heard stays with its sentence
            if (sources[i].probability == 0 && !opens_line(words_[i]) && !ends_sentence(words_[i - 1], words_[i]))
                sources[i].segment = sources[i - 1].segment;
        std::vector<Segment> segments;
        for (std::size_t begin = 0, end = 1; end <= words_.size(); ++end) {
            if (end < words_.size() && !breaks_[end] && !opens_line(words_[end]) &&
                sources[end].segment->speaker == sources[begin].segment->speaker)
                continue;
            for (const std::size_t length : sentence_lengths(std::span(words_).subspan(begin, end - begin))) {
                const Segment& source = *sources[begin].segment;
                Segment& segment = segments.emplace_back(
                    Segment{.language = source.language, .speaker = source.speaker, .model = source.model});
                for (const std::size_t last = begin + length; begin < last; ++begin) {
                    const TimedWord& word = words_[begin];
                    segment.text += word.text;
                    segment.words.push_back({start_ + word.start, start_ + word.end, word.text,
                                             sources[begin].probability, source.speaker});
                }
                segment.start = segment.words.front().start;
                segment.end = segment.words.back().end;
            }
        }
        return segments;
    }

    const Transcript& heard_transcript_;
    const double start_;
    std::vector<TimedWord> words_, heard_;
    std::vector<std::size_t> lines_;
    /// Of each word that was heard.
    std::vector<Source> sources_;
    std::vector<bool> breaks_;
};

}  // namespace

Script::Script(std::string_view text) {
    if (!utf8::is_valid(text)) throw std::invalid_argument("the script is not in UTF-8");
    words_ = split_text(text);
    std::u32string letters;
    for (const std::string& word : words_)
        for (const std::u32string& part : comparable_parts(word)) letters += part;
    if (letters.empty()) throw std::invalid_argument("the script has no words");
    is_latin_ = std::ranges::max(letters) <= kLastLatinLetter;
}

void Script::hear(const Clip& clip, const Hypothesis& found) {
    sound_.add(clip, std::ranges::any_of(found.words, [](const TimedWord& word) { return word.origin.is_late; }));
    omissions_.insert(omissions_.end(), found.omissions.begin(), found.omissions.end());
}

Transcript Script::align(const Transcript& heard, double start) const {
    return Alignment(words_, heard, start).run(sound_, omissions_);
}

}  // namespace vinostream
