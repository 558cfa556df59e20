#include "models/image/t5_prompt.hpp"

#include <algorithm>
#include <stdexcept>

#include "text/lowercase.hpp"
#include "text/regex.hpp"
#include "text/utf8.hpp"

namespace vinostream {

TokenizedPrompt tokenize_caption(const Tokenizer& tokenizer, const std::string& prompt, std::size_t max_tokens) {
    constexpr std::size_t kMaxBytes = 1 << 20, kQuotedTokens = 8;
    if (prompt.size() > kMaxBytes) throw std::invalid_argument("a prompt may have at most 1 MB");
    if (!utf8::is_valid(prompt)) throw std::invalid_argument("a prompt must be valid UTF-8");
    static const Regex trimmed(R"((?s)\S(.*\S)?)");
    const std::vector<std::string_view> text = trimmed.find_all(prompt);
    TokenizedPrompt result{tokenizer.encode(text.empty() ? "" : to_lowercase(text[0]))};
    std::vector<Token>& tokens = result.tokens;
    if (tokens.empty()) throw std::invalid_argument("the prompt has no tokens, and the tokenizer adds no end token");

    if (tokens.size() > max_tokens) {
        const auto lost =
            std::span(tokens).subspan(max_tokens - 1, std::min(kQuotedTokens, tokens.size() - max_tokens));
        result.losses.push_back("has " + std::to_string(tokens.size()) + " tokens and is cut to " +
                                std::to_string(max_tokens) + ": the model sees nothing from \"" +
                                tokenizer.decode(lost) + "\" on");
        tokens[max_tokens - 1] = tokens.back();
        tokens.resize(max_tokens);
    }
    if (const auto unknown = tokenizer.find_token("<unk>"); unknown && std::ranges::count(tokens, *unknown))
        result.losses.emplace_back(
            "has characters that the model cannot read, such as those of most scripts but Latin");
    return result;
}

}  // namespace vinostream
