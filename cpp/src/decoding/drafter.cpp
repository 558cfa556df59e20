#include "decoding/drafter.hpp"

#include <algorithm>
#include <cmath>

namespace vinostream {

void PromptLookup::propose(std::span<Draft> drafts) {
    for (Draft& draft : drafts) {
        const std::span<const Token> known = draft.known;
        const std::size_t longest = draft.config->max_ngram_size;
        std::size_t best_length = 0, source = 0;
        for (std::size_t end = known.size() - 1; end > 0 && best_length < longest; --end) {
            std::size_t length = 0;
            while (length < std::min(longest, end) && known[end - 1 - length] == known[known.size() - 1 - length])
                ++length;
            if (length <= best_length) continue;
            best_length = length;
            source = end;
        }
        // A short match is weak evidence, and earns only a short guess. In free writing a single token's is mostly
        // wrong.
        const std::size_t count =
            best_length == longest ? draft.limit : std::min(draft.limit, best_length > 1 ? 2 * best_length : 0);
        const std::span<const Token> period = known.subspan(source);  // past the end, the guess copies itself
        for (std::size_t i = 0; i < count; ++i) draft.tokens.push_back(period[i % period.size()]);
    }
}

std::size_t DraftLength::next(std::size_t limit, double token_cost) {
    // A draft of n yields 1 + p + ... + p^n tokens and takes 1 + n * token_cost steps. Lengthen it while that pays.
    const double acceptance = hits_ / (hits_ + misses_);
    std::size_t length = 0;
    double yield = 1, time = 1;
    for (double reach = acceptance; length < limit && reach / token_cost > yield / time; reach *= acceptance) {
        ++length;
        yield += reach;
        time += token_cost;
    }
    if (length > 0 || limit == 0) {
        idle_steps_ = 0;
        return length;
    }

    // The text may become easier to guess, so try a token now and then: the dearer a trial, the rarer they get.
    const double pause = std::min(std::exp2(failed_trials_ + 1), 400 * token_cost * token_cost);
    if (static_cast<double>(++idle_steps_) < pause) return 0;
    idle_steps_ = 0;
    ++failed_trials_;
    return 1;
}

void DraftLength::record(std::size_t drafted, std::size_t accepted) {
    constexpr double kFade = 0.8;
    hits_ = hits_ * kFade + static_cast<double>(accepted);
    misses_ = misses_ * kFade + (accepted < drafted ? 1 : 0);  // guesses after the first miss were never judged
    if (accepted > 0) failed_trials_ = 0;
}

}  // namespace vinostream
