#pragma once

#include <map>
#include <vector>

#include "decoding/model.hpp"
#include "graph/backend.hpp"
#include "graph/paged_attention.hpp"

namespace vinostream {

struct DeltaNet;
struct Experts;
class DepthwiseFilter;

/// What the layers of one graph declare as they are built.
struct LayerNeeds {
    Backend& backend;
    PerKind<BlockStore>& stores;
    std::size_t context;
    /// For an `Attention` that names none.
    HeadSizes heads;

    std::map<std::size_t, KvCache> kv_caches;
    /// As in `ModelInfo`.
    std::size_t window = 0, long_above = 0, sparsity = 1;
    /// Those that a token passes through.
    std::size_t expert_parameters = 0;
};

/// What an architecture builds one layer of its decoder with. The ops that remember a sequence claim their own cache.
struct DecoderLayer {
    Value attend(const Value& qkv, Attention options) const;
    /// These two keep a state. graph/recurrent_layers.hpp has their inputs.
    Value convolve(const Value& projected, DepthwiseFilter filter) const;
    Value delta_rule(const Value& projected, const Value& gates, DeltaNet net) const;
    Value mix(const Value& x, const Experts& experts, const std::optional<Value>& residual = {}) const;

    std::size_t index;
    Layers& graph;
    /// The first layer's input.
    Value embeddings;
    /// For an op of the architecture's own: the current pass, and the conditioning of each of its runs.
    const Pass& pass;
    const std::vector<Conditioning*>& conditionings;
    LayerNeeds& needs;
};

}  // namespace vinostream
