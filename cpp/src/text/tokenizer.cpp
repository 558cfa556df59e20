#include "vinostream/tokenizer.hpp"

#include <mutex>
#include <stdexcept>
#include <utility>
#include <variant>

#include "text/added_tokens.hpp"
#include "text/bpe.hpp"
#include "text/chat_template.hpp"
#include "text/escaping.hpp"
#include "text/sentencepiece.hpp"
#include "text/stages.hpp"
#include "text/tokenizer_file.hpp"
#include "text/unigram.hpp"
#include "text/utf8.hpp"
#include "text/wordpiece.hpp"

namespace vinostream {
namespace {

/// `tokenizer_config.json` wins over the older `special_tokens_map.json`.
std::map<std::string, std::string> read_named_tokens(const Json& config, const std::filesystem::path& folder) {
    std::map<std::string, std::string> tokens;
    for (const Json& source : {config, Json::load_if_present(folder / "special_tokens_map.json")}) {
        for (const auto& [role, value] : source.fields()) {
            if (!role.ends_with("_token")) continue;
            const Json content = value.is_object() ? value["content"] : value;
            if (content.is_string()) tokens.emplace(role, content.as<std::string>());
        }
    }
    return tokens;
}

using WordModel = std::variant<Bpe, Unigram, WordPiece>;

WordModel make_word_model(TokenizerFile& file, const Vocabulary& vocabulary) {
    if (model_kind(file) == "WordPiece") return WordPiece(file.settings["model"], vocabulary);
    if (file.scores.empty()) return Bpe(file.settings["model"], vocabulary, std::move(file.merges));
    return Unigram(file.settings["model"], vocabulary, std::move(file.scores));
}

}  // namespace

struct Tokenizer::Tables {
    Tables(const std::filesystem::path& folder, TokenizerFile file, const Json& config)
        : vocabulary(std::move(file.vocabulary)),
          normalize(file.settings["normalizer"]),
          pre_tokenize(!file.scores.empty() && is_t5_tokenizer(config) ? t5_pre_tokenizer()
                                                                       : file.settings["pre_tokenizer"]),
          model(make_word_model(file, vocabulary)),
          post_process(file.settings["post_processor"]),
          named_tokens(read_named_tokens(config, folder)),
          chat_template(read_chat_template(folder, config)) {
        add_tokens(read_added_tokens(file.settings, config, folder));
        const TokenDecoder decode(file.settings["decoder"]);
        strips_leading_space = decode.strips_leading_space();
        for (Token token = 0; std::cmp_less(token, vocabulary.size()); ++token)
            if (const std::string_view name = vocabulary.name(token); !name.empty()) bytes.set(token, decode(name));
    }

    void add_tokens(std::vector<AddedToken> tokens) {
        for (const AddedToken& token : tokens) vocabulary.add(token.id, token.content);
        special.resize(vocabulary.size());
        escaping = Escaping(tokens);
        std::vector<AddedToken> raw, normalized;
        for (AddedToken& token : tokens) {
            special[token.id] = token.special;
            if (token.normalized) token.content = normalize(token.content);
            (token.normalized ? normalized : raw).push_back(std::move(token));
        }
        raw_tokens = AddedTokenMatcher(std::move(raw));
        normalized_tokens = AddedTokenMatcher(std::move(normalized));
    }

    void encode(std::string_view text, bool is_escaped, std::vector<Token>& tokens) const {
        for (const auto& piece : raw_tokens.split(text)) {
            if (piece.token)
                tokens.push_back(*piece.token);
            else
                encode_normalized(normalize(piece.text), piece.text.data() == text.data(), is_escaped, tokens);
        }
    }

    void encode_normalized(std::string_view text, bool starts_text, bool is_escaped, std::vector<Token>& tokens) const {
        for (const auto& piece : normalized_tokens.split(text)) {
            if (piece.token)
                tokens.push_back(*piece.token);
            else
                for (const std::string& word : pre_tokenize(is_escaped ? escaping.unescape(piece.text) : piece.text,
                                                            starts_text && piece.text.data() == text.data()))
                    std::visit([&](const auto& each) { each.encode(word, tokens); }, model);
        }
    }

    Vocabulary vocabulary;
    AddedTokenMatcher raw_tokens;
    Normalizer normalize;
    AddedTokenMatcher normalized_tokens;
    Escaping escaping;
    PreTokenizer pre_tokenize;
    WordModel model;
    PostProcessor post_process;

    TokenStrings bytes;
    std::vector<bool> special;
    bool strips_leading_space = false;
    std::map<std::string, std::string> named_tokens;
    std::string chat_template;
};

struct Tokenizer::Extensions {
    std::mutex mutex;
    /// By the id of their first token. Each follows the one before.
    std::map<Token, std::shared_ptr<const Tables>> tables;

    Token end() const {
        return tables.rbegin()->first + static_cast<Token>(tables.rbegin()->second->vocabulary.size());
    }
};

Tokenizer::Tokenizer(const std::filesystem::path& folder) {
    TokenizerFile file = read_tokenizer_file(folder);
    tables_ =
        std::make_shared<Tables>(folder, std::move(file), Json::load_if_present(folder / "tokenizer_config.json"));
}

std::vector<Token> Tokenizer::encode(std::string_view text, bool add_special_tokens) const {
    if (!utf8::is_valid(text)) throw std::invalid_argument("the text is not valid UTF-8");
    std::vector<Token> tokens;
    tables_->encode(text, false, tokens);
    return add_special_tokens ? post_process(tokens).tokens : tokens;
}

Encoding Tokenizer::post_process(std::span<const Token> first, std::optional<std::span<const Token>> second) const {
    return tables_->post_process(first, second);
}

std::string Tokenizer::escape(std::string_view text, bool tags_too) const {
    return tables_->escaping.escape(text, tags_too);
}

std::vector<Token> Tokenizer::encode_escaped(std::string_view text) const {
    if (!utf8::is_valid(text)) throw std::invalid_argument("the text is not valid UTF-8");
    std::vector<Token> tokens;
    tables_->encode(text, true, tokens);
    return tokens;
}

std::string Tokenizer::decode(std::span<const Token> tokens, bool skip_special_tokens) const {
    std::string bytes;
    for (const Token token : tokens)
        if (!skip_special_tokens || !is_special(token)) bytes += token_bytes(token);
    const bool drops_space = strips_leading_space() && bytes.starts_with(' ');
    return utf8::repair(std::string_view(bytes).substr(drops_space ? 1 : 0));
}

bool Tokenizer::has_chat_template() const {
    return !tables_->chat_template.empty();
}

const std::string& Tokenizer::get_chat_template() const {
    return tables_->chat_template;
}

std::string Tokenizer::apply_chat_template(const std::vector<Message>& messages, bool add_generation_prompt) const {
    if (!has_chat_template()) throw std::invalid_argument("the model has no chat template");
    if (auto text = format_chat(tables_->chat_template, messages, add_generation_prompt)) return *std::move(text);
    throw std::invalid_argument(
        "the model's chat template is not one that C++ knows: give the pipeline a chat formatter, or format the prompt "
        "yourself and set apply_chat_template to false");
}

std::pair<const Tokenizer::Tables*, Token> Tokenizer::locate(Token token) const {
    if (!extensions_ || token < 0) return {tables_.get(), token};
    const std::lock_guard lock(extensions_->mutex);
    const auto& [first, tables] = *std::prev(extensions_->tables.upper_bound(token));
    return {tables.get(), token - first};
}

std::string_view Tokenizer::token_bytes(Token token) const {
    const auto [tables, id] = locate(token);
    return tables->bytes[id];
}

bool Tokenizer::is_special(Token token) const {
    const auto [tables, id] = locate(token);
    return id >= 0 && std::cmp_less(id, tables->special.size()) && tables->special[id];
}

bool Tokenizer::strips_leading_space() const {
    return tables_->strips_leading_space && !keeps_leading_space_;
}

Tokenizer Tokenizer::keeping_leading_space() const {
    Tokenizer copy = *this;
    copy.keeps_leading_space_ = true;
    return copy;
}

Tokenizer Tokenizer::extensible() const {
    Tokenizer copy = *this;
    copy.extensions_ = std::make_shared<Extensions>();
    copy.extensions_->tables[0] = tables_;
    return copy;
}

Token Tokenizer::extend(const Tokenizer& other) {
    if (!extensions_) *this = extensible();
    const std::lock_guard lock(extensions_->mutex);
    for (const auto& [first, tables] : extensions_->tables)
        if (tables->vocabulary.size() == other.tables_->vocabulary.size()) return first;
    return extensions_->tables.emplace(extensions_->end(), other.tables_).first->first;
}

std::optional<Token> Tokenizer::find_token(std::string_view name) const {
    return tables_->vocabulary.find(name);
}

const std::map<std::string, std::string>& Tokenizer::get_named_tokens() const {
    return tables_->named_tokens;
}

std::optional<Token> Tokenizer::get_eos_token_id() const {
    const auto name = tables_->named_tokens.find("eos_token");
    return name == tables_->named_tokens.end() ? std::nullopt : find_token(name->second);
}

std::size_t Tokenizer::get_vocab_size() const {
    if (!extensions_) return tables_->vocabulary.size();
    const std::lock_guard lock(extensions_->mutex);
    return static_cast<std::size_t>(extensions_->end());
}

}  // namespace vinostream
