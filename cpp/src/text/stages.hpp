#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "core/json.hpp"
#include "vinostream/tokenizer.hpp"

// The stages around the model, each built from its section of `tokenizer.json`. A step that is not implemented
// is a `ModelError`, because leaving it out would give the model ids that it never saw.
namespace vinostream {

class Normalizer {
public:
    explicit Normalizer(const Json& settings);
    std::string operator()(std::string_view text) const;

private:
    std::vector<std::function<std::string(const std::string&)>> steps_;
};

/// Splits text into the words that the model encodes one by one, spelled as in the vocabulary.
class PreTokenizer {
public:
    using Words = std::vector<std::string>;
    /// Appends the parts of a word. The flag tells whether nothing, not even an added token, comes before it.
    using Step = std::function<void(std::string word, bool starts_text, Words& parts)>;

    explicit PreTokenizer(const Json& settings);
    Words operator()(std::string_view text, bool starts_text) const;

private:
    std::vector<Step> steps_;
};

/// Puts the special tokens around a text or a pair of texts.
class PostProcessor {
public:
    explicit PostProcessor(const Json& settings);
    Encoding operator()(std::span<const Token> first, std::optional<std::span<const Token>> second) const;

private:
    /// A special token, or else one of the texts.
    struct Slot {
        std::optional<Token> token;
        bool is_second = false;
        Token type = 0;
    };
    static std::vector<Slot> read_template(const Json& step, const char* name, const std::vector<Slot>& inner);

    std::vector<Slot> single_ = {Slot{}};
    std::vector<Slot> pair_ = {Slot{}, Slot{.is_second = true, .type = 1}};
};

/// Turns a token's name into its bytes. No token's bytes depend on its neighbours, which streaming relies on.
class TokenDecoder {
public:
    explicit TokenDecoder(const Json& settings);
    std::string operator()(std::string_view name) const;
    bool strips_leading_space() const { return strips_leading_space_; }

private:
    std::vector<std::function<void(std::string&)>> steps_;
    bool strips_leading_space_ = false;
};

}  // namespace vinostream
