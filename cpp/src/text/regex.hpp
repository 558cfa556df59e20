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
    /// The same, each with its groups after the whole. A group that took no part has no data.
    std::vector<std::vector<std::string_view>> find_groups(std::string_view text) const;
    bool finds(std::string_view text) const { return !find_all(text).empty(); }
    /// `text` with `replacement` for each of those matches.
    std::string replace(std::string_view text, std::string_view replacement) const;

private:
    /// Calls `visit` with the offsets at which each match, and each of so many groups, begins and ends.
    template <class Visit>
    void for_each_match(std::string_view text, std::size_t groups, Visit visit) const;

    std::shared_ptr<void> code_;
};

}  // namespace vinostream
