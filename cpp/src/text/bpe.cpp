#include "text/bpe.hpp"

#include <algorithm>
#include <bit>
#include <cstdio>
#include <queue>

#include "text/utf8.hpp"

namespace vinostream {
namespace {

constexpr std::int32_t kNone = -1;

}  // namespace

Bpe::Bpe(const Json& settings, const Vocabulary& vocabulary, std::vector<Merge> merges)
    : vocabulary_(vocabulary),
      merges_(std::move(merges)),
      ranks_(std::bit_ceil(2 * merges_.size() + 1), kNone),
      fuses_unknown_(settings["fuse_unk"].value_or(false)),
      prefers_whole_words_(settings["ignore_merges"].value_or(false)) {
    if (settings["dropout"].value_or(0.0) != 0) settings["dropout"].fail("is not supported");
    for (const char* affix : {"continuing_subword_prefix", "end_of_word_suffix"})
        if (!settings[affix].value_or<std::string>("").empty()) settings[affix].fail("is not supported");

    for (std::size_t rank = 0; rank < merges_.size(); ++rank)
        ranks_[locate(merges_[rank].left, merges_[rank].right)] = static_cast<std::int32_t>(rank);
    if (settings["unk_token"].present()) unknown_ = vocabulary.find(settings["unk_token"].as<std::string>());
    if (!settings["byte_fallback"].value_or(false)) return;
    for (unsigned byte = 0; byte < byte_tokens_.size(); ++byte) {
        char name[8];
        std::snprintf(name, sizeof name, "<0x%02X>", byte);
        byte_tokens_[byte] = vocabulary.find(name);
    }
}

void Bpe::encode(std::string_view word, std::vector<Token>& tokens) const {
    if (prefers_whole_words_)
        if (const auto token = vocabulary_.find(word)) return tokens.push_back(*token);
    const std::size_t first = tokens.size();
    append_characters(word, tokens);
    if (tokens.size() > first + 1) merge(tokens, first);
}

void Bpe::append_characters(std::string_view word, std::vector<Token>& tokens) const {
    bool after_unknown = false;
    while (!word.empty()) {
        const std::string_view character = word.substr(0, utf8::read(word).size);
        word.remove_prefix(character.size());
        const auto token = vocabulary_.find(character);
        if (token) tokens.push_back(*token);
        const bool known = token || append_bytes(character, tokens);
        if (!known && unknown_ && !(fuses_unknown_ && after_unknown)) tokens.push_back(*unknown_);
        after_unknown = !known;
    }
}

bool Bpe::append_bytes(std::string_view character, std::vector<Token>& tokens) const {
    if (!std::ranges::all_of(character, [&](unsigned char byte) { return byte_tokens_[byte].has_value(); }))
        return false;
    for (const unsigned char byte : character) tokens.push_back(*byte_tokens_[byte]);
    return true;
}

// A linked list and a heap keep this at n log n: a SentencePiece-style tokenizer passes the whole text as one word.
void Bpe::merge(std::vector<Token>& tokens, std::size_t first) const {
    struct Links {
        std::int32_t previous, next;
    };
    using Candidate = std::pair<std::int32_t, std::int32_t>;  // a rank, and where the pair starts

    Token* const symbols = tokens.data() + first;
    const auto count = static_cast<std::int32_t>(tokens.size() - first);
    std::vector<Links> links(count);
    for (std::int32_t i = 0; i < count; ++i) links[i] = {i - 1, i + 1 < count ? i + 1 : kNone};

    const auto rank_at = [&](std::int32_t i) {
        return i == kNone || links[i].next == kNone ? kNone : ranks_[locate(symbols[i], symbols[links[i].next])];
    };
    std::priority_queue<Candidate, std::vector<Candidate>, std::greater<>> candidates;
    const auto propose = [&](std::int32_t i) {
        if (const std::int32_t rank = rank_at(i); rank != kNone) candidates.emplace(rank, i);
    };
    for (std::int32_t i = 0; i < count; ++i) propose(i);

    while (!candidates.empty()) {
        const auto [rank, left] = candidates.top();
        candidates.pop();
        if (rank_at(left) != rank) continue;  // one of the two has been merged since

        const std::int32_t right = links[left].next;
        symbols[left] = merges_[rank].result;
        symbols[right] = kNone;
        links[left].next = links[right].next;
        if (links[left].next != kNone) links[links[left].next].previous = left;
        propose(links[left].previous);
        propose(left);
    }
    tokens.resize(first + (std::remove(symbols, symbols + count, kNone) - symbols));
}

std::size_t Bpe::locate(Token left, Token right) const {
    const std::uint64_t key = static_cast<std::uint64_t>(left) << 32 | static_cast<std::uint64_t>(right);
    const std::size_t mask = ranks_.size() - 1;
    for (std::size_t i = (key * 0x9E3779B97F4A7C15 >> 36) & mask;; i = (i + 1) & mask) {
        const std::int32_t rank = ranks_[i];
        if (rank == kNone || (merges_[rank].left == left && merges_[rank].right == right)) return i;
    }
}

}  // namespace vinostream
