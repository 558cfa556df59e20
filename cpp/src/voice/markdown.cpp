#include "voice/markdown.hpp"

#include <cctype>
#include <utility>

#include "text/regex.hpp"

namespace vinostream {

MarkdownFilter::Plain MarkdownFilter::strip(std::string_view token, std::size_t newlines) {
    static const Regex fence(R"(^(`{3,}[^`]*|~{3,}.*)$)"), block_mark(R"(^(#{1,6}|[-*+•]|[-=*_]{3,})$)"),
        inner_mark(R"(^(>+|\[[xX]\])$)"), item_number(R"(^\d{1,3}[.)]$)");
    Plain plain;
    if (newlines > 0) {
        plain.is_new_block = newlines > 1 || in_heading_ || in_table_ || in_code_;
        at_line_start_ = true;
        in_heading_ = in_table_ = false;
        link_depth_ = 0;
    }
    if (at_line_start_) {
        if (inner_mark.finds(token)) return plain;
        if (fence.finds(token) || block_mark.finds(token)) {
            in_code_ ^= fence.finds(token);
            in_heading_ |= token[0] == '#';
            return {"", true};
        }
        at_line_start_ = false;
        if (item_number.finds(token)) return {std::string(token.substr(0, token.size() - 1)) + ",", true};
        in_table_ = token[0] == '|';
        plain.is_new_block |= in_table_;
    }
    plain.text = strip_inline(token);
    return plain;
}

std::string MarkdownFilter::strip_inline(std::string_view token) {
    // An asterisk between numbers multiplies them.
    static const Regex mark(R"(!(?=\[)|[\[\]`]|~~|\\(?=[[:punct:]])|\*\*+|(?<!\d)\*|\*(?!\d))"),
        gap(R"([_\p{Cc}]|</?(br|p|b|i|u|em|strong|code|sub|sup)/?>|)"
            R"([\p{Extended_Pictographic}\x{1F1E6}-\x{1F1FF}\x{1F3FB}-\x{1F3FF}\x{E0020}-\x{E007F})"
            R"(\x{FE0E}\x{FE0F}\x{20E3}]\x{200D}?)"),
        table_rule(R"(:?-{2,}:?)"), table_bar(R"(\|)");
    if (std::exchange(after_digit_, std::isdigit(static_cast<unsigned char>(token.back()))) && token == "*") return "*";

    std::string text;
    for (const char byte : token) {
        if (byte == '(' && (link_depth_ > 0 || text.ends_with(']')))
            ++link_depth_;
        else if (link_depth_ == 0)
            text += byte;
        else if (byte == ')')
            --link_depth_;
    }
    text = gap.replace(mark.replace(text, ""), " ");
    return in_table_ ? table_bar.replace(table_rule.replace(text, ""), ", ") : text;
}

}  // namespace vinostream
