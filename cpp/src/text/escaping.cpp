#include "text/escaping.hpp"

#include <algorithm>

#include "text/markup.hpp"
#include "text/utf8.hpp"

namespace vinostream {
namespace {

constexpr std::string_view kBreak = "\xEF\xB7\x90";  // U+FDD0

}  // namespace

Escaping::Escaping(const std::vector<AddedToken>& added_tokens) {
    std::vector<AddedToken> escaped;
    for (const AddedToken& token : added_tokens) {
        const bool is_tag = std::ranges::find(markup::kTags, token.content) != markup::kTags.end();
        if ((!token.special && !is_tag) || token.content.empty() || token.content == kPictureMark) continue;
        escaped.push_back({token.id, token.content});
        if (!token.special) plain_tags_.insert(token.id);
        first_characters_.insert(token.content.substr(0, utf8::read(token.content).size));
    }
    matcher_ = AddedTokenMatcher(std::move(escaped));
}

std::string Escaping::escape(std::string_view text, bool tags_too) const {
    std::string escaped;
    for (const auto& [piece, token] : matcher_.split(text)) {
        if (token && (tags_too || !plain_tags_.contains(*token))) {
            const std::size_t first = utf8::read(piece).size;
            escaped.append(piece.substr(0, first)).append(kBreak).append(piece.substr(first));
        } else {
            escaped += piece;
        }
    }
    return escaped;
}

std::string Escaping::unescape(std::string_view text) const {
    std::string plain;
    for (std::size_t at; (at = text.find(kBreak)) != text.npos; text.remove_prefix(at + kBreak.size())) {
        const std::string_view before = text.substr(0, at);
        const bool is_ours =
            std::ranges::any_of(first_characters_, [&](const std::string& first) { return before.ends_with(first); });
        plain.append(before).append(is_ours ? "" : kBreak);
    }
    return plain.append(text);
}

}  // namespace vinostream
