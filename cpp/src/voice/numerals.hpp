#pragma once

#include <string>
#include <string_view>

// Numbers in English words. Each takes digits, with or without commas.
namespace vinostream::numerals {

/// "1,204.05" is "one thousand two hundred four point zero five". Past the trillions it goes digit by digit.
std::string cardinal(std::string_view number);
std::string ordinal(std::string_view number);
/// Skips whatever is no digit.
std::string digits(std::string_view number);
/// In pairs, as years and houses are: "nineteen oh seven", "two twenty one", but "two thousand four".
std::string paired(std::string_view number);
/// "1960" is "nineteen sixties".
std::string decade(std::string_view number);
std::string fraction(std::string_view numerator, std::string_view denominator);
/// Gives digits.
std::string from_roman(std::string_view numeral);

}  // namespace vinostream::numerals
