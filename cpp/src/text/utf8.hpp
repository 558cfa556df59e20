#pragma once

#include <cstddef>
#include <string>
#include <string_view>

// A reply arrives a few bytes at a time, and its text must equal Python's decoding. That takes the length of an
// ill-formed sequence: F0 9F 99 61 is one U+FFFD and "a". iconv gives only the position, and mbrtoc32 needs a locale.
namespace vinostream::utf8 {

inline constexpr std::string_view kReplacement = "\xEF\xBF\xBD";

enum class Status { valid, invalid, incomplete };

struct Character {
    char32_t code;
    /// The bytes taken: one or more. Where they form no character, as many as could have begun one.
    std::size_t size;
    Status status;
};

/// The first character of `text`, which is not empty.
Character read(std::string_view text);
bool is_valid(std::string_view text);
/// Replaces what forms no character by U+FFFD, as Unicode recommends and Python does.
std::string repair(std::string_view text);
/// The characters of `text`, with U+FFFD for what forms none.
std::u32string decode(std::string_view text);
void append(std::string& text, char32_t code);

inline bool is_continuation(char byte) {
    return (byte & 0xC0) == 0x80;
}

}  // namespace vinostream::utf8
