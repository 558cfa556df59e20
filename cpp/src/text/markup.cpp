#include "text/markup.hpp"

#include <algorithm>
#include <charconv>

namespace vinostream::markup {

std::string of_token(const Tokenizer& tokenizer, Token token) {
    if (tokenizer.is_special(token)) return kTokenStart + std::to_string(token) + kTokenEnd;
    std::string bytes(tokenizer.token_bytes(token));
    // A token may be one of our two bytes. Another that UTF-8 never has decodes alike.
    std::ranges::replace_if(
        bytes, [](char byte) { return byte == kTokenStart || byte == kTokenEnd; }, '\xFD');
    return bytes;
}

std::string of_text(const Tokenizer& tokenizer, std::string_view text) {
    std::string bytes(text);
    for (const std::string_view tag : kTags)
        if (const auto token = tokenizer.find_token(tag); token && tokenizer.is_special(*token))
            for (std::size_t at = 0; (at = bytes.find(tag, at)) != bytes.npos;)
                bytes.replace(at, tag.size(), of_token(tokenizer, *token));
    return bytes;
}

Token take_token(std::string_view& bytes) {
    Token token = 0;
    const char* end = std::from_chars(bytes.data() + 1, bytes.data() + bytes.size(), token).ptr;
    bytes.remove_prefix(end + 1 - bytes.data());
    return token;
}

std::string without_tokens(std::string_view bytes) {
    std::string text;
    for (std::size_t at; (at = bytes.find(kTokenStart)) != bytes.npos; take_token(bytes)) {
        text += bytes.substr(0, at);
        bytes.remove_prefix(at);
    }
    return text.append(bytes);
}

std::size_t partial_match(std::string_view bytes, std::string_view tag) {
    std::size_t length = std::min(bytes.size(), tag.size() - 1);
    while (!bytes.ends_with(tag.substr(0, length))) --length;
    return length;
}

std::string json_string(std::string_view text) {
    constexpr std::string_view kEscaped = "\"\\\n\r\t\b\f", kLetters = "\"\\nrtbf", kDigits = "0123456789abcdef";
    std::string json = "\"";
    for (const char byte : text) {
        if (const std::size_t escape = kEscaped.find(byte); escape != kEscaped.npos)
            json += {'\\', kLetters[escape]};
        else if (static_cast<unsigned char>(byte) < 0x20)
            json += {'\\', 'u', '0', '0', kDigits[byte >> 4], kDigits[byte & 15]};
        else
            json += byte;
    }
    return json + '"';
}

}  // namespace vinostream::markup
