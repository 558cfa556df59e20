#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "vinostream/tokenizer.hpp"

// llguidance, through its C API. The library is looked for when the first grammar is compiled.
namespace vinostream {

/// A model's tokens as llguidance needs them: in a trie. Any thread may use it.
class TokenTrie {
public:
    /// Throws an `Error` if there is no llguidance.
    TokenTrie(Tokenizer tokenizer, std::size_t vocabulary);
    TokenTrie(const TokenTrie&) = delete;

    /// The tokens that the model would write for `text` in the middle of a reply.
    std::vector<Token> encode(std::string_view text) const;
    /// Markup, with a token for each byte. Nothing if the vocabulary lacks one.
    std::optional<std::vector<Token>> spell(std::string_view bytes) const;

    const Tokenizer tokenizer;
    const std::size_t vocabulary;

private:
    friend class Matcher;

    std::array<std::optional<Token>, 256> byte_tokens_;
    std::shared_ptr<void> trie_;
};

/// A place in a grammar. A copy is a fork, which costs nothing until one of the two moves on. One thread at a time may
/// use a matcher and its forks. Where a grammar is too complex to follow, its members throw
/// `std::invalid_argument`.
class Matcher {
public:
    /// Throws `std::invalid_argument` with the cause if the Lark grammar does not compile. Make it within
    /// `run_compiler`.
    Matcher(std::shared_ptr<const TokenTrie> trie, const std::string& grammar);

    /// Whether the tokens may come next, however else the text could have been tokenised.
    bool admits(std::span<const Token> tokens) const;
    /// Moves past these tokens, which it admits, and works out what may follow.
    void advance(std::span<const Token> tokens);

    // The rest is valid after the first `advance`.

    /// Where text is forced, only its usual tokens are allowed.
    bool allows(Token token) const;
    /// Sets the bit of each token that it allows.
    void add_allowed(std::span<std::uint32_t> mask) const;
    std::span<const Token> forced() const { return forced_; }
    /// The forced tokens that must be computed, and a guess at the next if its text is forced and its end is not.
    std::vector<Token> draft() const;
    bool may_end() const { return forced_.empty() && may_end_; }
    bool must_end() const { return forced_.empty() && must_end_; }

private:
    void consume(std::span<const Token> tokens);
    void check(int status) const;
    std::optional<Token> guess() const;

    std::shared_ptr<const TokenTrie> trie_;
    /// It is past the forced tokens already, and the rest describes that place.
    std::shared_ptr<void> matcher_;
    std::vector<Token> forced_;
    std::vector<std::uint32_t> mask_;
    bool may_end_ = false, must_end_ = false;
};

}  // namespace vinostream
