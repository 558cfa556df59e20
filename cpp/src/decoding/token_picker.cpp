#include "decoding/token_picker.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <functional>
#include <numeric>

#include "decoding/logits_processor.hpp"
#include "kernels/logits.hpp"

namespace vinostream {
namespace {

/// A row is summed up in slices of this many values by vector code, so that scalar code has only a few to look into.
constexpr std::size_t kSlice = 256;

std::span<const float> slice(std::span<const float> values, std::size_t index) {
    return values.subspan(index * kSlice, std::min(kSlice, values.size() - index * kSlice));
}

std::size_t slice_count(std::span<const float> values) {
    return (values.size() + kSlice - 1) / kSlice;
}

float sum_from(std::span<const float> weights, float floor) {
    using Lanes = float __attribute__((vector_size(16)));
    const auto kept = [&](std::size_t first) {
        Lanes lanes;
        std::memcpy(&lanes, &weights[first], sizeof lanes);
        return lanes >= floor ? lanes : Lanes{};
    };
    Lanes sums{};
    std::size_t i = 0;
    for (; i + 16 <= weights.size(); i += 16) sums += (kept(i) + kept(i + 4)) + (kept(i + 8) + kept(i + 12));
    float sum = (sums[0] + sums[1]) + (sums[2] + sums[3]);
    for (; i < weights.size(); ++i) sum += weights[i] >= floor ? weights[i] : 0;
    return sum;
}

/// The tokens whose weight reaches a floor, to draw from. The floor only rises.
class Urn {
public:
    Urn(std::span<const float> logits, float top, float sharpness, std::span<float> weights)
        : weights_(weights), masses_(slice_count(logits)) {
        for (std::size_t i = 0; i < masses_.size(); ++i)
            masses_[i] = kernels::exp_shifted(slice(logits, i), top, sharpness, &weights[i * kSlice]);
    }

    double mass() const { return std::accumulate(masses_.begin(), masses_.end(), 0.0); }

    void raise_floor(float floor) {
        if (floor <= floor_) return;
        floor_ = floor;
        for (std::size_t i = 0; i < masses_.size(); ++i)
            masses_[i] = masses_[i] < floor ? 0 : sum_from(slice(weights_, i), floor);
    }

    Token draw(double uniform) const {
        double rest = uniform * mass();
        const std::size_t index = walk(masses_, rest);
        return static_cast<Token>(index * kSlice + walk(slice(weights_, index), rest));
    }

private:
    /// Spends `rest` on one weight after another. If rounding leaves some over, the last weight takes it.
    std::size_t walk(std::span<const float> weights, double& rest) const {
        std::size_t last = 0;
        for (std::size_t i = 0; i < weights.size(); ++i) {
            if (weights[i] < floor_) continue;
            if (rest < weights[i]) return i;
            rest -= weights[i];
            last = i;
        }
        return last;
    }

    std::span<const float> weights_;
    std::vector<float> masses_;
    float floor_ = 1e-30F;
};

class Greedy : public TokenPicker {
public:
    std::optional<Token> pick(std::span<const float> logits, Random) const override {
        const std::size_t best = kernels::argmax(logits);
        return best < logits.size() && std::isfinite(logits[best]) ? std::optional<Token>(best) : std::nullopt;
    }
};

/// Temperature, top-k, top-p and min-p, in that order. Each of the three is a floor on the weights, so nothing is
/// sorted.
class MultinomialPicker : public TokenPicker {
public:
    explicit MultinomialPicker(const GenerationConfig& config)
        : sharpness_(static_cast<float>(std::clamp(1 / config.temperature, 1e-20, 1e20))),
          top_k_(config.top_k),
          top_p_(config.top_p),
          min_p_(static_cast<float>(config.min_p)) {}

    std::optional<Token> pick(std::span<const float> logits, Random random) const override {
        const float top = kernels::maximum(logits);
        if (!std::isfinite(top)) return std::nullopt;
        thread_local std::vector<float> weights;
        weights.resize(logits.size());
        Urn urn(logits, top, sharpness_, weights);
        if (!(urn.mass() > 0)) return std::nullopt;

        if (top_k_ > 0 && top_k_ < logits.size()) urn.raise_floor(weights[largest(logits, top_k_).back().first]);
        const double nucleus = top_p_ * urn.mass();
        urn.raise_floor(min_p_);  // the likeliest token weighs 1

        // A token is in the nucleus if the likelier ones do not fill it. One that is outside takes all the less likely
        // ones with it, so a few draws find a token inside, and each of those with the right odds.
        while (true) {
            const Token token = urn.draw(random.uniform());
            if (top_p_ == 1) return token;
            urn.raise_floor(std::nextafter(weights[token], 2.0F));
            if (urn.mass() < nucleus) return token;
        }
    }

private:
    float sharpness_;
    std::size_t top_k_;
    double top_p_;
    float min_p_;
};

}  // namespace

std::unique_ptr<TokenPicker> make_picker(const GenerationConfig& config) {
    if (config.do_sample && config.temperature > 0) return std::make_unique<MultinomialPicker>(config);
    return std::make_unique<Greedy>();
}

TopLogProbs largest(std::span<const float> values, std::size_t count) {
    if (count == 0) return {};
    std::vector<float> peaks(slice_count(values));
    for (std::size_t i = 0; i < peaks.size(); ++i) {
        const float peak = kernels::maximum(slice(values, i));
        peaks[i] = std::isnan(peak) ? kRuledOut : peak;
    }

    // `count` slices each hold a value as large as the `count`th peak, so nothing below that can be among the largest.
    float floor = std::numeric_limits<float>::lowest();
    if (count <= peaks.size()) {
        std::vector<float> ranked = peaks;
        const auto nth = ranked.begin() + static_cast<std::ptrdiff_t>(count - 1);
        std::nth_element(ranked.begin(), nth, ranked.end(), std::greater());
        floor = std::max(floor, *nth);
    }

    TopLogProbs found;
    for (std::size_t i = 0; i < peaks.size(); ++i) {
        if (peaks[i] < floor) continue;
        for (const float& value : slice(values, i))
            if (value >= floor) found.emplace_back(&value - values.data(), value);
    }
    const auto end = found.begin() + static_cast<std::ptrdiff_t>(std::min(count, found.size()));
    std::partial_sort(found.begin(), end, found.end(), [](const auto& a, const auto& b) {
        return a.second != b.second ? a.second > b.second : a.first < b.first;
    });
    return {found.begin(), end};
}

}  // namespace vinostream
