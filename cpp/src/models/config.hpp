#pragma once

#include <functional>
#include <vector>

#include "core/json.hpp"
#include "graph/layers.hpp"

// Fields that many families' config.json spell alike. A value that we can't honour is a `ModelError`.
namespace vinostream {

constexpr std::size_t kMaxLayers = 1024;

inline Json first_present(const Json& preferred, const Json& other) {
    return preferred.present() ? preferred : other;
}

/// A checkpoint that also has towers for pictures or sound keeps its language model's config apart.
inline Json text_config(const Json& config) {
    return first_present(config["text_config"], config);
}

/// What the names of a language model's tensors begin with.
std::string decoder_root(const Checkpoint& checkpoint);

Activation read_activation(const Json& field, Activation fallback);
/// A count of heads that divides `whole`.
std::size_t read_divisor(const Json& field, std::size_t whole, const std::string& of_what);
float read_positive(const Json& field);
/// For a field that would change the arithmetic in a way that is not implemented.
void refuse_if_set(const Json& field);
/// The same, for a field that may have one of these values, as JSON spells them.
void refuse_unless(const Json& field, const std::vector<std::string>& allowed);

/// Whether each layer is of the type `special`, and not full attention.
std::vector<bool> read_layer_types(const Json& config, std::size_t layers, const std::string& special,
                                   const std::function<bool(std::size_t layer)>& by_default);
/// Each layer's sliding window, or 0 where it sees everything. Older configs have no `layer_types` to say which slide.
std::vector<std::size_t> read_windows(const Json& config, std::size_t layers,
                                      const std::function<bool(std::size_t layer)>& slides_by_default);

}  // namespace vinostream
