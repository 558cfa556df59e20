#pragma once

#include <optional>
#include <vector>

#include "graph/backend.hpp"
#include "graph/fused_linear.hpp"

namespace vinostream {

/// `down(activation(gate(x)) * up(x))`
struct Expert {
    Tensor gate;
    Tensor up;
    Tensor down;
};

/// How each token chooses its experts and weighs them.
struct Router {
    /// `[experts, width]`
    Tensor weight;
    std::size_t chosen;
    /// Whether the weights of the chosen are divided by their sum.
    bool normalized = true;
    /// A score is the sigmoid of its logit, and not the softmax of all.
    bool sigmoid = false;
    /// Both have an entry for each expert, or none. A bias counts for the choice alone, and a scale for the weight.
    std::vector<float> biases;
    std::vector<float> scales;
    /// In the place of the experts' norm.
    std::optional<Norm> norm;
};

struct Experts {
    Norm norm;
    Router router;
    std::vector<Expert> routed;
    Activation activation = Activation::Silu;
    /// An expert for every token, and the row whose product with the token weighs it, through a sigmoid.
    std::optional<std::pair<Expert, Tensor>> shared;
};

/// A mixture of experts, as one node. It groups a pass's tokens by expert, so each chosen expert is read once and the
/// others not at all. The router stays at f32, since a rounded score would change the choice.
class ExpertMixture {
public:
    ExpertMixture(const Experts& experts, Backend& backend);

    /// The weights that one token passes through.
    std::size_t parameters() const { return parameters_; }
    void run(std::size_t rows, const float* x, const float* residual, float* out);

private:
    struct Network {
        FusedLinear up;
        FusedLinear down;
    };
    struct Choice {
        std::size_t expert;
        float weight;
        /// Its row among those of all experts.
        std::size_t slot = 0;
    };

    void route(float* scores, Choice* choices) const;
    void group_by_expert(std::size_t rows);
    void run_experts(const float* normed, float* answers) const;
    void run_expert(std::size_t expert, std::size_t threads, const float* normed, float* answers) const;
    std::size_t load(std::size_t expert) const { return first_slots_[expert + 1] - first_slots_[expert]; }

    Norm norm_;
    Router router_;
    FusedLinear scorer_;
    std::vector<Network> networks_;
    std::size_t width_, per_token_, threads_, parameters_ = 0;

    std::vector<Choice> choices_;
    std::vector<std::size_t> first_slots_, row_of_slot_;
};

}  // namespace vinostream
