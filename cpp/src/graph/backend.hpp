#pragma once

#include <filesystem>
#include <memory>
#include <string>

#include "graph/layers.hpp"
#include "kernels/kernels.hpp"
#include "vinostream/model_options.hpp"
#include "weights/checkpoint.hpp"
#include "weights/weight_cache.hpp"

namespace vinostream {

/// Throws `std::invalid_argument` for a bad option. Otherwise gives the options with `threads` filled in.
ModelOptions resolve(ModelOptions options);

/// What the graphs of one model share: its checkpoint, its packed weights, and the choice of how to run them.
class Backend {
public:
    /// The options are resolved.
    Backend(Checkpoint checkpoint, ModelOptions options);
    /// The same with packed weights of its own, which take memory only for as long as it lives.
    Backend part(const std::string& name) const { return {*this, cache_.part(name)}; }

    const Checkpoint& checkpoint() const { return checkpoint_; }
    std::size_t threads() const { return *options_.threads; }
    const std::string& device() const { return options_.device; }
    /// Whether this is the reference precision, which takes no shortcut.
    bool exact() const { return options_.weights == "f32"; }
    /// Whether `graph_on_device` gives our ops, and not stock ones.
    bool fused() const { return options_.kernels == "auto" && options_.device == "CPU"; }
    /// How a layer's weights are stored. Sensitive ones keep at least 8 bits.
    kernels::Format format(bool sensitive) const;
    Description describe() const;

    /// Starts a graph that may hold ops of our own, and so runs on the CPU.
    std::unique_ptr<Layers> graph_on_cpu();
    /// Starts a graph of `Layers` alone, which can run on any device.
    std::unique_ptr<Layers> graph_on_device();

    /// By what to multiply the input that these tensors share, and to divide their columns. Empty where the format
    /// needs no such help. It lives as long as this, like the next.
    std::span<const float> input_scales(const std::vector<Tensor>& tensors, const std::optional<Norm>& norm,
                                        kernels::Format format);
    /// The tensors, one below the other, in the kernels' layout.
    kernels::Matrix packed(const std::vector<Tensor>& tensors, kernels::Format format,
                           std::span<const float> input_scales);
    /// Call it once all graphs are built.
    void save_packed_weights() { cache_.save(); }
    bool lacks_packed_weights() const { return cache_.lacks_file(); }

private:
    Backend(const Backend& whole, WeightCache cache)
        : options_(whole.options_), checkpoint_(whole.checkpoint_), cache_(std::move(cache)) {}

    ModelOptions options_;
    Checkpoint checkpoint_;
    WeightCache cache_;
};

}  // namespace vinostream
