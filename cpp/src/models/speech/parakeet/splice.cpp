#include "models/speech/parakeet/splice.hpp"

#include <algorithm>

namespace vinostream::parakeet {
namespace {

/// A text without its case and its punctuation, which come and go as more of a sentence is heard.
struct Letters {
    std::string text;
    /// Where each token starts in it, and where the last ends.
    std::vector<std::size_t> starts{0};

    void add(std::string_view bytes) {
        for (const char byte : fold(bytes))
            if (byte == ' ' || continues_word({&byte, 1})) text += byte;
        starts.push_back(text.size());
    }
    std::size_t token_at(std::size_t letter) const {
        return static_cast<std::size_t>(std::ranges::upper_bound(starts, letter) - starts.begin()) - 1;
    }
};

/// Insertions and deletions between the starts of two texts. With substitutions, a word that is now spelled otherwise
/// would swallow the words after it at no cost.
std::vector<std::vector<std::size_t>> edit_distances(const std::string& a, const std::string& b) {
    std::vector distances(a.size() + 1, std::vector<std::size_t>(b.size() + 1));
    for (std::size_t i = 0; i <= a.size(); ++i)
        for (std::size_t j = 0; j <= b.size(); ++j)
            distances[i][j] = i == 0 || j == 0       ? i + j
                              : a[i - 1] == b[j - 1] ? distances[i - 1][j - 1]
                                                     : 1 + std::min(distances[i - 1][j], distances[i][j - 1]);
    return distances;
}

}  // namespace

std::vector<Emission> splice(const Tokenizer& tokenizer, std::span<const Token> prefix, std::size_t prefix_end,
                             std::span<const Emission> heard) {
    constexpr std::size_t kCostOfCuttingAWord = 2, kReach = 6;  // in letters, and in frames of 80 ms
    Letters old, fresh;
    for (const Token token : prefix) old.add(tokenizer.token_bytes(token));
    for (const Emission& emission : heard) fresh.add(tokenizer.token_bytes(emission.token));
    const auto distances = edit_distances(old.text, fresh.text);

    // Of equal cuts the first keeps the punctuation that follows, unless the prefix has its own.
    const bool punctuated = !prefix.empty() && old.starts.end()[-2] == old.text.size();
    const auto cost = [&](std::size_t cut) {
        const bool in_word = cut < heard.size() && continues_word(tokenizer.token_bytes(heard[cut].token));
        return distances.back()[fresh.starts[cut]] + (in_word ? kCostOfCuttingAWord : 0);
    };
    std::size_t cut = 0;
    while (cut < heard.size() && heard[cut].frame + kReach < prefix_end) ++cut;
    for (std::size_t next = cut + 1; next <= heard.size() && heard[next - 1].frame <= prefix_end + kReach; ++next)
        if (cost(next) < cost(cut) || (punctuated && fresh.starts[next] == fresh.starts[cut])) cut = next;

    // Where the alignment puts each of the prefix's letters.
    std::vector<std::size_t> places(old.text.size());
    for (std::size_t i = old.text.size(), j = fresh.starts[cut]; i > 0 && j > 0;) {
        if (old.text[i - 1] == fresh.text[j - 1])
            places[--i] = --j;
        else if (distances[i - 1][j] <= distances[i][j - 1])
            places[--i] = j - 1;
        else
            --j;
    }

    std::vector<Emission> spliced;
    for (std::size_t i = 0; i < prefix.size(); ++i) {
        Emission emission{prefix[i], 0, 0, 1};
        if (fresh.starts[cut] > 0 && old.starts[i + 1] > 0) {
            const Emission& twin = heard[fresh.token_at(places[old.starts[i + 1] - 1])];
            emission = {prefix[i], 0, twin.frame, twin.frames};
        }
        spliced.push_back(emission);
    }
    spliced.insert(spliced.end(), heard.begin() + static_cast<std::ptrdiff_t>(cut), heard.end());
    return spliced;
}

}  // namespace vinostream::parakeet
