#include "graph/backend.hpp"

#include <cmath>
#include <stdexcept>

#include "graph/device.hpp"
#include "graph/integer_matmul.hpp"
#include "platform/parallel.hpp"
#include "weights/cache_folder.hpp"
#include "weights/equalization.hpp"
#include "weights/matrix.hpp"

namespace vinostream {
namespace {

std::string name_of(const std::vector<Tensor>& tensors) {
    std::string name;
    for (const Tensor& tensor : tensors)
        name += " " + tensor.name + " " + std::to_string(tensor.offset) + " " + std::to_string(tensor.rows);
    return name;
}

}  // namespace

ModelOptions resolve(ModelOptions options) {
    if (options.weights != "int8" && options.weights != "int4" && options.weights != "f32")
        throw std::invalid_argument("weights must be 'int8', 'int4' or 'f32', not '" + options.weights + "'");
    if (options.kernels != "auto" && options.kernels != "openvino")
        throw std::invalid_argument("kernels must be 'auto' or 'openvino', not '" + options.kernels + "'");
    if (options.threads == 0u || options.threads > 4096u)
        throw std::invalid_argument("threads must be between 1 and 4096");
    if (!options.threads) options.threads = usable_cores();
    kernels::active();  // these three report a bad environment variable now
    matmul_choice();
    cache_folder::budget();
    check_device(options.device);
    return options;
}

Backend::Backend(Checkpoint checkpoint, ModelOptions options)
    : options_(std::move(options)), checkpoint_(std::move(checkpoint)), cache_(threads()) {
    if (!exact() && options_.kernels == "auto")
        cache_ = WeightCache(threads(), checkpoint_, options_.weights + "-" + kernels::active().packing);
}

kernels::Format Backend::format(bool sensitive) const {
    if (exact()) return kernels::Format::F32;
    return options_.weights == "int4" && !sensitive ? kernels::Format::Int4 : kernels::Format::Int8;
}

Description Backend::describe() const {
    return {{"weights", options_.weights},
            {"kernels", options_.kernels},
            {"instruction_set", kernels::active().name},
            {"threads", threads()},
            {"device", "CPU"}};
}

std::unique_ptr<Layers> Backend::graph_on_cpu() {
    return options_.kernels == "auto" ? make_fused_layers(*this) : make_stock_layers(*this, "CPU");
}

std::unique_ptr<Layers> Backend::graph_on_device() {
    return options_.device == "CPU" ? graph_on_cpu() : make_stock_layers(*this, options_.device);
}

std::span<const float> Backend::input_scales(const std::vector<Tensor>& tensors, const std::optional<Norm>& norm,
                                             kernels::Format format) {
    if (exact()) return {};
    const std::size_t columns = tensors.at(0).columns;
    std::vector<float> gains;
    for (std::size_t i = 0; norm && i < columns; ++i)
        gains.push_back(std::hypot(norm->weight[i], norm->bias.empty() ? 0 : norm->bias[i]));
    // A scale for each group copes with all but an extreme gain, and spares the first load a pass over the weights.
    if (!kernels::active().dot_products && !has_extreme_gain(gains)) return {};
    const std::byte* scales = cache_.get("scales" + name_of(tensors), columns * sizeof(float), [&](std::byte* out) {
        equalize_columns(threads(), tensors, gains, format, {reinterpret_cast<float*>(out), columns});
    });
    return {reinterpret_cast<const float*>(scales), columns};
}

kernels::Matrix Backend::packed(const std::vector<Tensor>& tensors, kernels::Format format,
                                std::span<const float> input_scales) {
    kernels::Matrix matrix{format, 0, tensors.at(0).columns};
    for (const Tensor& tensor : tensors) matrix.rows += tensor.rows;
    const std::string name = std::to_string(static_cast<int>(format)) + name_of(tensors);
    matrix.strips = cache_.get(name, packed_bytes(matrix), [&](std::byte* out) {
        std::vector<float> inverses;
        for (const float scale : input_scales) inverses.push_back(1 / scale);
        // A few strips at a time, so that no more than those are ever held as floats.
        constexpr std::size_t kRows = 8 * kernels::kStripRows;
        parallel_for(threads(), kernels::divide_up(matrix.rows, kRows), [&](std::size_t task) {
            const std::size_t begin = task * kRows, end = std::min(begin + kRows, matrix.rows);
            const auto unfilled = std::make_unique_for_overwrite<float[]>((end - begin) * matrix.columns);
            const std::span rows(unfilled.get(), (end - begin) * matrix.columns);
            std::size_t top = 0;
            for (const Tensor& tensor : tensors) {
                const std::size_t from = std::max(begin, top), to = std::min(end, top + tensor.rows);
                if (from < to) tensor.read_rows(from - top, to - from, &rows[(from - begin) * matrix.columns]);
                top += tensor.rows;
            }
            for (std::size_t i = 0; !inverses.empty() && i < rows.size(); i += matrix.columns)
                kernels::active().finish({.values = &rows[i], .gated = inverses.data()}, matrix.columns, &rows[i]);
            pack_matrix({format, end - begin, matrix.columns}, rows.data(), matrix.columns, 1,
                        out + packed_bytes({format, begin, matrix.columns}));
        });
    });
    return matrix;
}

}  // namespace vinostream
