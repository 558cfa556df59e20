#include "voice/numerals.hpp"

#include <cstdint>
#include <utility>

namespace vinostream::numerals {
namespace {

constexpr const char* kSmall[] = {"zero",     "one",     "two",     "three",     "four",     "five",    "six",
                                  "seven",    "eight",   "nine",    "ten",       "eleven",   "twelve",  "thirteen",
                                  "fourteen", "fifteen", "sixteen", "seventeen", "eighteen", "nineteen"};
constexpr const char* kTens[] = {"twenty", "thirty", "forty", "fifty", "sixty", "seventy", "eighty", "ninety"};
constexpr std::pair<std::uint64_t, const char*> kScales[] = {{1'000'000'000'000, "trillion"},
                                                             {1'000'000'000, "billion"},
                                                             {1'000'000, "million"},
                                                             {1'000, "thousand"},
                                                             {100, "hundred"}};
constexpr std::size_t kMostDigits = 15;

std::string in_words(std::uint64_t value) {
    for (const auto& [scale, name] : kScales)
        if (value >= scale)
            return in_words(value / scale) + " " + name + (value % scale ? " " + in_words(value % scale) : "");
    if (value < 20) return kSmall[value];
    return kTens[value / 10 - 2] + (value % 10 ? " " + in_words(value % 10) : "");
}

std::string with_ending(std::string words, const char* ending) {
    if (words.ends_with('y')) words.replace(words.size() - 1, 1, "ie");
    return words + ending;
}

}  // namespace

std::string cardinal(std::string_view number) {
    const std::size_t point = number.find('.');
    std::string whole(number.substr(0, point));
    std::erase(whole, ',');
    const std::string words =
        whole.empty() || whole.size() > kMostDigits ? digits(whole) : in_words(std::stoull(whole));
    return point == number.npos ? words : words + (words.empty() ? "point " : " point ") + digits(number.substr(point));
}

std::string ordinal(std::string_view number) {
    static constexpr std::pair<std::string_view, const char*> kIrregular[] = {
        {"one", "first"},    {"two", "second"}, {"three", "third"},   {"five", "fifth"},
        {"eight", "eighth"}, {"nine", "ninth"}, {"twelve", "twelfth"}};
    const std::string words = cardinal(number);
    for (const auto& [last, irregular] : kIrregular)
        if (words.ends_with(last)) return words.substr(0, words.size() - last.size()) + irregular;
    return with_ending(words, "th");
}

std::string digits(std::string_view number) {
    std::string words;
    for (const char digit : number)
        if (digit >= '0' && digit <= '9') words += (words.empty() ? "" : " ") + in_words(digit - '0');
    return words;
}

std::string paired(std::string_view number) {
    if (number.size() > 4 || (number.size() > 1 && number[0] == '0')) return digits(number);
    if (number.size() < 3 || (number.size() == 4 && number.substr(1, 2) == "00")) return cardinal(number);
    const std::string_view last = number.substr(number.size() - 2);
    const std::string first = cardinal(number.substr(0, number.size() - 2));
    return first + (last == "00" ? " hundred" : (last[0] == '0' ? " oh " : " ") + cardinal(last));
}

std::string decade(std::string_view number) {
    const std::string words = number == "00" ? "two thousand" : paired(number);
    return with_ending(words, words.ends_with('x') ? "es" : "s");
}

std::string fraction(std::string_view numerator, std::string_view denominator) {
    const bool is_one = numerator == "1";
    if (denominator == "2") return cardinal(numerator) + (is_one ? " half" : " halves");
    std::string part = denominator == "4" ? "quarter" : ordinal(denominator);
    if (part.starts_with("one ")) part.erase(0, 4);
    return cardinal(numerator) + " " + part + (is_one ? "" : "s");
}

std::string from_roman(std::string_view numeral) {
    constexpr std::string_view kLetters = "IVXLCDMivxlcdm";
    constexpr int kValues[] = {1, 5, 10, 50, 100, 500, 1000};
    int sum = 0, last = 0;
    for (const char letter : numeral) {
        const int value = kValues[kLetters.find(letter) % std::size(kValues)];
        sum += value - (last < value ? 2 * last : 0);
        last = value;
    }
    return std::to_string(sum);
}

}  // namespace vinostream::numerals
