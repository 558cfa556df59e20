#pragma once

#include <exception>
#include <memory>
#include <string>
#include <string_view>

namespace vinostream {

class TextInbox;

/// The text of one request to a voice, which may still be arriving. Any thread may use it. Copies share the text, and
/// the last to go closes it.
class TextFeed {
public:
    TextFeed();
    /// A whole text.
    TextFeed(const std::string& text);
    TextFeed(const char* text) : TextFeed(std::string(text)) {}

    /// Never waits, and does nothing once the request has ended. A piece may end within a character. Throws
    /// `std::invalid_argument` for what is not UTF-8, and an `Error` after `close`.
    void write(std::string_view piece);
    /// Has all that was written spoken, though its word or its clause may be unfinished.
    void flush();
    /// Says that no more comes. With an `error`, the request fails when it has spoken the whole clauses.
    void close(std::exception_ptr error = nullptr);
    /// For a writer that should not run far ahead: waits until the request has begun and has little text left. Gives
    /// false if the request has ended, or the feed is closed.
    bool wait_until_wanted() const;

    /// The library's own side of the feed.
    std::shared_ptr<TextInbox> inbox() const;

private:
    struct Owner;
    std::shared_ptr<Owner> owner_;
};

}  // namespace vinostream
