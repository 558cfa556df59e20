#pragma once

#include <filesystem>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "vinostream/generation_config.hpp"
#include "vinostream/image.hpp"

namespace vinostream {

struct Message {
    std::string role;
    std::string content;
    /// One for each `kPictureMark` in the content. `VLMPipeline::message` fills them in.
    Pictures pictures = {};
    /// Whatever else the caller's own template needs.
    TemplateData template_data = {};
    /// Takes the place of the content in a lone message: a whole prompt, which has the tokens of its pictures already.
    std::vector<Token> tokens = {};

    /// Of the assistant.
    std::vector<ToolCall> tool_calls = {};
    std::string reasoning = {};
    /// Of the role "tool": the call that it answers, and that call's tool.
    std::string tool_call_id = {};
    std::string name = {};

    bool operator==(const Message&) const = default;
};

/// An encoder's input.
struct Encoding {
    std::vector<Token> tokens;
    /// Of each token, as BERT is told which text of a pair it belongs to.
    std::vector<Token> types;
};

/// The tokenizer of a model's `tokenizer.json`. Copies share their tables, and any thread may use one.
class Tokenizer {
public:
    explicit Tokenizer(const std::filesystem::path& folder);

    /// Throws `std::invalid_argument` if `text` is not UTF-8.
    std::vector<Token> encode(std::string_view text, bool add_special_tokens = true) const;
    /// The tokens of a text, or of a pair, with the special tokens that the model expects around them.
    Encoding post_process(std::span<const Token> first, std::optional<std::span<const Token>> second = {}) const;
    /// Marks the places where `text` spells a special token, or with `tags_too` a tag such as "<tool_call>".
    std::string escape(std::string_view text, bool tags_too = true) const;
    /// For a prompt that has escaped text in it, which stays text. It adds no special tokens.
    std::vector<Token> encode_escaped(std::string_view text) const;
    /// Always valid UTF-8: bytes that form no character become U+FFFD.
    std::string decode(std::span<const Token> tokens, bool skip_special_tokens = true) const;

    bool has_chat_template() const;
    /// Its Jinja source, or nothing.
    const std::string& get_chat_template() const;
    /// Formats a chat, if the model's template is one that C++ knows. Python renders any template, with Jinja.
    std::string apply_chat_template(const std::vector<Message>& messages, bool add_generation_prompt = true) const;

    /// The bytes that a token stands for, which may be part of a character. Empty for an id with no entry.
    std::string_view token_bytes(Token token) const;
    bool is_special(Token token) const;
    /// Whether `decode` drops one space from the start of a text, as SentencePiece-style tokenizers do.
    bool strips_leading_space() const;
    /// A copy that drops none, for texts that are joined from their parts.
    Tokenizer keeping_leading_space() const;
    /// A copy that can be extended, for text that several models write. It and its copies share their extensions.
    Tokenizer extensible() const;
    /// Lets it decode the tokens of `other` too, and gives the id that it has for their first. A vocabulary of the size
    /// of one that it has is taken to be that one.
    Token extend(const Tokenizer& other);
    /// The id of a token as `tokenizer.json` spells it, such as "<|en|>".
    std::optional<Token> find_token(std::string_view name) const;
    /// Tokens by their role, such as "bos_token" to "<s>".
    const std::map<std::string, std::string>& get_named_tokens() const;
    std::optional<Token> get_eos_token_id() const;
    std::size_t get_vocab_size() const;

private:
    struct Tables;
    struct Extensions;
    /// The tables that hold a token, and its id there.
    std::pair<const Tables*, Token> locate(Token token) const;

    std::shared_ptr<const Tables> tables_;
    std::shared_ptr<Extensions> extensions_;
    bool keeps_leading_space_ = false;
};

}  // namespace vinostream
