#pragma once

#include <functional>
#include <map>
#include <span>

#include "text/regex.hpp"
#include "voice/phrase.hpp"

namespace vinostream {

/// A phrase as one line, with its pauses. Through every change, each byte knows which written word it speaks for.
class PhraseText {
public:
    explicit PhraseText(const Phrase& phrase);

    const std::string& text() const { return text_; }

    /// A new text is built from left to right, out of views of the present one and new words that stand for such views.
    void keep(std::string_view part);
    void say(std::string_view words, std::string_view in_place_of = {});
    /// Makes that the text.
    void commit();

    void copy_to(Phrase& phrase) const;

private:
    std::string text_, next_;
    std::vector<std::size_t> words_, next_words_;
};

/// Rules that each rewrite what the earlier ones have left.
class Rewriter {
public:
    using Groups = std::span<const std::string_view>;
    using Readers = std::map<std::string, std::function<std::string(Groups)>, std::less<>>;

    explicit Rewriter(Readers readers) : readers_(std::move(readers)) {}

    /// In `reading`, "$1" is a group as it stands, and "{name 1 2}" is what that reader makes of those groups. It gives
    /// nothing if the first of them took no part.
    void add(std::string_view pattern, std::string_view reading);
    void apply(PhraseText& text) const;

private:
    struct Piece {
        std::string words;
        std::function<std::string(Groups)> reader;
        std::vector<std::size_t> groups;
    };
    struct Rule {
        Regex pattern;
        std::vector<Piece> reading;
    };

    Readers readers_;
    std::vector<Rule> rules_;
};

}  // namespace vinostream
