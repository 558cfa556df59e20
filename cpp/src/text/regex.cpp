#include "text/regex.hpp"

#include <pcre2.h>

#include <cctype>
#include <stdexcept>
#include <string>

#include "text/utf8.hpp"

namespace vinostream {
namespace {

std::string describe_error(int code) {
    PCRE2_UCHAR message[256];
    pcre2_get_error_message(code, message, sizeof message);
    return reinterpret_cast<const char*>(message);
}

/// The patterns are written for Oniguruma, whose `\s` is Unicode's White_Space. PCRE2's has one character more.
std::string in_pcre2_dialect(std::string_view pattern) {
    std::string result;
    for (std::size_t i = 0; i < pattern.size(); ++i) {
        result += pattern[i];
        if (pattern[i] != '\\' || i + 1 == pattern.size()) continue;
        const char escaped = pattern[++i];
        result += escaped == 's' ? "p{White_Space}" : escaped == 'S' ? "P{White_Space}" : std::string(1, escaped);
    }
    return result;
}

}  // namespace

Regex::Regex(std::string_view pattern) {
    const std::string source = in_pcre2_dialect(pattern);
    int error = 0;
    PCRE2_SIZE offset = 0;
    pcre2_code* code =
        pcre2_compile(reinterpret_cast<PCRE2_SPTR>(source.data()), source.size(),
                      PCRE2_UTF | PCRE2_UCP | PCRE2_MULTILINE | PCRE2_NEVER_BACKSLASH_C, &error, &offset, nullptr);
    if (!code) throw std::invalid_argument(describe_error(error));
    code_.reset(code, pcre2_code_free);
    pcre2_jit_compile(code, PCRE2_JIT_COMPLETE);  // where that is not allowed, the interpreter runs
}

Regex Regex::literal(std::string_view text) {
    std::string pattern;
    for (const char c : text) {
        if (std::ispunct(static_cast<unsigned char>(c))) pattern += '\\';
        pattern += c;
    }
    return Regex(pattern);
}

Regex Regex::from_json(const Json& pattern) {
    try {
        if (pattern["String"].present()) return literal(pattern["String"].as<std::string>());
        return Regex(pattern["Regex"].as<std::string>());
    } catch (const std::invalid_argument& error) {
        pattern.fail(std::string("is not a supported regular expression: ") + error.what());
    }
}

template <class Visit>
void Regex::for_each_match(std::string_view text, std::size_t groups, Visit visit) const {
    using MatchData = std::unique_ptr<pcre2_match_data, decltype(&pcre2_match_data_free)>;
    const MatchData data(pcre2_match_data_create(1 + groups, nullptr), pcre2_match_data_free);
    const auto search = [&](std::size_t from, std::uint32_t options) {
        return pcre2_match(static_cast<const pcre2_code*>(code_.get()), reinterpret_cast<PCRE2_SPTR>(text.data()),
                           text.size(), from, options | PCRE2_NO_UTF_CHECK, data.get(), nullptr);
    };

    for (std::size_t from = 0; from < text.size();) {
        int outcome = search(from, 0);
        if (outcome == PCRE2_ERROR_JIT_STACKLIMIT) outcome = search(from, PCRE2_NO_JIT);
        if (outcome == PCRE2_ERROR_NOMATCH) break;
        if (outcome < 0) throw std::invalid_argument("the text cannot be split: " + describe_error(outcome));

        const PCRE2_SIZE* range = pcre2_get_ovector_pointer(data.get());
        from = range[1];
        if (range[0] < range[1])
            visit(range);
        else if (from < text.size())
            from += utf8::read(text.substr(from)).size;
    }
}

std::vector<std::string_view> Regex::find_all(std::string_view text) const {
    std::vector<std::string_view> matches;
    for_each_match(text, 0, [&](const PCRE2_SIZE* at) { matches.push_back(text.substr(at[0], at[1] - at[0])); });
    return matches;
}

std::vector<std::vector<std::string_view>> Regex::find_groups(std::string_view text) const {
    std::uint32_t groups = 0;
    pcre2_pattern_info(static_cast<const pcre2_code*>(code_.get()), PCRE2_INFO_CAPTURECOUNT, &groups);
    std::vector<std::vector<std::string_view>> matches;
    for_each_match(text, groups, [&](const PCRE2_SIZE* at) {
        for (std::string_view& group : matches.emplace_back(1 + groups)) {
            if (at[0] != PCRE2_UNSET) group = text.substr(at[0], at[1] - at[0]);
            at += 2;
        }
    });
    return matches;
}

std::string Regex::replace(std::string_view text, std::string_view replacement) const {
    std::string result;
    const char* rest = text.data();
    for (const std::string_view match : find_all(text)) {
        result.append(rest, match.data()).append(replacement);
        rest = match.data() + match.size();
    }
    return result.append(rest, text.data() + text.size());
}

}  // namespace vinostream
