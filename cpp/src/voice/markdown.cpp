#include "voice/markdown.hpp"

#include <algorithm>
#include <cctype>
#include <utility>

#include "text/regex.hpp"

namespace vinostream {

MarkdownFilter::Plain MarkdownFilter::strip(std::string_view token, std::size_t newlines, bool follows_space) {
    static const Regex fence(R"(^(`{3,}[^`]*|~{3,}.*)$)"), heading(R"(^#{1,6}$)"), bullet(R"(^[-*+•]$)"),
        rule(R"(^[-=*_]{3,}$)"), inner_mark(R"(^(>+|\[[xX]\])$)"), item_number(R"(^\d{1,3}[.)]$)");
    Plain plain;
    const auto at_least = [&](Break kind) { return std::max(plain.before, kind); };
    if (follows_space) link_depth_ = 0;  // an address has no spaces
    if (newlines > 0) {
        plain.before = in_heading_             ? Break::after_heading
                       : newlines > 1          ? Break::paragraph
                       : in_table_ || in_code_ ? Break::line
                                               : Break::none;
        at_line_start_ = true;
        in_heading_ = in_table_ = false;
    }
    if (at_line_start_) {
        if (inner_mark.finds(token)) return plain;
        if (heading.finds(token))
            return {"", at_least((in_heading_ = !in_code_) ? Break::before_heading : Break::line)};
        if (rule.finds(token)) return {"", at_least(Break::after_heading)};
        // Only the fence that opens a block may name its language.
        const bool is_fence = fence.finds(token) && (!in_code_ || token.find_first_not_of("`~") == token.npos);
        if (is_fence || bullet.finds(token)) {
            in_code_ ^= is_fence;
            return {"", at_least(Break::line)};
        }
        at_line_start_ = false;
        if (item_number.finds(token))
            return {std::string(token.substr(0, token.size() - 1)) + ",", at_least(Break::line)};
        in_table_ = token[0] == '|';
        if (in_table_) plain.before = at_least(Break::line);
    }
    plain.text = strip_inline(token);
    return plain;
}

/// Brackets and parentheses also meet where there is no link, so what follows them must look like an address.
std::string MarkdownFilter::without_addresses(std::string_view token) {
    static const Regex address(R"(^<?(?:[a-z][a-z0-9+.-]*://|mailto:|www\.|\.{0,2}/\w)|)"
                               R"(^(?:#|tel:|[\w./%-]*\w\.[a-z]{2,}\b|[\w-]+/[\w-]+/|/?(?=\)))[^)]*\))");
    std::string text;
    for (std::size_t i = 0; i < token.size(); ++i) {
        if (token[i] == '(' && (link_depth_ > 0 || (text.ends_with(']') && address.finds(token.substr(i + 1)))))
            ++link_depth_;
        else if (link_depth_ == 0)
            text += token[i] == '(' && text.ends_with(']') ? ' ' : token[i];
        else if (token[i] == ')')
            --link_depth_;
    }
    return text;
}

std::string MarkdownFilter::strip_inline(std::string_view token) {
    // An asterisk between numbers multiplies them, and an underscore within a word may belong to an address.
    static const Regex mark(R"(\e\[[\d;]*m|!(?=\[)|[\[\]`]|~~|\\(?=[[:punct:]])|\*\*+|(?<!\d)\*|\*(?!\d))"),
        gap(R"((?<![\p{L}\p{N}])_+|_+(?![\p{L}\p{N}])|</?(br|p|b|i|u|em|strong|code|sub|sup)/?>|)"
            R"([\p{Extended_Pictographic}\x{1F1E6}-\x{1F1FF}\x{1F3FB}-\x{1F3FF}\x{E0020}-\x{E007F})"
            R"(\x{FE0E}\x{FE0F}\x{20E3}]\x{200D}?)"),
        table_rule(R"(:?-{2,}:?)"), table_bar(R"(\|)");
    if (std::exchange(after_digit_, std::isdigit(static_cast<unsigned char>(token.back()))) && token == "*") return "*";
    const std::string text = gap.replace(mark.replace(without_addresses(token), ""), " ");
    return in_table_ ? table_bar.replace(table_rule.replace(text, ""), ", ") : text;
}

}  // namespace vinostream
