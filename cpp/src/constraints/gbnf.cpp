// llama.cpp's grammars, rewritten in Lark. GBNF has no lexer, and a parser that took one character at a time would be
// too slow. So every rule and group that does not recurse becomes a terminal, which is matched as one regular
// expression.

#include <algorithm>
#include <cctype>
#include <charconv>
#include <map>
#include <set>
#include <stdexcept>
#include <vector>

#include "constraints/lark.hpp"
#include "text/markup.hpp"
#include "text/regex.hpp"
#include "text/utf8.hpp"

namespace vinostream {
namespace {

class GbnfConverter {
public:
    explicit GbnfConverter(std::string_view source) : source_(source) {
        static const Regex lexeme(
            R"re(#.*|"(?:[^"\\]++|\\.)*+"|\[(?:[^]\\]++|\\.)*+]|<[^<>\s]++>|\{[\d, ]++\}|::=|[\w-]++|\S)re");
        std::vector<std::string_view> lexemes = lexeme.find_all(source);
        std::erase_if(lexemes, [](std::string_view text) { return text[0] == '#'; });
        for (std::size_t i = 0; i < lexemes.size(); ++i) {
            if (i + 1 < lexemes.size() && lexemes[i + 1] == "::=" && is_name(lexemes[i])) {
                if (!by_name_.emplace(lexemes[i], rules_.size()).second) fail(lexemes[i], "is defined twice");
                rules_.push_back({lexemes[i++]});
            } else if (rules_.empty()) {
                fail(lexemes[i], "is not the start of a rule");
            } else {
                rules_.back().body.push_back(lexemes[i]);
            }
        }
        if (!by_name_.contains("root")) throw std::invalid_argument("GBNF needs a rule named root");
        find_regular_rules();
    }

    /// Each rule stays on the line where it starts, for llguidance's messages.
    std::string lark() {
        std::string text;
        const char* done = source_.data();
        for (const Rule& rule : rules_) {
            const std::ptrdiff_t breaks = std::count(std::exchange(done, rule.name.data()), rule.name.data(), '\n');
            text.append(std::max<std::ptrdiff_t>(breaks, !text.empty()), '\n');
            Rest rest = rule.body;
            text += name_of(rule) + ":" + alternatives(rest, rule, 0).text;
            if (!rest.empty()) fail(rest[0], "closes nothing");
        }
        return text + terminals_ + "\nstart: " + name_of(rules_[by_name_["root"]]) + "\n";
    }

private:
    struct Rule {
        std::string_view name;
        std::vector<std::string_view> body = {};
        bool is_regular = false;
    };
    struct Piece {
        std::string text;
        bool is_regular = true;
    };
    using Rest = std::span<const std::string_view>;

    static bool is_name(std::string_view text) {
        return std::isalnum(static_cast<unsigned char>(text[0])) || text[0] == '_' || text[0] == '-';
    }

    [[noreturn]] void fail(std::string_view lexeme, const std::string& problem) const {
        throw std::invalid_argument("line " + std::to_string(1 + std::count(source_.data(), lexeme.data(), '\n')) +
                                    ": " + utf8::repair(lexeme.substr(0, 60)) + " " + problem);
    }

    /// A topological sort, which never reaches the rules that recurse or hold a special token.
    void find_regular_rules() {
        std::vector<std::vector<std::size_t>> users(rules_.size());
        std::vector<std::size_t> waits(rules_.size()), ready;
        for (std::size_t i = 0; i < rules_.size(); ++i) {
            for (const std::string_view text : rules_[i].body) {
                waits[i] += is_name(text) || text[0] == '<';
                if (!is_name(text)) continue;
                if (!by_name_.contains(text)) fail(text, "is not defined");
                users[by_name_[text]].push_back(i);
            }
            if (waits[i] == 0) ready.push_back(i);
        }
        for (std::size_t next = 0; next < ready.size(); ++next) {
            rules_[ready[next]].is_regular = true;
            for (const std::size_t user : users[ready[next]])
                if (--waits[user] == 0) ready.push_back(user);
        }
    }

    std::string name_of(const Rule& rule) const {
        return (rule.is_regular ? "R" : "r") + std::to_string(&rule - rules_.data());
    }

    Piece alternatives(Rest& rest, const Rule& rule, std::size_t depth) {
        Piece all;
        bool is_empty = true;
        while (!rest.empty() && rest[0] != ")") {
            if (rest[0] == "|") {
                all.text += std::exchange(is_empty, true) ? R"( "" |)" : " |";
                rest = rest.subspan(1);
                continue;
            }
            const Piece next = item(rest, rule, depth);
            all = {std::move(all.text) + " " + next.text, all.is_regular && next.is_regular};
            is_empty = false;
        }
        if (is_empty) all.text += R"( "")";
        return all;
    }

    Piece item(Rest& rest, const Rule& rule, std::size_t depth) {
        Piece piece = atom(rest, rule, depth);
        bool is_repeated = false;
        for (; !rest.empty() && rest[0].find_first_of("*+?{") == 0; rest = rest.subspan(1))
            piece.text = (std::exchange(is_repeated, true) ? "(" + piece.text + ")" : piece.text).append(rest[0]);
        if (rule.is_regular || !piece.is_regular || !is_repeated) return piece;
        const std::string name = "T" + std::to_string(terminals_.size());
        terminals_ += "\n" + name + ": " + piece.text;
        return {name};
    }

    Piece atom(Rest& rest, const Rule& rule, std::size_t depth) {
        constexpr std::size_t kDeepestGroup = 20;
        const std::string_view text = rest[0], inside = text.substr(1, text.size() - 2);
        rest = rest.subspan(1);
        if (is_name(text)) return {name_of(rules_[by_name_[text]]), rules_[by_name_[text]].is_regular};
        if (text == ".") return {"/(?s:.)/"};
        if (text.size() > 1 && text[0] == '<') return {std::string(text), false};
        if (text.size() > 1 && text[0] == '"') return {string_of(inside)};
        if (text.size() > 1 && text[0] == '[') return {class_of(inside)};
        if (text != "(") fail(text, "cannot stand here");
        if (depth == kDeepestGroup) fail(text, "is nested deeper than the limit of " + std::to_string(kDeepestGroup));
        const Piece group = alternatives(rest, rule, depth + 1);
        if (rest.empty()) fail(text, "is not closed");
        rest = rest.subspan(1);
        return {"(" + group.text + ")", group.is_regular};
    }

    char32_t take_character(std::string_view& text) const {
        const bool is_escape = text[0] == '\\';
        text.remove_prefix(is_escape);
        const utf8::Character character = utf8::read(text);
        text.remove_prefix(character.size);
        const char32_t letter = is_escape ? character.code : 0;
        if (letter == 'n' || letter == 'r' || letter == 't') return letter == 'n' ? '\n' : letter == 'r' ? '\r' : '\t';
        const std::size_t digits = letter == 'x' ? 2 : letter == 'u' ? 4 : letter == 'U' ? 8 : 0;
        if (digits == 0) return character.code;
        std::uint32_t code = 0;
        const char* end = std::from_chars(text.data(), text.data() + std::min(digits, text.size()), code, 16).ptr;
        if (std::cmp_not_equal(end - text.data(), digits) || code > 0x10FFFF || (code >= 0xD800 && code < 0xE000))
            fail({text.data() - 2, 2}, "is not followed by a character's number");
        text.remove_prefix(digits);
        return code;
    }

    std::string string_of(std::string_view inside) const {
        std::string text;
        while (!inside.empty()) utf8::append(text, take_character(inside));
        return markup::json_string(text);
    }

    std::string class_of(std::string_view inside) const {
        std::string regex = inside.starts_with('^') ? "/[^" : "/[";
        inside.remove_prefix(inside.starts_with('^'));
        const auto add_character = [&] {
            std::array<char, 8> digits{};
            char* end = std::to_chars(digits.begin(), digits.end(), std::uint32_t{take_character(inside)}, 16).ptr;
            regex += "\\x{" + std::string(digits.data(), end) + "}";
        };
        while (!inside.empty()) {
            add_character();
            if (inside.size() < 2 || inside[0] != '-') continue;
            regex += '-';
            inside.remove_prefix(1);
            add_character();
        }
        return regex == "/[^" ? "/(?s:.)/" : regex + "]/";
    }

    std::string_view source_;
    std::vector<Rule> rules_;
    std::map<std::string_view, std::size_t> by_name_;
    std::string terminals_;
};

}  // namespace

std::string lark_of_gbnf(std::string_view grammar) {
    return GbnfConverter(grammar).lark();
}

}  // namespace vinostream
