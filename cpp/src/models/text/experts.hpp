#pragma once

#include <array>

#include "graph/expert_mixture.hpp"
#include "models/text/llama.hpp"

namespace vinostream {

/// The sizes of a family's mixtures of experts, and the reading of their tensors.
struct ExpertShape {
    /// The config gives the experts' width as `moe_intermediate_size`.
    ExpertShape(const Json& config, const Json& count_field, const Json& chosen_field);

    Tensor router(const Llama& model, std::size_t layer, const std::string& name) const;
    /// From two tensors that stack all experts, or from three for each, which have these names.
    std::vector<Expert> experts(const Llama& model, std::size_t layer, const std::string& name,
                                const std::array<const char*, 3>& gate_up_down = {"gate_proj", "up_proj",
                                                                                  "down_proj"}) const;

    std::size_t count;
    std::size_t chosen;
    std::size_t hidden;
};

}  // namespace vinostream
