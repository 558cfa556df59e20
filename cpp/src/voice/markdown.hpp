#pragma once

#include <string>
#include <string_view>

namespace vinostream {

/// What parts two words of a text, from the least to the most.
enum class Break { none, line, paragraph, after_heading, before_heading };

/// Takes Markdown's marks and emoji out of a text, one token at a time. It never looks ahead, so it works on text that
/// is still being written.
class MarkdownFilter {
public:
    struct Plain {
        /// What is left to say.
        std::string text;
        /// A list's item, a table's row and a line of code each begin with a `line`.
        Break before = Break::none;
    };

    /// `newlines` counts those between the last token and this one, which may be a part of the same word.
    Plain strip(std::string_view token, std::size_t newlines, bool follows_space);

private:
    std::string strip_inline(std::string_view token);
    std::string without_addresses(std::string_view token);

    /// Whether the line has had nothing but the marks of blocks.
    bool at_line_start_ = true;
    bool in_heading_ = false, in_table_ = false, in_code_ = false, after_digit_ = false;
    /// The open parentheses of a link's address.
    std::size_t link_depth_ = 0;
};

}  // namespace vinostream
