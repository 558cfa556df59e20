#include "voice/rewriting.hpp"

#include <algorithm>

namespace vinostream {

PhraseText::PhraseText(const Phrase& phrase) {
    for (std::size_t i = 0; i < phrase.size(); ++i) {
        text_ += phrase[i].spoken;
        if (phrase[i].pause) text_ += phrase[i].pause;
        if (i + 1 < phrase.size()) text_ += ' ';
        words_.resize(text_.size(), i);
    }
}

void PhraseText::keep(std::string_view part) {
    for (std::size_t i = 0; i < part.size(); ++i) say(part.substr(i, 1), part.substr(i));
}

void PhraseText::say(std::string_view words, std::string_view in_place_of) {
    // Words never go back, so where a rule swaps two, the later one speaks for both.
    const std::size_t last = next_words_.empty() ? 0 : next_words_.back();
    next_ += words;
    next_words_.resize(next_.size(),
                       in_place_of.empty() ? last : std::max(last, words_[in_place_of.data() - text_.data()]));
}

void PhraseText::commit() {
    text_.clear();
    words_.clear();
    for (std::size_t i = 0; i < next_.size(); ++i) {
        // Rules may be generous with spaces, but one that parts two written words must stay the first's.
        if (next_[i] == ' ' && (text_.empty() || text_.back() == ' ')) continue;
        text_ += next_[i];
        words_.push_back(next_words_[i]);
    }
    next_.clear();
    next_words_.clear();
}

void PhraseText::copy_to(Phrase& phrase) const {
    for (WrittenWord& word : phrase) word.spoken.clear();
    for (std::size_t i = 0; i < text_.size(); ++i) phrase[words_[i]].spoken += text_[i];
    for (WrittenWord& word : phrase) {
        word.spoken.erase(word.spoken.find_last_not_of(std::string{' ', word.pause}) + 1);
        word.spoken.erase(0, word.spoken.find_first_not_of(' '));
    }
    // Where one word came to speak for several, as in "$5 million", it hands each of them a word, and so a time.
    for (std::size_t i = 1; i < phrase.size(); ++i) {
        std::string &first = phrase[i - 1].spoken, &second = phrase[i].spoken;
        if (phrase[i - 1].pause) continue;
        if (const std::size_t last = first.rfind(' '); second.empty() && last != first.npos) {
            second = first.substr(last + 1);
            first.erase(last);
        } else if (const std::size_t space = second.find(' '); first.empty() && space != second.npos) {
            first = second.substr(0, space);
            second.erase(0, space + 1);
        }
    }
}

void Rewriter::add(std::string_view pattern, std::string_view reading) {
    static const Regex piece(R"(\$(\d)|\{(\w+) ([\d ]+)\}|[^${]+)");
    Rule& rule = rules_.emplace_back(Rule{Regex(pattern)});
    for (const auto& parts : piece.find_groups(reading)) {
        Piece& added = rule.reading.emplace_back();
        for (const char digit : parts[1].empty() ? parts[3] : parts[1])
            if (digit != ' ') added.groups.push_back(digit - '0');
        if (!parts[2].empty()) added.reader = readers_.at(std::string(parts[2]));
        if (added.groups.empty()) added.words = parts[0];
    }
}

void Rewriter::apply(PhraseText& text) const {
    for (const Rule& rule : rules_) {
        const auto matches = rule.pattern.find_groups(text.text());
        if (matches.empty()) continue;
        const char* rest = text.text().data();
        for (const std::vector<std::string_view>& match : matches) {
            text.keep({rest, match[0].data()});
            rest = match[0].data() + match[0].size();
            for (const Piece& piece : rule.reading) {
                std::vector<std::string_view> groups;
                for (const std::size_t group : piece.groups) groups.push_back(match.at(group));
                if (groups.empty())
                    text.say(piece.words, match[0]);
                else if (!piece.reader)
                    text.keep(groups[0]);
                else if (groups[0].data())
                    text.say(piece.reader(groups), groups[0]);
            }
        }
        text.keep({rest, text.text().data() + text.text().size()});
        text.commit();
    }
}

}  // namespace vinostream
