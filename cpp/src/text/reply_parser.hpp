#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "text/call_format.hpp"

namespace vinostream {

struct ReasoningTags {
    std::string open, close;
    /// Follows `open`, and is no part of the reasoning.
    std::string label = {};

    /// As markup.
    static ReasoningTags of(const Tokenizer& tokenizer);
};

/// What a reply may hold besides its answer: reasoning before it, and calls after it. All of it is markup.
struct ReplySyntax {
    Tokenizer tokenizer;
    std::optional<ReasoningTags> reasoning = {};
    /// The prompt has opened it.
    bool starts_in_reasoning = false;
    std::optional<CallFormat> calls = {};
    BareStrings bare_strings = {};
    /// Tags that mean nothing in an answer, and are left out of it.
    std::vector<std::string> stray_tags = {};
};

/// Sorts the bytes of a reply, as its tokens arrive. It withholds only what may become a tag, and the white space
/// before that. A copy is a fork.
class ReplyParser {
public:
    enum class Phase {
        start,      ///< reasoning may yet open
        reasoning,  ///< it is open
        gap,        ///< it has closed, and line breaks before the answer are dropped
        answer,
        calls,
    };

    /// What has become certain, for the owner to take. The two strings may end in part of a character.
    struct Parts {
        std::string answer, reasoning;
        std::vector<ToolCall> calls;
        std::size_t reasoning_tokens = 0;
    };

    explicit ReplyParser(std::shared_ptr<const ReplySyntax> syntax);

    void push(Token token);
    /// Releases what was withheld. The start of a tag is text if the reply ended by itself, and is dropped if not.
    void flush(bool is_whole);

    Phase phase() const { return phase_; }
    bool is_at_start_of_answer() const { return phase_ != Phase::reasoning && !has_answered_; }
    /// Whether `push` would drop this token as a part of the gap.
    bool skips(Token token) const;
    /// Once calls have opened, all of them that is not yet read.
    const std::string& unread() const { return pending_; }
    /// For each tag that would end the phase and that has begun, the rest of it.
    std::vector<std::string_view> unfinished_tags() const;

    Parts parts;

private:
    void read_start();
    void read_reasoning();
    void read_answer();
    void read_calls();
    std::vector<std::string_view> awaited_tags() const;
    /// Where the end of `pending_` starts that may become a tag. Its size if there is none.
    std::size_t start_of_partial_tag() const;
    /// Moves the first `size` pending bytes to a part, but for the white space at their end if that is to wait.
    void release(std::size_t size, bool withhold_space);

    std::shared_ptr<const ReplySyntax> syntax_;
    Phase phase_;
    std::string pending_;
    std::size_t gap_tokens_ = 0;
    bool expects_label_ = false, has_reasoned_ = false, has_answered_ = false, has_called_ = false;
};

}  // namespace vinostream
