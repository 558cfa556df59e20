#pragma once

#include <string>
#include <string_view>

namespace vinostream {

/// Takes Markdown's marks and emoji out of a text, one token between spaces at a time. It never looks ahead, so it
/// works on text that is still being written.
class MarkdownFilter {
public:
    struct Plain {
        /// What is left to say.
        std::string text;
        /// Whether a paragraph, a heading, a list's item, a table's row or a line of code begins or has ended here.
        bool is_new_block = false;
    };

    /// `newlines` counts those between the last token and this one.
    Plain strip(std::string_view token, std::size_t newlines);

private:
    std::string strip_inline(std::string_view token);

    /// Whether the line has had nothing but the marks of blocks.
    bool at_line_start_ = true;
    bool in_heading_ = false, in_table_ = false, in_code_ = false, after_digit_ = false;
    /// The open parentheses of a link's destination.
    std::size_t link_depth_ = 0;
};

}  // namespace vinostream
