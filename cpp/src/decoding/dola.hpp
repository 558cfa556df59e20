#pragma once

#include <span>
#include <vector>

#include "vinostream/generation_config.hpp"

// DoLa, "Decoding by Contrasting Layers" (Chuang et al., 2023), with the details of transformers 4.55.
namespace vinostream {

/// The candidate layers of a model of this depth. Throws `std::invalid_argument` if there is none, or one out of range.
std::vector<std::size_t> dola_candidates(const DolaLayers& wanted, std::size_t layers, bool tied_embeddings);

/// Takes the early row that differs most from `logits`, and gives log p - log q in that row's place. Tokens whose p is
/// below `relative_top` of the largest are ruled out.
std::span<float> dola_contrast(std::span<const float> logits, std::span<const std::span<float>> early,
                               double relative_top);

}  // namespace vinostream
