#pragma once

#include <deque>
#include <optional>
#include <string>
#include <vector>

#include "voice/lexicon.hpp"
#include "voice/markdown.hpp"

namespace vinostream {

struct ReadingOptions {
    bool is_english = false;
    bool is_markdown = true;
    Lexicon lexicon;
};

/// Cuts text into phrases as it arrives: the first clause by itself, so that sound starts early, and later whole
/// sentences, which sound better. How the text was cut into pieces makes no difference.
class Phraser {
public:
    explicit Phraser(ReadingOptions options) : options_(std::move(options)) {}

    /// Takes whole characters.
    void write(std::string_view piece) { text_ += piece; }
    /// Ends the word and the phrase where the text ends now.
    void flush() { flushes_.push_back(text_.size()); }
    /// Whether `take` has a phrase to give. It reads no further than it must.
    bool has_phrase();
    /// Its words are as they are to be said.
    Phrase take();

    const std::string& text() const { return text_; }

private:
    std::optional<std::string_view> next_token();
    void add(std::string_view token);
    void add_word(std::string_view token, const std::string& word, const std::string& marks);
    std::string last_words() const;
    void settle_mark(std::string_view next_word);
    void pause(char mark);
    void end_phrase(char pause);

    ReadingOptions options_;
    std::string text_;
    std::deque<std::size_t> flushes_;
    std::size_t position_ = 0, newlines_ = 0;
    bool follows_space_ = false, in_quotes_ = false;
    MarkdownFilter markdown_;
    /// Since the last word.
    Break break_ = Break::none;
    /// A full stop or a dash after the last word that may be no pause, as in "No. 7" and "3 - 5". The next word tells.
    char open_mark_ = 0;
    Phrase open_;
    std::deque<Phrase> ready_;
    /// About the bytes to say in the open phrase, and in all before it.
    std::size_t open_size_ = 0, earlier_size_ = 0;
};

}  // namespace vinostream
