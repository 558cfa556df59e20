#include "text/json_scanner.hpp"

#include <charconv>

#include "text/utf8.hpp"
#include "vinostream/errors.hpp"

namespace vinostream {

char JsonScanner::peek() {
    for (; position_ < text_.size(); ++position_) {
        const char c = text_[position_];
        if (c != ' ' && c != '\n' && c != '\r' && c != '\t') return c;
    }
    return '\0';
}

std::string_view JsonScanner::string(std::string& buffer) {
    expect('"');
    const std::size_t start = position_;
    char c = take();
    while (c != '"' && c != '\\') c = take();
    const std::string_view plain = text_.substr(start, position_ - 1 - start);
    if (c == '"') return plain;

    for (buffer = plain; c != '"'; c = take()) {
        if (c == '\\')
            utf8::append(buffer, escaped_character());
        else
            buffer += c;
    }
    return buffer;
}

template <class Number>
Number JsonScanner::read_number() {
    peek();
    Number number = 0;
    const auto [end, error] = std::from_chars(text_.data() + position_, text_.data() + text_.size(), number);
    if (error != std::errc()) fail();
    position_ = end - text_.data();
    return number;
}

std::size_t JsonScanner::whole_number() {
    return read_number<std::size_t>();
}

double JsonScanner::number() {
    return read_number<double>();
}

std::string_view JsonScanner::skip() {
    peek();
    const std::size_t start = position_;
    std::string buffer;
    for (std::size_t depth = 0;;) {
        const char c = peek();
        if (depth == 0 && (c == ',' || c == '}' || c == ']')) return text_.substr(start, position_ - start);
        if (c == '"') {
            string(buffer);
            continue;
        }
        take();
        depth += (c == '{' || c == '[') - (c == '}' || c == ']');
    }
}

void JsonScanner::expect(char symbol) {
    if (!accept(symbol)) fail();
}

void JsonScanner::expect_end() {
    peek();
    if (position_ != text_.size()) fail();
}

bool JsonScanner::accept(char symbol) {
    if (peek() != symbol) return false;
    ++position_;
    return true;
}

char JsonScanner::take() {
    if (position_ == text_.size()) fail();
    return text_[position_++];
}

char32_t JsonScanner::escaped_character() {
    constexpr std::string_view kEscapes = "\"\\/bfnrt", kMeanings = "\"\\/\b\f\n\r\t";
    const char kind = take();
    if (const auto found = kEscapes.find(kind); found != kEscapes.npos) return kMeanings[found];
    if (kind != 'u') fail();

    const char32_t first = hex_digits();
    if (first < 0xD800 || first > 0xDFFF) return first;
    if (first >= 0xDC00 || take() != '\\' || take() != 'u') fail();
    const char32_t second = hex_digits();
    if (second < 0xDC00 || second > 0xDFFF) fail();
    return 0x10000 + ((first - 0xD800) << 10) + (second - 0xDC00);
}

char32_t JsonScanner::hex_digits() {
    const std::string_view digits = text_.substr(position_, 4);
    unsigned code = 0;
    if (std::from_chars(digits.data(), digits.data() + digits.size(), code, 16).ptr - digits.data() != 4) fail();
    position_ += 4;
    return code;
}

void JsonScanner::fail() const {
    throw ModelError(file_, position_ == text_.size() ? "the file is cut short"
                                                      : "not a valid tokenizer at byte " + std::to_string(position_));
}

}  // namespace vinostream
