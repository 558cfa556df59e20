#pragma once

#include <set>
#include <string>
#include <string_view>

#include "text/added_tokens.hpp"

namespace vinostream {

/// Keeps text that spells a token from becoming it. A prompt passes through a template as one string, so the spelling
/// is broken after its first character by a noncharacter, which the tokenizer takes out again once it has looked for
/// added tokens.
class Escaping {
public:
    Escaping() = default;
    explicit Escaping(const std::vector<AddedToken>& added_tokens);

    std::string escape(std::string_view text, bool tags_too) const;
    std::string unescape(std::string_view text) const;

private:
    AddedTokenMatcher matcher_;
    std::set<Token> plain_tags_;
    std::set<std::string> first_characters_;
};

}  // namespace vinostream
