#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "vinostream/token.hpp"

namespace vinostream {

/// A string for each token, all in one allocation.
class TokenStrings {
public:
    /// Ids stay below this, so that a damaged file cannot ask for a huge table.
    static constexpr std::size_t kMaxSize = std::size_t{1} << 22;

    void set(Token token, std::string_view text);
    /// Empty for an id with no entry.
    std::string_view operator[](Token token) const;
    std::size_t size() const { return ranges_.size(); }

private:
    struct Range {
        std::uint32_t offset = 0;
        std::uint32_t size = 0;
    };
    std::string characters_;
    std::vector<Range> ranges_;
};

/// Tokens by the names that `tokenizer.json` gives them, and back.
class Vocabulary {
public:
    void add(Token token, std::string_view name);
    std::optional<Token> find(std::string_view name) const;
    std::string_view name(Token token) const { return names_[token]; }
    std::size_t size() const { return names_.size(); }

private:
    struct Slot {
        std::uint32_t hash = 0;
        std::int32_t token = -1;
    };
    /// Where `name` is, or else the free slot where it belongs.
    std::size_t locate(std::string_view name, std::uint32_t hash) const;
    void grow();

    TokenStrings names_;
    std::vector<Slot> slots_ = std::vector<Slot>(1024);
    std::size_t used_slots_ = 0;
};

}  // namespace vinostream
