#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "core/json.hpp"
#include "text/vocabulary.hpp"

namespace vinostream {

/// BERT's model: it takes the longest piece that fits, again and again. A word that none fits is one unknown token.
class WordPiece {
public:
    /// `vocabulary` must outlive it.
    WordPiece(const Json& settings, const Vocabulary& vocabulary);

    void encode(std::string_view word, std::vector<Token>& tokens) const;

private:
    bool encode_pieces(std::string_view word, std::vector<Token>& tokens) const;

    const Vocabulary& vocabulary_;
    std::string continuation_;
    std::size_t longest_word_;
    Token unknown_;
};

}  // namespace vinostream
