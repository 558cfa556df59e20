#include "decoding/dola.hpp"

#include <algorithm>
#include <cmath>
#include <stdexcept>
#include <string>

#include "decoding/logits_processor.hpp"
#include "kernels/logits.hpp"

namespace vinostream {
namespace {

std::vector<std::size_t> every_other(std::size_t first, std::size_t end) {
    std::vector<std::size_t> layers;
    for (std::size_t layer = first; layer < end; layer += 2) layers.push_back(layer);
    return layers;
}

/// The softmax of a row of logits.
struct Distribution {
    std::span<const float> logits;
    std::vector<float> weights;
    float top = 0;
    float scale = 0;
    float log_sum = 0;

    void assign(std::span<const float> row) {
        logits = row;
        weights.resize(row.size());
        top = kernels::maximum(row);
        const float sum = kernels::exp_shifted(row, top, 1, weights.data());
        scale = 1 / sum;
        log_sum = std::log(sum);
    }
    float probability(std::size_t token) const { return weights[token] * scale; }
    float log_probability(std::size_t token) const { return logits[token] - top - log_sum; }
};

/// (KL(m||p) + KL(m||q)) / 2, where m is the mean of p and q.
double divergence(const Distribution& p, const Distribution& q) {
    constexpr float kNegligible = 1e-12F;  // it spares a logarithm for most of the vocabulary
    double sum = 0;
    for (std::size_t token = 0; token < p.logits.size(); ++token) {
        const float mean = (p.probability(token) + q.probability(token)) / 2;
        if (mean > kNegligible)
            sum += mean * (std::log(mean) - (p.log_probability(token) + q.log_probability(token)) / 2);
    }
    return sum;
}

}  // namespace

std::vector<std::size_t> dola_candidates(const DolaLayers& wanted, std::size_t layers, bool tied_embeddings) {
    // With tied embeddings, layer 0 through the head only predicts the token that it was given.
    const std::size_t start = !tied_embeddings || layers < 2 ? 0 : layers == 2 ? 1 : 2;
    const std::size_t half = layers > 40 ? 20 : layers / 2;

    std::vector<std::size_t> candidates;
    if (const auto* list = std::get_if<std::vector<std::size_t>>(&wanted)) {
        for (const std::size_t layer : *list)
            if (std::ranges::find(candidates, layer) == candidates.end()) candidates.push_back(layer);
    } else if (std::get<std::string>(wanted) == "high") {
        candidates = every_other(layers > 40 ? layers - 20 : half, layers);
    } else {
        candidates = start == half ? std::vector{start} : every_other(start, half);
    }

    const std::string depth = "a model of " + std::to_string(layers) + " layers";
    if (candidates.empty()) throw std::invalid_argument("dola_layers leaves no candidate layer in " + depth);
    if (const std::size_t last = std::ranges::max(candidates); last >= layers)
        throw std::invalid_argument("dola_layers holds " + std::to_string(last) + ", which is out of range for " +
                                    depth);
    return candidates;
}

std::span<float> dola_contrast(std::span<const float> logits, std::span<const std::span<float>> early,
                               double relative_top) {
    thread_local Distribution mature_storage, premature_storage;
    Distribution &mature = mature_storage, &premature = premature_storage;
    mature.assign(logits);

    std::span<float> contrast = early.front();
    double widest = -1;
    for (const std::span<float> row : early.size() > 1 ? early : early.first(0)) {
        premature.assign(row);
        if (const double distance = divergence(mature, premature); distance > widest) {
            widest = distance;
            contrast = row;
        }
    }

    premature.assign(contrast);
    const float floor = mature.top + static_cast<float>(std::log(relative_top));
    for (std::size_t token = 0; token < logits.size(); ++token)
        contrast[token] =
            logits[token] < floor ? kRuledOut : mature.log_probability(token) - premature.log_probability(token);
    return contrast;
}

}  // namespace vinostream
