#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

// Every constraint becomes a grammar in llguidance's dialect of Lark. These throw `std::invalid_argument` with a cause.
namespace vinostream {

/// Some patterns take time that grows with the square of their length.
inline constexpr std::size_t kLongestPattern = 8192;
inline constexpr std::size_t kLongestGrammar = 65'536;

inline constexpr const char* kAnyText = "/(?s:.*)/";

/// A pattern between slashes, in which \d is an ASCII digit.
std::string lark_regex(std::string_view pattern);
/// A terminal for the texts in which a schema's pattern is found: anywhere, unless it is anchored.
std::string lark_search(std::string_view pattern);
/// Markup as a run of strings and special tokens.
std::string lark_literal(std::string_view bytes);

/// The parts of a rule or a terminal, by default as its alternatives.
std::string lark_join(const std::vector<std::string>& parts, const std::string& separator = " | ");

std::string lark_of_choices(std::span<const std::string> choices);
/// From Lark or GBNF, as a file may have it.
std::string lark_of_grammar(std::string_view grammar);
std::string lark_of_gbnf(std::string_view grammar);

}  // namespace vinostream
