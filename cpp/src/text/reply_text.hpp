#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "vinostream/tokenizer.hpp"

namespace vinostream {

/// All that decides which text a reply's tokens stand for.
struct ReplyFormat {
    Tokenizer tokenizer;
    std::vector<std::string> stop_strings;
    bool include_stop_string = false;
    /// A tokenizer may drop the space that starts a text. A continuation keeps it.
    bool continues_text = false;
};

/// The text of a reply, as its tokens arrive. The engine, handles, streamers and results all get their text from this
/// class, which is why they agree. `format` is copied.
class ReplyText {
public:
    explicit ReplyText(ReplyFormat format);

    /// Gives the text that is now certain: whole characters that cannot become part of a stop string.
    std::string push(Token token);
    /// Gives what was withheld, at the end of the reply. An incomplete character becomes U+FFFD.
    std::string flush();
    /// Whether a stop string has ended the reply. Later tokens add nothing.
    bool stopped() const { return stopped_; }

private:
    std::string release(bool at_end);

    ReplyFormat format_;
    std::string incomplete_;
    std::string withheld_;
    bool at_start_;
    bool stopped_ = false;
};

std::string text_of(const ReplyFormat& format, std::span<const Token> tokens);

/// The length of the shortest run of `tokens` whose decoding starts with `text`.
std::size_t tokens_covering(const ReplyFormat& format, std::span<const Token> tokens, std::string_view text);

}  // namespace vinostream
