#include "speech/edit_distance.hpp"

#include <algorithm>
#include <array>
#include <cstdint>
#include <map>

namespace vinostream {
namespace {

using Symbols = std::span<const Symbol>;

constexpr std::size_t kMostCells = 1 << 22;
/// Cuts lie so many symbols apart, or more.
constexpr std::size_t kShortestPiece = 256;
/// Of a trigram that recurs, only so many places count: the nearest to where it is expected.
constexpr std::ptrdiff_t kMostSeeds = 16;
/// A match gains more than the gaps on both its sides cost to open.
constexpr int kGapCost = 5, kOpeningCost = 2, kNever = 1 << 29;

/// Gotoh's algorithm. `origin` is where the two begin in the whole sequences.
void match_exactly(Symbols first, Symbols second, Match origin, std::vector<Match>& matches) {
    enum Step : std::uint8_t { kBoth, kSkipFirst, kSkipSecond, kFirstGoesOn = 4, kSecondGoesOn = 8 };
    const auto opening = [](const Symbol& symbol) { return kOpeningCost + (symbol.opens ? 0 : 1); };
    const std::size_t width = second.size() + 1;
    std::vector<std::uint8_t> steps((first.size() + 1) * width);
    std::vector<int> best(width, kNever), skipping_first(width, kNever);
    for (std::size_t i = 0; i <= first.size(); ++i) {
        int diagonal = kNever, skipping_second = kNever;
        for (std::size_t j = 0; j < width; ++j) {
            int both = i + j == 0 ? 0 : kNever, step = 0;
            if (i > 0 && j > 0) both = diagonal + (first[i - 1].id == second[j - 1].id ? 0 : 2 * kGapCost);
            if (i > 0) {
                step |= skipping_first[j] < best[j] + opening(first[i - 1]) ? kFirstGoesOn : 0;
                skipping_first[j] = std::min(skipping_first[j], best[j] + opening(first[i - 1])) + kGapCost;
            }
            if (j > 0) {
                step |= skipping_second < best[j - 1] + opening(second[j - 1]) ? kSecondGoesOn : 0;
                skipping_second = std::min(skipping_second, best[j - 1] + opening(second[j - 1])) + kGapCost;
            }
            diagonal = best[j];
            best[j] = std::min({both, skipping_first[j], skipping_second});
            step |= best[j] == both ? kBoth : best[j] == skipping_first[j] ? kSkipFirst : kSkipSecond;
            steps[i * width + j] = static_cast<std::uint8_t>(step);
        }
    }

    const auto known = static_cast<std::ptrdiff_t>(matches.size());
    int gap = kBoth;
    for (std::size_t i = first.size(), j = second.size(); i > 0 && j > 0;) {
        const int here = steps[i * width + j], step = gap != kBoth ? gap : here & (kSkipFirst | kSkipSecond);
        gap = (here & (step == kSkipFirst ? kFirstGoesOn : kSecondGoesOn)) != 0 ? step : kBoth;
        if (step != kSkipSecond) --i;
        if (step != kSkipFirst) --j;
        if (step == kBoth && first[i].id == second[j].id) matches.push_back({origin.first + i, origin.second + j});
    }
    std::reverse(matches.begin() + known, matches.end());
}

/// What is too large even between two cuts has next to nothing in common, so it may be halved anywhere.
void match_piece(Symbols first, Symbols second, Match begin, Match end, std::vector<Match>& matches) {
    const std::size_t rows = end.first - begin.first, columns = end.second - begin.second;
    if (rows * columns <= kMostCells)
        return match_exactly(first.subspan(begin.first, rows), second.subspan(begin.second, columns), begin, matches);
    const Match middle{begin.first + rows / 2, begin.second + columns / 2};
    match_piece(first, second, begin, middle, matches);
    match_piece(first, second, middle, end, matches);
}

/// The longest chain of shared trigrams that is in order in both, by Hunt and Szymanski's method.
std::vector<Match> chain_trigrams(Symbols first, Symbols second) {
    const auto trigram = [](Symbols of, std::size_t i) { return std::array{of[i].id, of[i + 1].id, of[i + 2].id}; };
    std::map<std::array<std::size_t, 3>, std::vector<std::size_t>> places;
    for (std::size_t j = 0; j + 2 < second.size(); ++j) places[trigram(second, j)].push_back(j);

    struct Link {
        Match match;
        std::size_t previous;
    };
    std::vector<Link> links;
    std::vector<std::size_t> ends;  // of the chain of each length that ends earliest
    for (std::size_t i = 0; i + 2 < first.size(); ++i) {
        const auto found = places.find(trigram(first, i));
        if (found == places.end()) continue;
        const std::vector<std::size_t>& all = found->second;
        const std::ptrdiff_t expected = std::ranges::lower_bound(all, i * second.size() / first.size()) - all.begin();
        const std::ptrdiff_t last = std::min(std::max(expected + kMostSeeds / 2, kMostSeeds), std::ssize(all));
        for (std::ptrdiff_t at = last - 1; at >= std::max<std::ptrdiff_t>(last - kMostSeeds, 0); --at) {
            const auto end = std::ranges::lower_bound(ends, all[at], {}, [&](auto k) { return links[k].match.second; });
            if (end != ends.end() && links[*end].match.second == all[at]) continue;
            links.push_back({{i, all[at]}, end == ends.begin() ? SIZE_MAX : *(end - 1)});
            (end == ends.end() ? ends.emplace_back() : *end) = links.size() - 1;
        }
    }
    std::vector<Match> chain;
    for (std::size_t k = ends.empty() ? SIZE_MAX : ends.back(); k != SIZE_MAX; k = links[k].previous)
        chain.push_back(links[k].match);
    std::ranges::reverse(chain);
    return chain;
}

}  // namespace

std::vector<Match> match_sequences(Symbols first, Symbols second) {
    std::vector<Match> matches;
    Match reached{0, 0};
    if (first.size() * second.size() > kMostCells) {
        const std::vector<Match> chain = chain_trigrams(first, second);
        for (std::size_t k = 0; k + 3 < chain.size(); ++k) {
            const auto [i, j] = chain[k];
            const bool is_run = chain[k + 3].first == i + 3 && chain[k + 3].second == j + 3;  // of six symbols
            if (!is_run || std::max(i + 3 - reached.first, j + 3 - reached.second) < kShortestPiece) continue;
            match_piece(first, second, reached, chain[k + 3], matches);
            reached = chain[k + 3];
        }
        // The last piece may be all that one has beyond the other, and should begin as late as it can.
        if (!chain.empty() && chain.back().first > reached.first) {
            match_piece(first, second, reached, chain.back(), matches);
            reached = chain.back();
        }
    }
    match_piece(first, second, reached, {first.size(), second.size()}, matches);
    return matches;
}

}  // namespace vinostream
