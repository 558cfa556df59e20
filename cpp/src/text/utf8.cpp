#include "text/utf8.hpp"

namespace vinostream::utf8 {

Character read(std::string_view text) {
    const auto lead = static_cast<unsigned char>(text[0]);
    if (lead < 0x80) return {lead, 1, Status::valid};
    if (lead < 0xC2 || lead > 0xF4) return {0xFFFD, 1, Status::invalid};

    const std::size_t size = lead < 0xE0 ? 2 : lead < 0xF0 ? 3 : 4;
    // The second byte's range rules out overlong forms, surrogates and codes past U+10FFFF.
    unsigned low = lead == 0xE0 ? 0xA0 : lead == 0xF0 ? 0x90 : 0x80;
    unsigned high = lead == 0xED ? 0x9F : lead == 0xF4 ? 0x8F : 0xBF;
    char32_t code = lead & (0x7F >> size);
    for (std::size_t i = 1; i < size; ++i, low = 0x80, high = 0xBF) {
        if (i == text.size()) return {0xFFFD, i, Status::incomplete};
        const auto byte = static_cast<unsigned char>(text[i]);
        if (byte < low || byte > high) return {0xFFFD, i, Status::invalid};
        code = code << 6 | (byte & 0x3F);
    }
    return {code, size, Status::valid};
}

bool is_valid(std::string_view text) {
    while (!text.empty()) {
        const Character character = read(text);
        if (character.status != Status::valid) return false;
        text.remove_prefix(character.size);
    }
    return true;
}

std::string repair(std::string_view text) {
    std::string repaired;
    repaired.reserve(text.size());
    while (!text.empty()) {
        const Character character = read(text);
        repaired += character.status == Status::valid ? text.substr(0, character.size) : kReplacement;
        text.remove_prefix(character.size);
    }
    return repaired;
}

std::u32string decode(std::string_view text) {
    std::u32string codes;
    while (!text.empty()) {
        const Character character = read(text);
        codes += character.status == Status::valid ? character.code : U'\uFFFD';
        text.remove_prefix(character.size);
    }
    return codes;
}

void append(std::string& text, char32_t code) {
    static constexpr unsigned kLeads[] = {0x00, 0xC0, 0xE0, 0xF0};
    const int continuations = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
    text += static_cast<char>(kLeads[continuations] | code >> 6 * continuations);
    for (int i = continuations - 1; i >= 0; --i) text += static_cast<char>(0x80 | (code >> 6 * i & 0x3F));
}

}  // namespace vinostream::utf8
