#pragma once

#include <deque>
#include <optional>
#include <string>
#include <vector>

#include "voice/markdown.hpp"

namespace vinostream {

struct WrittenWord {
    /// Its bytes in the input, with the marks that touch it.
    std::size_t begin, end;
    /// What the phonemizer gets.
    std::string spoken;
    /// One of ",;:.!?" if a clause ends with it, and otherwise 0.
    char pause = 0;
};

/// The words that a voice takes at once.
using Phrase = std::vector<WrittenWord>;

/// Cuts text into phrases as it arrives: the first clause by itself, so that sound starts early, and later whole
/// sentences, which sound better. How the text was cut into pieces makes no difference.
class Phraser {
public:
    explicit Phraser(bool is_english) : is_english_(is_english) {}

    /// Takes whole characters.
    void write(std::string_view piece) { text_ += piece; }
    /// Ends the word and the phrase where the text ends now.
    void flush() { flushes_.push_back(text_.size()); }
    /// Whether `take` has a phrase to give. It reads no further than it must.
    bool has_phrase();
    Phrase take();

    const std::string& text() const { return text_; }

private:
    std::optional<std::string_view> next_token();
    void add(std::string_view token);
    void end_phrase(char pause);

    bool is_english_;
    std::string text_;
    std::deque<std::size_t> flushes_;
    std::size_t position_ = 0, newlines_ = 0;
    MarkdownFilter markdown_;
    Phrase open_;
    std::deque<Phrase> ready_;
    /// The bytes to say in the open phrase, and in all before it.
    std::size_t open_size_ = 0, earlier_size_ = 0;
};

}  // namespace vinostream
