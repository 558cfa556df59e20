#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "vinostream/tokenizer.hpp"

namespace vinostream {

enum class ArgumentStyle {
    json,      ///< {"city": "Paris", "days": 2}
    keywords,  ///< city='Paris', days=2, or with values in JSON
    xml,       ///< <parameter=city>\nParis\n</parameter>\n
    gemma,     ///< city:<|"|>Paris<|"|>,days:2
};

inline constexpr std::string_view kParameterStart = "<parameter=", kParameterEnd = "\n</parameter>";

/// How a family writes its calls, which end a reply:
///
///     head name before_arguments arguments end (between name before_arguments arguments end)* tail
///
/// The grammar of calls, their parser and their writer all follow this one description.
struct CallFormat {
    /// Text that says that a call has begun. Each starts a head.
    std::vector<std::string> openers;
    /// The first is the usual one.
    std::vector<std::string> heads;
    std::string before_arguments;
    std::string end;
    /// Empty if a reply can have only one call.
    std::string between;
    std::string tail = {};
    ArgumentStyle style = ArgumentStyle::json;
    /// Around a string, in Gemma's style.
    std::string quote = {};
    /// For an opener that is no tag, and may be ordinary text further on.
    bool opens_only_at_start = false;
    bool needs_short_ids = false;

    /// For a model whose template knows no tools. It is what SmolLM2 was trained on.
    static CallFormat fallback();
    /// The format of a template that gives this prompt for a chat with tools and a call.
    static std::optional<CallFormat> detect(std::string_view prompt, const Tokenizer& tokenizer);

    CallFormat as_markup(const Tokenizer& tokenizer) const;
    /// For the first two styles only: every template with another writes calls itself.
    std::string write(std::span<const ToolCall> calls) const;
};

inline constexpr std::size_t kCallIdSize = 9;
/// So many letters and digits, which is all that Mistral's templates take.
std::string call_id(std::uint64_t bits);

/// In the XML style, strings have no quotes. These are the parameters that are strings, by tool and name, and whether
/// each may also be null.
using BareStrings = std::map<std::pair<std::string, std::string>, bool>;

/// Takes a call off the front of `bytes`, unless they end before it does. They must fit the format's grammar. The
/// call has no id.
std::optional<ToolCall> take_call(std::string_view& bytes, bool is_first, const CallFormat& format,
                                  const BareStrings& bare_strings);

}  // namespace vinostream
