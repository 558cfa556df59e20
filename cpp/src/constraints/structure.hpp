#pragma once

#include <mutex>

#include "constraints/constraint.hpp"
#include "vinostream/prompt.hpp"

namespace vinostream {

/// The way from a config's constraint, tools and reasoning to what the engine needs. Only the caller waits for it, so
/// a slow grammar holds up no other request. Any thread may use it.
class StructureCompiler {
public:
    StructureCompiler(Tokenizer tokenizer, std::size_t vocabulary)
        : tokenizer_(std::move(tokenizer)), vocabulary_(vocabulary) {}

    /// `format` is given if the request involves tools. Throws `std::invalid_argument` with the place and the cause.
    Grammars compile(const GenerationConfig& config, const std::optional<CallFormat>& format) const;
    /// `tokens` are those of the prompt.
    ReplyStructure structure_of(const Grammars& grammars, const GenerationConfig& config, const Prompt& prompt,
                                std::span<const Token> tokens) const;

private:
    std::shared_ptr<const TokenTrie> trie() const;

    Tokenizer tokenizer_;
    std::size_t vocabulary_;
    mutable std::mutex trie_mutex_;
    mutable std::shared_ptr<const TokenTrie> trie_;
};

}  // namespace vinostream
