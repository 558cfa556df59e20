#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "core/json.hpp"

namespace vinostream {

/// SentencePiece's compiled normalisation rules: a double-array trie of strings, with what replaces each.
class CharacterMap {
public:
    /// In base 64: the trie's size in bytes, the trie, and the replacements, each ended by a zero.
    explicit CharacterMap(const Json& field);
    std::string operator()(const std::string& text) const;

private:
    struct Rule {
        std::size_t length;
        std::string_view replacement;
    };
    /// A character that no rule starts with stands for itself.
    Rule longest_rule(std::string_view text) const;

    std::vector<std::uint32_t> units_;
    std::string replacements_;
};

}  // namespace vinostream
