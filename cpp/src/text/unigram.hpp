#pragma once

#include <string_view>
#include <vector>

#include "text/tokenizer_file.hpp"

namespace vinostream {

/// Cuts a word into the pieces whose scores have the greatest sum, by Viterbi's algorithm (Kudo, 2018).
class Unigram {
public:
    /// `vocabulary` must outlive it. Its first tokens have a score each.
    Unigram(const Json& settings, const Vocabulary& vocabulary, std::vector<double> scores);

    void encode(std::string_view word, std::vector<Token>& tokens) const;

private:
    const Vocabulary& vocabulary_;
    std::vector<double> scores_;
    Token unknown_;
    double unknown_score_;
    std::size_t longest_ = 0;
};

}  // namespace vinostream
