#include "models/speech/parakeet/hotwords.hpp"

#include <algorithm>
#include <cctype>

namespace vinostream::parakeet {
namespace {

/// The parts that are not empty.
std::vector<std::string_view> split_at(std::string_view text, std::string_view separators) {
    std::vector<std::string_view> parts;
    for (std::size_t begin = 0, end = 0; begin < text.size(); begin = end + 1) {
        end = std::min(text.find_first_of(separators, begin), text.size());
        if (end > begin) parts.push_back(text.substr(begin, end - begin));
    }
    return parts;
}

}  // namespace

std::string fold(std::string_view text) {
    std::string folded(text);
    for (char& byte : folded)
        if (byte >= 'A' && byte <= 'Z') byte += 'a' - 'A';
    return folded;
}

bool continues_word(std::string_view text) {
    if (text.empty()) return false;
    const auto byte = static_cast<unsigned char>(text.front());
    return byte >= 0x80 || std::isalnum(byte);
}

Hotwords::Hotwords(std::string_view list) {
    constexpr std::size_t kShortestName = 4;  // unlike the "of" in "Bank of Ireland"
    for (const std::string_view entry : split_at(list, ",;\r\n")) {
        std::string phrase;
        for (const std::string_view word : split_at(entry, " \t")) {
            phrase += ' ' + fold(word);
            if (word.size() >= kShortestName) phrases_.push_back(' ' + fold(word));
        }
        if (!phrase.empty()) phrases_.push_back(phrase);
    }
    std::ranges::sort(phrases_);
}

bool Hotwords::has(const std::string& text) const {
    return std::ranges::binary_search(phrases_, text);
}

bool Hotwords::has_one_starting(const std::string& text) const {
    const auto next = std::ranges::lower_bound(phrases_, text);
    return next != phrases_.end() && next->starts_with(text);
}

}  // namespace vinostream::parakeet
