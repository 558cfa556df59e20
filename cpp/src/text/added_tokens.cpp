#include "text/added_tokens.hpp"

#include <algorithm>
#include <charconv>
#include <unordered_set>

#include "text/regex.hpp"
#include "text/utf8.hpp"
#include "text/vocabulary.hpp"

namespace vinostream {
namespace {

Token checked_id(std::size_t id, const Json& origin) {
    if (id >= TokenStrings::kMaxSize) origin.fail("has an id that is too large");
    return static_cast<Token>(id);
}

AddedToken parse_token(Token id, const Json& entry) {
    const bool special = entry["special"].value_or(false);
    return {.id = id,
            .content = entry["content"].as<std::string>(),
            .special = special,
            .normalized = entry["normalized"].value_or(!special),
            .single_word = entry["single_word"].value_or(false),
            .takes_space_before = entry["lstrip"].value_or(false),
            .takes_space_after = entry["rstrip"].value_or(false)};
}

std::string_view character_at(std::string_view text, std::size_t position) {
    return position < text.size() ? text.substr(position, utf8::read(text.substr(position)).size) : "";
}

std::string_view character_before(std::string_view text, std::size_t position) {
    if (position == 0) return "";
    do --position;
    while (utf8::is_continuation(text[position]));
    return character_at(text, position);
}

bool is_space(std::string_view character) {
    static const Regex space(R"(\s)");
    return !space.find_all(character).empty();
}

bool is_part_of_word(std::string_view character) {
    static const Regex word(R"([\p{Alphabetic}\p{M}\p{Nd}\p{Pc}\p{Join_Control}])");
    return !word.find_all(character).empty();
}

}  // namespace

std::vector<AddedToken> read_added_tokens(const Json& settings, const Json& config,
                                          const std::filesystem::path& folder) {
    std::vector<AddedToken> tokens;
    std::unordered_set<Token> known;
    for (const Json& entry : settings["added_tokens"].elements()) {
        const Token id = checked_id(entry["id"].as<std::size_t>(), entry);
        if (known.insert(id).second) tokens.push_back(parse_token(id, entry));
    }
    for (const auto& [key, entry] : config["added_tokens_decoder"].fields()) {
        std::size_t number = 0;
        if (std::from_chars(key.data(), key.data() + key.size(), number).ec != std::errc()) entry.fail("has no id");
        const Token id = checked_id(number, entry);
        if (known.insert(id).second) tokens.push_back(parse_token(id, entry));
    }
    if (settings["added_tokens"].present() || config["added_tokens_decoder"].present()) return tokens;
    for (const auto& [content, id] : Json::load_if_present(folder / "added_tokens.json").fields())
        tokens.push_back({.id = checked_id(id.as<std::size_t>(), id), .content = content, .special = true});
    return tokens;
}

AddedTokenMatcher::AddedTokenMatcher(std::vector<AddedToken> tokens) : sorted_(std::move(tokens)) {
    std::erase_if(sorted_, [](const AddedToken& token) { return token.content.empty(); });
    std::ranges::sort(sorted_, {}, &AddedToken::content);
    for (const AddedToken& token : sorted_) first_bytes_.set(static_cast<unsigned char>(token.content[0]));
}

std::vector<AddedTokenMatcher::Piece> AddedTokenMatcher::split(std::string_view text) const {
    std::vector<Piece> pieces;
    std::size_t done = 0;
    for (std::size_t position = 0; position < text.size();) {
        const bool may_start = first_bytes_[static_cast<unsigned char>(text[position])];
        const AddedToken* token = may_start ? longest_prefix_of(text.substr(position)) : nullptr;
        if (!token) {
            ++position;
            continue;
        }
        std::size_t start = position, end = position + token->content.size();
        position = end;
        if (token->single_word &&
            (is_part_of_word(character_before(text, start)) || is_part_of_word(character_at(text, end))))
            continue;
        while (token->takes_space_before && start > done && is_space(character_before(text, start)))
            start -= character_before(text, start).size();
        while (token->takes_space_after && is_space(character_at(text, end))) end += character_at(text, end).size();

        if (start > done) pieces.push_back({text.substr(done, start - done)});
        pieces.push_back({text.substr(start, end - start), token->id});
        done = end;
    }
    if (done < text.size()) pieces.push_back({text.substr(done)});
    return pieces;
}

// The sorted list serves as a trie: each further byte narrows the range of tokens that agree so far.
const AddedToken* AddedTokenMatcher::longest_prefix_of(std::string_view text) const {
    const AddedToken* longest = nullptr;
    std::ranges::subrange range(sorted_);
    for (std::size_t i = 0; i < text.size() && !range.empty(); ++i) {
        const auto byte_of = [i](std::string_view content) {
            return i < content.size() ? static_cast<unsigned char>(content[i]) : -1;
        };
        range = std::ranges::equal_range(range, byte_of(text), {},
                                         [&](const AddedToken& token) { return byte_of(token.content); });
        if (!range.empty() && range.front().content.size() == i + 1) longest = &range.front();
    }
    return longest;
}

}  // namespace vinostream
