#pragma once

#include <cstddef>
#include <filesystem>
#include <string>
#include <string_view>

namespace vinostream {

/// Walks through a tokenizer's JSON, which has up to a million strings, without building it. That is part of every
/// load: SmolLM2's 2 MB take 3.6 ms here, and 14.6 ms in nlohmann's parser even if that keeps nothing (a 2.6 GHz Xeon).
class JsonScanner {
public:
    JsonScanner(std::string_view text, std::filesystem::path file) : text_(text), file_(std::move(file)) {}

    /// The next character that is not white space.
    char peek();
    /// The result lasts until `buffer` changes. That is used only if the string has escapes.
    std::string_view string(std::string& buffer);
    std::size_t whole_number();
    double number();
    /// Passes over any value, without checking its inside, and returns its text.
    std::string_view skip();
    void expect(char symbol);
    void expect_end();

    /// Calls `visit(key)`, which must consume the value.
    template <class Visit>
    void for_each_field(Visit visit) {
        std::string buffer;
        for_each('{', '}', [&] {
            const std::string_view key = string(buffer);
            expect(':');
            visit(key);
        });
    }
    template <class Visit>
    void for_each_element(Visit visit) {
        for_each('[', ']', visit);
    }

private:
    template <class Visit>
    void for_each(char open, char close, Visit visit) {
        expect(open);
        if (accept(close)) return;
        do visit();
        while (accept(','));
        expect(close);
    }
    template <class Number>
    Number read_number();
    bool accept(char symbol);
    char take();
    char32_t escaped_character();
    char32_t hex_digits();
    [[noreturn]] void fail() const;

    std::string_view text_;
    std::filesystem::path file_;
    std::size_t position_ = 0;
};

}  // namespace vinostream
