#include "constraints/lark.hpp"

#include <algorithm>
#include <map>
#include <stdexcept>
#include <vector>

#include "text/markup.hpp"
#include "text/regex.hpp"
#include "text/utf8.hpp"

namespace vinostream {
namespace {

void require_text(std::string_view text, std::size_t limit) {
    if (text.size() > limit)
        throw std::invalid_argument("it has " + std::to_string(text.size()) + " bytes, and the limit is " +
                                    std::to_string(limit));
    if (!utf8::is_valid(text)) throw std::invalid_argument("it is not UTF-8");
}

struct LarkRule {
    std::string_view name;
    std::vector<std::string_view> body;
    /// For each lexeme of the body, the rule that it names.
    std::vector<const LarkRule*> uses;
    bool can_end = false;
};

/// Enough of Lark to see how its rules refer to each other. Saying what is malformed is left to llguidance.
std::vector<LarkRule> read_lark_rules(std::string_view grammar) {
    static const Regex lexeme(
        R"re((?://|#).*|"(?:[^"\\\n]++|\\.)*+"|/(?:[^/\\\n]++|\\.)++/|<[^<>\s]++>|(?:\{|~ ?)[\d,. ]++\}?|->.*|)re"
        R"re((\{(?:[^{}"]++|"(?:[^"\\]++|\\.)*+"|(?1))*+\})|%?[\w-]++|::|\n(?!\s*+(?:\||//|#))|\S)re");
    std::vector<LarkRule> rules(1);
    bool is_in_body = false;
    for (const std::string_view text : lexeme.find_all(grammar)) {
        if (text.starts_with("//") || text[0] == '#') continue;
        if (text[0] == '/') require_text(text, kLongestPattern);
        if (text == "\n") {
            rules.emplace_back();
            is_in_body = false;
        } else if (is_in_body) {
            rules.back().body.push_back(text);
        } else if (text == ":") {
            is_in_body = true;
        } else if (rules.back().name.empty() && text != "?" && text != "!") {
            rules.back().name = text;
        }
    }
    std::erase_if(rules, [](const LarkRule& rule) { return rule.body.empty(); });
    return rules;
}

bool can_end(const LarkRule& rule) {
    struct Group {
        bool has_way_out = false, so_far = true, last_item = true;
        void add(bool item) { so_far &= std::exchange(last_item, item); }
        bool result() const { return has_way_out || (so_far && last_item); }
    };
    std::vector<Group> groups(1);
    for (std::size_t i = 0; i < rule.body.size(); ++i) {
        const std::string_view text = rule.body[i];
        if (text == "(" || text == "[") {
            groups.push_back({text == "["});
        } else if ((text == ")" || text == "]") && groups.size() > 1) {
            const bool result = groups.back().result();
            groups.pop_back();
            groups.back().add(result);
        } else if (text == "|") {
            groups.back() = {groups.back().result()};
        } else if (text == "?" || text == "*" ||
                   ((text[0] == '{' || text[0] == '~') && text.find_first_of("0,") < text.find_first_of("123456789"))) {
            groups.back().last_item = true;
        } else {
            groups.back().add(!rule.uses[i] || rule.uses[i]->can_end);
        }
    }
    return groups.size() > 1 || groups[0].result();
}

/// llguidance takes a rule that always holds itself, and a reply that entered it could never end.
void require_rules_can_end(std::string_view grammar) {
    constexpr std::size_t kMostRules = 2000;
    std::vector<LarkRule> rules = read_lark_rules(grammar);
    if (rules.size() > kMostRules)
        throw std::invalid_argument("it has more rules than the limit of " + std::to_string(kMostRules));
    std::map<std::string_view, const LarkRule*> by_name;
    for (const LarkRule& rule : rules) by_name[rule.name] = &rule;
    for (LarkRule& rule : rules)
        for (const std::string_view text : rule.body) rule.uses.push_back(by_name[text]);
    for (bool has_changed = true; std::exchange(has_changed, false);)
        for (auto rule = rules.rbegin(); rule != rules.rend(); ++rule)
            if (!rule->can_end && can_end(*rule)) rule->can_end = has_changed = true;
    for (auto rule = rules.rbegin(); rule != rules.rend(); ++rule)
        if (!rule->can_end)
            throw std::invalid_argument("line " +
                                        std::to_string(1 + std::count(grammar.data(), rule->name.data(), '\n')) +
                                        ": no text can match the rule, since it never ends");
}

}  // namespace

std::string lark_regex(std::string_view pattern) {
    require_text(pattern, kLongestPattern);
    std::string regex;
    bool is_in_negated_class = false;  // where more digits rule out more
    for (std::size_t i = 0; i < pattern.size(); ++i) {
        const bool is_escape = pattern[i] == '\\';
        if (is_escape && ++i == pattern.size()) throw std::invalid_argument("it ends in a backslash");
        const char c = pattern[i];
        if (!is_escape && (c == '[' || c == ']')) is_in_negated_class = pattern.substr(i).starts_with("[^");
        if (c == '/' || c == '\n' || c == '\0')
            regex += c == '/' ? "\\/" : c == '\n' ? "\\n" : "\\x00";
        else if (is_escape && c == 'd' && !is_in_negated_class)
            regex += "[0-9]";
        else
            regex.append(is_escape ? "\\" : "") += c;
    }
    return regex.empty() ? "\"\"" : "/" + regex + "/";
}

std::string lark_search(std::string_view pattern) {
    const bool is_free = pattern.find_first_of("^$") == pattern.npos;
    const bool has_branches = pattern.find('|') != pattern.npos && !is_free;
    const std::string any = kAnyText;
    return "(" + (pattern.starts_with('^') || has_branches ? "" : any + " ") + lark_regex(pattern) +
           (pattern.ends_with('$') || has_branches ? "" : " " + any) + ")";
}

std::string lark_literal(std::string_view bytes) {
    std::string run;
    while (!bytes.empty()) {
        const std::string_view text = bytes.substr(0, bytes.find(markup::kTokenStart));
        bytes.remove_prefix(text.size());
        run +=
            text.empty() ? " <[" + std::to_string(markup::take_token(bytes)) + "]>" : " " + markup::json_string(text);
    }
    return run + " ";
}

std::string lark_join(const std::vector<std::string>& parts, const std::string& separator) {
    std::string text;
    for (const std::string& part : parts) text += (&part == parts.data() ? "" : separator) + part;
    return text;
}

std::string lark_of_choices(std::span<const std::string> choices) {
    std::string terminal;
    for (const std::string& choice : choices) terminal += (terminal.empty() ? "" : " | ") + markup::json_string(choice);
    require_text(terminal, 4 * kLongestGrammar);
    return "start: CHOICE\nCHOICE: " + terminal;
}

std::string lark_of_grammar(std::string_view grammar) {
    require_text(grammar, kLongestGrammar);
    if (grammar.find('\0') != grammar.npos) throw std::invalid_argument("it holds a null character");
    std::string text(grammar.substr(grammar.starts_with("\xEF\xBB\xBF") ? 3 : 0));
    std::erase(text, '\r');
    static const Regex gbnf_rule(R"((?m)^[ \t]*+[\w-]++\s*+::=)");
    if (!gbnf_rule.find_all(text).empty()) text = lark_of_gbnf(text);
    require_rules_can_end(text);
    return text;
}

}  // namespace vinostream
