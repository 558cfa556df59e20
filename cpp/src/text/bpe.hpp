#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "text/tokenizer_file.hpp"

namespace vinostream {

/// Byte-pair encoding of one word: start from its characters, and join the best-ranked neighbours until none is left.
class Bpe {
public:
    /// `vocabulary` must outlive it.
    Bpe(const Json& settings, const Vocabulary& vocabulary, std::vector<Merge> merges);

    void encode(std::string_view word, std::vector<Token>& tokens) const;

private:
    void append_characters(std::string_view word, std::vector<Token>& tokens) const;
    bool append_bytes(std::string_view character, std::vector<Token>& tokens) const;
    /// Merges `tokens[first...]` in place.
    void merge(std::vector<Token>& tokens, std::size_t first) const;
    /// The slot that holds the rank of this pair, or else the free one where it belongs.
    std::size_t locate(Token left, Token right) const;

    const Vocabulary& vocabulary_;
    std::vector<Merge> merges_;
    std::vector<std::int32_t> ranks_;
    std::array<std::optional<Token>, 256> byte_tokens_;
    std::optional<Token> unknown_;
    bool fuses_unknown_;
    bool prefers_whole_words_;
};

}  // namespace vinostream
