#include "text/character_map.hpp"

#include <cstring>

#include "text/utf8.hpp"

namespace vinostream {
namespace {

std::string decode_base64(const Json& field) {
    constexpr std::string_view kDigits = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    std::string bytes;
    std::uint32_t bits = 0, count = 0;
    for (const char digit : field.value_or<std::string>("")) {
        if (digit == '=') break;
        const std::size_t value = kDigits.find(digit);
        if (value == kDigits.npos) field.fail("is not in base 64");
        bits = bits << 6 | value;
        count += 6;
        if (count >= 8) bytes += static_cast<char>(bits >> (count -= 8));
    }
    return bytes;
}

}  // namespace

CharacterMap::CharacterMap(const Json& field) {
    const std::string bytes = decode_base64(field);
    if (bytes.empty()) return;
    std::uint32_t size = 0;
    if (bytes.size() >= sizeof size) std::memcpy(&size, bytes.data(), sizeof size);
    if (size == 0 || size % sizeof size || size > bytes.size() - sizeof size) field.fail("has no valid length");
    units_.resize(size / sizeof size);
    std::memcpy(units_.data(), bytes.data() + sizeof size, size);
    replacements_ = bytes.substr(sizeof size + size);
}

// The bits of a unit are those of darts-clone.
CharacterMap::Rule CharacterMap::longest_rule(std::string_view text) const {
    const auto unit_at = [&](std::size_t node) { return node < units_.size() ? units_[node] : 0; };
    const auto offset = [](std::uint32_t unit) { return unit >> 10 << ((unit & 0x200) >> 6); };
    const std::size_t character = utf8::read(text).size;
    Rule rule{character, text.substr(0, character)};
    std::size_t node = offset(unit_at(0));
    for (std::size_t i = 0; i < text.size() && text[i] != 0; ++i) {
        const auto byte = static_cast<unsigned char>(text[i]);
        const std::uint32_t unit = unit_at(node ^= byte);
        if ((unit & 0x800000FF) != byte) break;
        node ^= offset(unit);
        const std::size_t value = unit_at(node) & 0x7FFFFFFF;
        if (unit & 0x100 && value < replacements_.size()) rule = {i + 1, replacements_.c_str() + value};
    }
    return rule;
}

std::string CharacterMap::operator()(const std::string& text) const {
    std::string result;
    for (std::string_view rest = text; !rest.empty();) {
        const Rule rule = longest_rule(rest);
        result += rule.replacement;
        rest.remove_prefix(rule.length);
    }
    return utf8::repair(result);  // damaged rules may have cut a character
}

}  // namespace vinostream
