#pragma once

#include <bitset>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/json.hpp"
#include "vinostream/token.hpp"

namespace vinostream {

/// A token that is found in the text as it stands, before BPE sees it.
struct AddedToken {
    Token id = 0;
    std::string content;
    bool special = false;
    /// Whether it is looked for after normalising.
    bool normalized = false;
    bool single_word = false;
    bool takes_space_before = false;
    bool takes_space_after = false;
};

/// Those of `tokenizer.json`, and any more that `tokenizer_config.json` or `added_tokens.json` list.
std::vector<AddedToken> read_added_tokens(const Json& settings, const Json& config,
                                          const std::filesystem::path& folder);

/// Cuts a text at its added tokens: the leftmost first, and there the longest.
class AddedTokenMatcher {
public:
    /// An added token, or else the text between two of them.
    struct Piece {
        std::string_view text;
        std::optional<Token> token;
    };

    explicit AddedTokenMatcher(std::vector<AddedToken> tokens = {});
    std::vector<Piece> split(std::string_view text) const;

private:
    const AddedToken* longest_prefix_of(std::string_view text) const;

    std::vector<AddedToken> sorted_;
    std::bitset<256> first_bytes_;
};

}  // namespace vinostream
