#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "text/reply_parser.hpp"
#include "vinostream/generation_result.hpp"
#include "vinostream/tokenizer.hpp"

namespace vinostream {

/// All that decides which text a reply's tokens stand for.
struct ReplyFormat {
    Tokenizer tokenizer;
    std::vector<std::string> stop_strings;
    bool include_stop_string = false;
    /// A tokenizer may drop the space that starts a text. A continuation keeps it.
    bool continues_text = false;
    /// Null if all of the reply is text.
    std::shared_ptr<const ReplySyntax> syntax = {};
    /// Whether it is held to a JSON schema.
    bool is_json = false;
};

/// The text of a reply, as its tokens arrive. The engine, handles, streamers and results all get their text from this
/// class, which is why they agree. `format` is copied.
class ReplyText {
public:
    explicit ReplyText(ReplyFormat format);

    /// Gives the text that is now certain: whole characters that cannot become part of a stop string or of markup.
    std::string push(Token token);
    /// Gives what was withheld, at the end of the reply. An incomplete character becomes U+FFFD. `is_whole` says that
    /// the reply ended by itself.
    std::string flush(bool is_whole = true);
    /// Whether a stop string has ended the reply. Later tokens add nothing.
    bool stopped() const { return stopped_; }
    /// Adds the reasoning and the calls that have become certain since the last time. The calls have no ids.
    void take_parts(GenerationOutput& output);

private:
    void add(std::string_view bytes);
    std::string release(bool at_end);

    ReplyFormat format_;
    std::optional<ReplyParser> parser_;
    std::string incomplete_;
    std::string withheld_;
    bool at_start_;
    bool stopped_ = false;
};

/// The length of the shortest run of `tokens` whose decoding starts with `text`.
std::size_t tokens_covering(const ReplyFormat& format, std::span<const Token> tokens, std::string_view text);

}  // namespace vinostream
