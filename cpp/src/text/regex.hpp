#pragma once

#include <memory>
#include <string_view>
#include <vector>

#include "core/json.hpp"

namespace vinostream {

/// A pattern, as in `tokenizer.json`, compiled by PCRE2. Any thread may use one. All text must be valid UTF-8.
class Regex {
public:
    /// Throws `std::invalid_argument` if it does not compile.
    explicit Regex(std::string_view pattern);
    static Regex literal(std::string_view text);
    /// From `{"Regex": ...}` or `{"String": ...}`.
    static Regex from_json(const Json& pattern);

    /// The matches that are not empty, as views into `text`.
    std::vector<std::string_view> find_all(std::string_view text) const;
    bool finds(std::string_view text) const { return !find_all(text).empty(); }
    /// `text` with `replacement` for each of those matches.
    std::string replace(std::string_view text, std::string_view replacement) const;

private:
    std::shared_ptr<void> code_;
};

}  // namespace vinostream
