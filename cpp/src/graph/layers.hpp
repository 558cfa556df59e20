#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "graph/graph.hpp"
#include "kernels/kernels.hpp"
#include "weights/checkpoint.hpp"

namespace vinostream {

class Backend;
using kernels::Activation;

struct Norm {
    std::vector<float> weight;
    std::vector<float> bias;
    float epsilon = 0;
    bool centered = false;

    static Norm rms(const Checkpoint& checkpoint, const std::string& name, std::size_t width, float epsilon) {
        return {checkpoint.vector(name + ".weight", width), {}, epsilon, false};
    }
    static Norm layer(const Checkpoint& checkpoint, const std::string& name, std::size_t width, float epsilon) {
        return {checkpoint.vector(name + ".weight", width), checkpoint.vector(name + ".bias", width), epsilon, true};
    }

    void apply(const float* row, float* out) const {
        const kernels::Normalization view{weight.data(), bias.empty() ? nullptr : bias.data(), epsilon, centered};
        kernels::active().normalize(view, row, weight.size(), out);
    }
};

/// `activation(weights(norm(x))) * gated(norm(x)) + residual`, which our kernels compute as one node.
struct Linear {
    std::optional<Norm> norm;
    /// Their outputs stand side by side.
    std::vector<Dense> weights;
    Activation activation = Activation::None;
    std::optional<Dense> gated;
    std::optional<Value> residual;
    /// Keeps 8 bits in a model of 4.
    bool sensitive = false;
    /// A norm that `x` has been through already. It tells which inputs are large.
    std::optional<Norm> earlier_norm;
};

/// A graph with the layers that networks are made of. Each exists as a fused op of ours and as stock ops.
class Layers : public Graph {
public:
    using Graph::Graph;
    virtual ~Layers() = default;

    Value linear(const Value& x, const Linear& linear) {
        const Value y = build_linear(x, linear);
        parameters_ += x.width * y.width * (linear.gated ? 2 : 1);
        return y;
    }
    virtual Value norm(const Value& x, const Norm& norm, const std::optional<Value>& residual = {}) = 0;
    /// Every row attends to every row. `qkv` is `[queries | keys | values]`. Only our own op takes a `tail`, which it
    /// reads in each run.
    virtual Value full_attention(const Value& qkv, std::size_t heads, const kernels::Tail* tail = nullptr) = 0;
    /// Sets every `stride`th row beside its two neighbours, channel by channel, with zeros beyond the ends. A linear
    /// layer on that is a convolution of width 3.
    virtual Value unfold(const Value& x, std::size_t stride, const Rows& rows) = 0;
    /// Picks rows by their number in the sources laid end to end. `numbers` is one column.
    virtual Value gather(const Value& numbers, const std::vector<Value>& sources) = 0;

    /// The weights of all linear layers so far.
    std::size_t parameters() const { return parameters_; }

private:
    virtual Value build_linear(const Value& x, const Linear& linear) = 0;

    std::size_t parameters_ = 0;
};

std::unique_ptr<Layers> make_fused_layers(Backend& backend);
std::unique_ptr<Layers> make_stock_layers(const Backend& backend, const std::string& device);

}  // namespace vinostream
