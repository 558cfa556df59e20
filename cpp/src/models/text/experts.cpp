#include "models/text/experts.hpp"

namespace vinostream {
namespace {

/// A tensor `[count, rows, columns]` as one tall matrix.
Tensor read_stack(const Checkpoint& checkpoint, const std::string& name, const std::vector<std::size_t>& shape) {
    Tensor stack = checkpoint.tensor(name, shape);
    stack.rows *= shape[1];
    stack.columns = stack.row_stride = shape[2];
    return stack;
}

}  // namespace

ExpertShape::ExpertShape(const Json& config, const Json& count_field, const Json& chosen_field)
    : count(count_field.dimension(4096)),
      chosen(chosen_field.dimension(count)),
      hidden(config["moe_intermediate_size"].dimension()) {}

Tensor ExpertShape::router(const Llama& model, std::size_t layer, const std::string& name) const {
    return model.dense(layer, name, count, model.width).weight;
}

std::vector<Expert> ExpertShape::experts(const Llama& model, std::size_t layer, const std::string& name,
                                         const std::array<const char*, 3>& gate_up_down) const {
    const std::size_t width = model.width;
    std::vector<Expert> all;
    if (const std::string prefix = model.name(layer, name); model.checkpoint.has(prefix + ".gate_up_proj")) {
        const Tensor ups = read_stack(model.checkpoint, prefix + ".gate_up_proj", {count, 2 * hidden, width});
        const Tensor downs = read_stack(model.checkpoint, prefix + ".down_proj", {count, width, hidden});
        for (std::size_t i = 0; i < count; ++i)
            all.push_back({ups.slice(2 * i * hidden, hidden), ups.slice((2 * i + 1) * hidden, hidden),
                           downs.slice(i * width, width)});
        return all;
    }
    const auto [gate, up, down] = gate_up_down;
    for (std::size_t i = 0; i < count; ++i) {
        const std::string own = name + "." + std::to_string(i) + ".";
        all.push_back({model.dense(layer, own + gate, hidden, width).weight,
                       model.dense(layer, own + up, hidden, width).weight,
                       model.dense(layer, own + down, width, hidden).weight});
    }
    return all;
}

}  // namespace vinostream
