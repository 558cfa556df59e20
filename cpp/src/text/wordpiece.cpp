#include "text/wordpiece.hpp"

#include <algorithm>

#include "text/utf8.hpp"

namespace vinostream {

WordPiece::WordPiece(const Json& settings, const Vocabulary& vocabulary)
    : vocabulary_(vocabulary),
      continuation_(settings["continuing_subword_prefix"].value_or<std::string>("##")),
      longest_word_(settings["max_input_chars_per_word"].value_or<std::size_t>(100)),
      unknown_(vocabulary.find(settings["unk_token"].as<std::string>()).value_or(-1)) {
    if (unknown_ < 0) settings["unk_token"].fail("is not in the vocabulary");
}

void WordPiece::encode(std::string_view word, std::vector<Token>& tokens) const {
    const std::size_t before = tokens.size();
    const std::size_t characters = word.size() - std::ranges::count_if(word, utf8::is_continuation);
    if (characters <= longest_word_ && encode_pieces(word, tokens)) return;
    tokens.resize(before);
    tokens.push_back(unknown_);
}

bool WordPiece::encode_pieces(std::string_view word, std::vector<Token>& tokens) const {
    for (std::string_view prefix; !word.empty(); prefix = continuation_) {
        std::string piece = std::string(prefix).append(word);
        std::optional<Token> token;
        while (piece.size() > prefix.size() && !(token = vocabulary_.find(piece))) piece.pop_back();
        if (!token) return false;
        tokens.push_back(*token);
        word.remove_prefix(piece.size() - prefix.size());
    }
    return true;
}

}  // namespace vinostream
