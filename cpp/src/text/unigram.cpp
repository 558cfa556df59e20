#include "text/unigram.hpp"

#include <algorithm>
#include <limits>
#include <utility>

#include "text/utf8.hpp"

namespace vinostream {

Unigram::Unigram(const Json& settings, const Vocabulary& vocabulary, std::vector<double> scores)
    : vocabulary_(vocabulary),
      scores_(std::move(scores)),
      unknown_(settings["unk_id"].as<Token>()),
      unknown_score_(std::ranges::min(scores_) - 10) {
    if (settings["byte_fallback"].value_or(false)) settings["byte_fallback"].fail("is not supported for Unigram");
    if (unknown_ < 0 || unknown_ >= std::ssize(scores_)) settings["unk_id"].fail("is not in the vocabulary");
    for (Token token = 0; token < std::ssize(scores_); ++token)
        longest_ = std::max(longest_, vocabulary.name(token).size());
}

void Unigram::encode(std::string_view word, std::vector<Token>& tokens) const {
    /// The best way to the end of a piece.
    struct Path {
        double score = -std::numeric_limits<double>::infinity();
        std::size_t start = 0;
        Token token = 0;
    };
    std::vector<Path> best(word.size() + 1);
    best[0].score = 0;
    for (std::size_t start = 0, character = 0; start < word.size(); start += character) {
        character = utf8::read(word.substr(start)).size;
        for (std::size_t size = character; size <= std::min(std::max(longest_, character), word.size() - start);
             ++size) {
            const std::optional<Token> token = vocabulary_.find(word.substr(start, size));
            const bool is_piece = token && *token < std::ssize(scores_);
            if (!is_piece && size > character) continue;
            const double score = best[start].score + (is_piece ? scores_[*token] : unknown_score_);
            if (score > best[start + size].score) best[start + size] = {score, start, is_piece ? *token : unknown_};
        }
    }
    const auto first = std::ssize(tokens);
    for (std::size_t end = word.size(); end > 0; end = best[end].start) {
        const bool fuses = best[end].token == unknown_ && end < word.size() && tokens.back() == unknown_;
        if (!fuses) tokens.push_back(best[end].token);
    }
    std::reverse(tokens.begin() + first, tokens.end());
}

}  // namespace vinostream
