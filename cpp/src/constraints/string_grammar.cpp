#include "constraints/string_grammar.hpp"

#include <stdexcept>

#include "constraints/lark.hpp"
#include "text/markup.hpp"

namespace vinostream {
namespace {

std::string pattern_of_format(const std::string& format) {
    const std::string leap_year = R"((\d\d(0[48]|[2468][048]|[13579][26])|([02468][048]|[13579][26])00))";
    const std::string date =
        R"((\d{4}-((0[1-9]|1[0-2])-(0[1-9]|1\d|2[0-8])|(0[13-9]|1[0-2])-(29|30)|(0[13578]|1[02])-31)|)" + leap_year +
        "-02-29)";
    const std::string time = R"(([01]\d|2[0-3]):[0-5]\d:[0-5]\d(\.\d{1,9})?(Z|[+-]([01]\d|2[0-3]):[0-5]\d))";
    const std::string label = "[a-zA-Z0-9]([a-zA-Z0-9-]{0,61}[a-zA-Z0-9])?", host = label + "(\\." + label + ")*";
    const std::string octet = R"((25[0-5]|2[0-4]\d|1\d\d|[1-9]?\d))",
                      url_part = R"(([-a-zA-Z0-9._~:/?@!$&'()*+,;=]|%[0-9a-fA-F]{2})*)";
    const std::map<std::string, std::string> patterns{
        {"date", date},
        {"time", time},
        {"date-time", date + "T" + time},
        {"duration", R"(P(\d+W|\d+D|(\d+D)?T(\d+H(\d+M(\d+S)?)?|\d+M(\d+S)?|\d+S)))"},
        {"hostname", host},
        {"email", R"([-a-zA-Z0-9_+]+(\.[-a-zA-Z0-9_+]+)*@)" + label + "\\." + host},
        {"ipv4", octet + "(\\." + octet + "){3}"},
        {"uri", "[a-z][-a-z0-9+.]*:" + url_part + "(#" + url_part + ")?"},
        {"uuid", "[0-9a-fA-F]{8}(-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}"}};
    if (!patterns.contains(format)) throw std::invalid_argument("there is no pattern for the format " + format);
    return patterns.at(format);
}

std::string single_quoted(std::string_view text) {
    constexpr std::string_view kEscaped = "'\\\n\r\t", kLetters = "'\\nrt";
    std::string quoted = "'";
    for (const char byte : text) {
        const std::size_t escape = kEscaped.find(byte);
        quoted += escape == kEscaped.npos ? std::string{byte} : std::string{'\\', kLetters[escape]};
    }
    return quoted + "'";
}

}  // namespace

std::string bare_string(const Schema::Node& choice) {
    std::vector<std::string> conditions{
        "/(?s:.{" + std::to_string(choice.value("minLength", std::size_t{0})) + "," +
        (choice.contains("maxLength") ? std::to_string(choice["maxLength"].get<std::size_t>()) : "") + "})/"};
    if (choice.contains("enum")) {
        std::vector<std::string> values;
        for (const Schema::Node& value : choice["enum"])
            values.push_back(markup::json_string(value.get<std::string>()));
        conditions.push_back("(" + lark_join(values) + ")");
    }
    if (choice.contains("pattern")) conditions.push_back(lark_search(choice["pattern"].get<std::string>()));
    if (choice.contains("format")) conditions.push_back(lark_regex(pattern_of_format(choice["format"])));
    return "(" + lark_join(conditions, " & ") + ")";
}

std::string bare_string(const Schema::Node& choice, const std::string& closer) {
    if (closer[0] == markup::kTokenStart) return bare_string(choice);
    return "(" + bare_string(choice) + " & ~(" + kAnyText + lark_literal(closer) + kAnyText + "))" +
           lark_literal(closer);
}

std::string single_quoted_string(const Schema::Node& choice) {
    if (choice.size() == 1) return R"(/'([^'\\\x00-\x1f]|\\['"\\nrt])*'/)";
    if (choice.size() > 2 || !choice.contains("enum"))  // an escape would count as two characters
        return R"("'" ()" + bare_string(choice) + R"( & /[^'\\\x00-\x1f]*/) "'")";
    std::vector<std::string> values;
    for (const Schema::Node& value : choice["enum"])
        values.push_back(markup::json_string(single_quoted(value.get<std::string>())));
    return lark_join(values);
}

}  // namespace vinostream
