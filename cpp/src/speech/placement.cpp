#include "speech/placement.hpp"

#include <algorithm>
#include <cmath>

#include "speech/edit_distance.hpp"
#include "speech/words.hpp"

namespace vinostream {
namespace {

using Terms = std::span<const Term>;

/// A match gains this, and each term that is passed over costs 1. Unrelated texts share a word here and there, but
/// seldom reach the least score. The limit keeps a long run from vouching for what is far from it.
constexpr std::size_t kGainOfMatch = 2, kLeastScore = 7, kMostScore = 10;
/// Up to so many terms between two matches are compared letter by letter, and count if this share of them agrees.
constexpr std::size_t kMostSpelled = 8;
constexpr float kLeastAgreement = 0.6F;
/// In seconds, at a usual pace. A digit or a character of Chinese takes as long as a syllable.
constexpr double kLetter = 0.06, kSyllable = 0.2;
/// Nobody speaks so many times faster or slower than that.
constexpr double kMostHaste = 2.5;
/// In words: what is worth a warning if it is not spoken, if it is not in the script, and if it is heard otherwise.
constexpr double kUnspoken = 3, kUnscripted = 4, kMisheard = 6;

double seconds_to_say(const Term& term) {
    return is_syllable(term.letters) ? kSyllable : kLetter * static_cast<double>(term.letters.size() + 1);
}

double seconds_to_say(Terms terms) {
    double seconds = 0;
    for (const Term& term : terms) seconds += seconds_to_say(term);
    return seconds;
}

double count_words(Terms terms) {
    double count = 0;
    for (const Term& term : terms) count += term.letters.empty() ? 0 : is_syllable(term.letters) ? 0.5 : 1;
    return count;
}

std::vector<Match> match_terms(Terms script, Terms heard) {
    const auto symbols = [](Terms terms) {
        std::vector<Symbol> all;
        for (const Term& term : terms) all.push_back({std::hash<std::u32string>()(term.letters), term.opens_sentence});
        return all;
    };
    const std::vector<Match> matches = match_sequences(symbols(script), symbols(heard));

    // The best score of a run that ends in each match, and of one that begins in it.
    std::vector<std::size_t> ending(matches.size(), kGainOfMatch), beginning = ending;
    const auto carried = [&](std::size_t score, std::size_t k) {
        const Match &from = matches[k - 1], &to = matches[k];
        const std::size_t passed = std::max(to.first - from.first, to.second - from.second) - 1;
        return std::min(score, kMostScore) - std::min({score, kMostScore, passed});
    };
    for (std::size_t k = 1; k < matches.size(); ++k) ending[k] += carried(ending[k - 1], k);
    for (std::size_t k = matches.size(); k-- > 1;) beginning[k - 1] += carried(beginning[k], k);
    std::vector<Match> trusted;
    for (std::size_t k = 0; k < matches.size(); ++k)
        if (ending[k] + beginning[k] - kGainOfMatch >= std::min(kLeastScore, script.size()))
            trusted.push_back(matches[k]);
    return trusted;
}

/// Terms of the script, and those that were heard in their place.
struct Passage {
    std::span<Term> script;
    Terms heard;
    /// The times of the script's terms around it.
    double since, until;
};

class Placement {
public:
    Placement(std::span<Term> script, Terms heard, const Sound& sound)
        : script_(script), heard_(heard), sound_(sound) {}

    std::vector<Discrepancy> run() {
        for (const auto [i, j] : match_terms(script_, heard_))
            take(script_[i], heard_[j], heard_[j].start, heard_[j].end, 1);
        for (const Passage& passage : passages()) match_letters(passage);
        for (const Passage& passage : passages()) place(passage);
        return std::move(discrepancies_);
    }

private:
    void take(Term& term, const Term& heard, double start, double end, float agreement) const {
        term.start = start;
        term.end = end;
        term.heard = &heard - heard_.data();
        term.agreement = agreement;
    }

    /// What lies between the terms that agree.
    std::vector<Passage> passages() const {
        std::vector<Passage> all;
        double since = 0;
        for (std::size_t begin = 0, end = 0, first = 0; end <= script_.size(); ++end) {
            const bool is_last = end == script_.size();
            if (!is_last && script_[end].agreement == 0) continue;
            const std::size_t last = is_last ? heard_.size() : script_[end].heard;
            while (first < last && heard_[first].start < since - 1e-9) ++first;
            const double ending = std::max(static_cast<double>(sound_.size()) / kFramesPerSecond, heard_.back().end);
            if (begin < end || first < last)
                all.push_back({script_.subspan(begin, end - begin), heard_.subspan(first, last - std::min(first, last)),
                               since, is_last ? ending : script_[end].start});
            if (!is_last) since = script_[end].end;
            begin = end + 1;
            first = std::min(last + 1, heard_.size());
        }
        return all;
    }

    /// For "favourite" and "favorite", or "alright" and "all right". In a long passage, only at its edges.
    void match_letters(const Passage& passage) const {
        const std::size_t own = passage.script.size(), others = passage.heard.size();
        if (std::max(own, others) <= kMostSpelled) return match_letters(passage.script, passage.heard);
        const std::size_t edge = std::min({own / 2, others / 2, std::size_t{2}});
        match_letters(passage.script.first(edge), passage.heard.first(edge));
        match_letters(passage.script.last(edge), passage.heard.last(edge));
    }

    void match_letters(std::span<Term> script, Terms heard) const {
        std::vector<Symbol> own, others;
        std::vector<std::pair<const Term*, std::size_t>> places;
        for (const Term& term : script)
            for (std::size_t k = 0; k < term.letters.size(); ++k) own.push_back({term.letters[k], k == 0});
        for (const Term& term : heard) {
            for (std::size_t k = 0; k < term.letters.size(); ++k) {
                others.push_back({term.letters[k], k == 0});
                places.emplace_back(&term, k);
            }
        }
        const std::vector<Match> matches = match_sequences(own, others);
        auto first = matches.begin();
        std::size_t reached = 0;
        Term* previous = nullptr;
        const Term* previous_heard = nullptr;
        for (Term& term : script) {
            reached += term.letters.size();
            const std::span found(first, std::ranges::lower_bound(first, matches.end(), reached, {}, &Match::first));
            first += std::ssize(found);
            if (found.size() < 2) continue;
            const std::size_t length = std::max(term.letters.size(), found.back().second - found.front().second + 1);
            const float agreement = static_cast<float>(found.size()) / static_cast<float>(length);
            if (agreement < kLeastAgreement) continue;
            // It takes whole terms, unless it shares one with the term before.
            const auto [from, letter] = places[found.front().second];
            const double share = static_cast<double>(letter) / static_cast<double>(from->letters.size());
            const double start = from == previous_heard ? std::lerp(from->start, from->end, share) : from->start;
            if (from == previous_heard) previous->end = start;
            previous_heard = places[found.back().second].first;
            take(term, *from, start, previous_heard->end, agreement);
            previous = &term;
        }
    }

    void place(const Passage& passage) {
        const auto& [script, heard, since, until] = passage;
        for (Term& term : script) term.heard = std::min<std::size_t>(heard.data() - heard_.data(), heard_.size() - 1);

        // Words that were only misheard take the time of what was heard. Those that were missed need more.
        const double needed = seconds_to_say(script);
        const std::vector<double> frames = frames_of(passage, seconds_to_say(heard) < needed * kLeastAgreement);
        const double room = static_cast<double>(frames.size()) / kFramesPerSecond;
        const bool is_rushed = needed > kMostHaste * room;
        const bool is_slow = kMostHaste * needed < room && heard.size() > script.size();

        if (script.size() == heard.size()) {
            for (std::size_t k = 0; k < script.size(); ++k) take(script[k], heard[k], heard[k].start, heard[k].end, 0);
        } else if (is_rushed || is_slow || heard.empty()) {
            place_by_sentence(passage, frames, is_rushed);
        } else {
            spread(script, frames, until);
        }
        note_discrepancy(passage, is_rushed);
    }

    /// Words that end the sentence before the passage, or begin the one after it, stay with that at a usual pace. Whole
    /// sentences between them get what is left, or no time if there is too little.
    void place_by_sentence(const Passage& passage, std::span<const double> frames, bool is_rushed) const {
        const std::span<Term> script = passage.script;
        const auto head =
            static_cast<std::size_t>(std::ranges::find(script, true, &Term::opens_sentence) - script.begin());
        std::size_t tail = script.size();
        if (const Term* next = term_after(passage); next && !next->opens_sentence)
            while (tail > head && !script[--tail].opens_sentence) continue;

        const double edges = seconds_to_say(script.first(head)) + seconds_to_say(script.subspan(tail));
        const double pace =
            std::min<double>(static_cast<double>(frames.size()) / std::max(edges, kLetter), kFramesPerSecond);
        const auto share = [&](Terms terms) {
            return std::min(static_cast<std::size_t>(pace * seconds_to_say(terms)), frames.size());
        };
        const std::size_t leading = share(script.first(head));
        spread(script.first(head), frames.first(leading), passage.since);
        frames = frames.subspan(leading);
        const std::size_t trailing = share(script.subspan(tail));
        spread(script.subspan(tail), frames.last(trailing), passage.until);

        const std::span<Term> middle = script.subspan(head, tail - head);
        const double earliest = head > 0 ? script[head - 1].end : passage.since;
        const double latest = tail < script.size() ? script[tail].start : passage.until;
        spread(middle, frames.first(is_rushed ? 0 : frames.size() - trailing),
               std::max(earliest, latest - seconds_to_say(middle)));
    }

    void note_discrepancy(const Passage& passage, bool is_rushed) {
        const Terms script = passage.script, heard = passage.heard;
        const Term* const next = term_after(passage);
        const auto lines = std::ranges::count(script, true, &Term::opens_line) - (next && !next->opens_line ? 1 : 0);
        const double words = count_words(script);
        const bool is_unmatched = (lines > 0 && words > 0) || words >= (is_rushed ? kUnspoken : kMisheard);
        const bool is_unscripted = count_words(heard) >= (is_unmatched ? 0 : words) + kUnscripted;
        const auto first = static_cast<std::size_t>(script.data() - script_.data());
        const auto first_heard = static_cast<std::size_t>(heard.data() - heard_.data());
        if (is_unmatched || is_unscripted)
            discrepancies_.push_back({first, first + (is_unmatched ? script.size() : 0), first_heard,
                                      first_heard + (is_unscripted ? heard.size() : 0)});
    }

    const Term* term_after(const Passage& passage) const {
        const Term* const next = passage.script.data() + passage.script.size();
        return next == script_.data() + script_.size() ? nullptr : next;
    }

    /// When each frame of the passage's speech starts.
    std::vector<double> frames_of(const Passage& passage, bool with_unheard) const {
        std::vector<double> frames;
        auto term = passage.heard.begin();
        const std::ptrdiff_t end = std::lround(passage.until * kFramesPerSecond);
        for (std::ptrdiff_t frame = std::lround(passage.since * kFramesPerSecond); frame < end; ++frame) {
            const double time = static_cast<double>(frame) / kFramesPerSecond;
            while (term != passage.heard.end() && term->end <= time) ++term;
            if ((term != passage.heard.end() && term->start <= time) || (with_unheard && sound_[frame].speech))
                frames.push_back(std::max(time, passage.since));
        }
        return frames;
    }

    /// By the time that each takes to say. Without frames, they all stand at `otherwise`.
    static void spread(std::span<Term> terms, std::span<const double> frames, double otherwise) {
        const double total = seconds_to_say(terms);
        const auto count = static_cast<double>(frames.size());
        double said = 0;
        const auto time = [&](double before) {
            const double place = std::clamp(count * said / total - before, 0.0, count - 1e-6);
            return frames[static_cast<std::size_t>(place)] + (place - std::floor(place)) / kFramesPerSecond;
        };
        for (Term& term : terms) {
            term.start = frames.empty() ? otherwise : time(0);
            said += seconds_to_say(term);
            term.end = frames.empty() ? otherwise : time(1e-6);
        }
    }

    const std::span<Term> script_;
    const Terms heard_;
    const Sound& sound_;
    std::vector<Discrepancy> discrepancies_;
};

}  // namespace

std::vector<Discrepancy> place_terms(std::span<Term> script, Terms heard, const Sound& sound) {
    return Placement(script, heard, sound).run();
}

}  // namespace vinostream
