#include <cmath>
#include <limits>
#include <openvino/op/add.hpp>
#include <openvino/op/concat.hpp>
#include <openvino/op/constant.hpp>
#include <openvino/op/convert.hpp>
#include <openvino/op/gather.hpp>
#include <openvino/op/gelu.hpp>
#include <openvino/op/matmul.hpp>
#include <openvino/op/multiply.hpp>
#include <openvino/op/mvn.hpp>
#include <openvino/op/pad.hpp>
#include <openvino/op/power.hpp>
#include <openvino/op/reduce_mean.hpp>
#include <openvino/op/relu.hpp>
#include <openvino/op/reshape.hpp>
#include <openvino/op/scaled_dot_product_attention.hpp>
#include <openvino/op/sigmoid.hpp>
#include <openvino/op/slice.hpp>
#include <openvino/op/split.hpp>
#include <openvino/op/swish.hpp>
#include <openvino/op/transpose.hpp>
#include <stdexcept>

#include "graph/backend.hpp"
#include "platform/parallel.hpp"

namespace vinostream {
namespace {

namespace op = ov::op;
using Node = std::shared_ptr<ov::Node>;

template <class Op, class... Arguments>
Node make(Arguments&&... arguments) {
    return std::make_shared<Op>(std::forward<Arguments>(arguments)...);
}

Node floats(const std::vector<float>& values) {
    return op::v0::Constant::create(ov::element::f32, {1, values.size()}, values);
}

Node integers(const std::vector<std::int64_t>& values) {
    return op::v0::Constant::create(ov::element::i64, {values.size()}, values);
}

Node axis(std::int64_t index) {
    return op::v0::Constant::create(ov::element::i64, {}, {index});
}

std::int64_t signed_size(std::size_t size) {
    return static_cast<std::int64_t>(size);
}

Node reshape(const ov::Output<ov::Node>& x, const std::vector<std::int64_t>& shape) {
    return make<op::v1::Reshape>(x, integers(shape), false);
}

Node activate(const Node& x, Activation activation) {
    if (activation == Activation::None) return x;
    if (activation == Activation::Silu) return make<op::v4::Swish>(x);
    if (activation == Activation::Relu) return make<op::v0::Relu>(x);
    if (activation == Activation::Sigmoid) return make<op::v0::Sigmoid>(x);
    return make<op::v7::Gelu>(
        x, activation == Activation::Gelu ? op::GeluApproximationMode::ERF : op::GeluApproximationMode::TANH);
}

Node normalize(const Node& x, const Norm& norm) {
    Node unit;
    if (norm.centered) {
        unit = make<op::v6::MVN>(x, integers({-1}), true, norm.epsilon, op::MVNEpsMode::INSIDE_SQRT);
    } else {
        const Node mean_square = make<op::v1::ReduceMean>(make<op::v1::Multiply>(x, x), integers({-1}), true);
        unit = make<op::v1::Multiply>(
            x, make<op::v1::Power>(make<op::v1::Add>(mean_square, floats({norm.epsilon})), floats({-0.5f})));
    }
    const Node scaled = make<op::v1::Multiply>(unit, floats(norm.weight));
    return norm.bias.empty() ? scaled : make<op::v1::Add>(scaled, floats(norm.bias));
}

/// Rounds to signed integers of 8 bits, or of 4 bits two to a byte, and returns the scale.
float round_group(std::span<const float> values, bool nibbles, std::uint8_t* out) {
    float extreme = 0;
    for (const float value : values) extreme = std::abs(value) > std::abs(extreme) ? value : extreme;
    const float scale = extreme == 0 ? 1 : extreme / (nibbles ? -8.f : 127.f);
    for (std::size_t i = 0; i < values.size(); ++i) {
        const long level = std::lrint(values[i] / scale);
        if (nibbles)
            out[i / 2] = (i % 2 ? out[i / 2] : 0) | (std::min(level, 7L) & 15) << (i % 2 * 4);
        else
            out[i] = level;
    }
    return scale;
}

/// Integers times scales: the pattern that plugins run as a compressed product.
Node compressed(const std::vector<Dense>& parts, std::size_t rows, bool nibbles, std::size_t threads) {
    constexpr std::size_t kNibbleGroup = 32, kRows = 64;
    const std::size_t columns = parts[0].weight.columns;
    nibbles = nibbles && columns % kNibbleGroup == 0;
    const std::size_t group = nibbles ? kNibbleGroup : columns, groups = columns / group;
    ov::Tensor levels(nibbles ? ov::element::i4 : ov::element::i8,
                      nibbles ? ov::Shape{rows, groups, group} : ov::Shape{rows, columns});
    ov::Tensor scales(ov::element::f32, nibbles ? ov::Shape{rows, groups, 1} : ov::Shape{rows, 1});
    std::size_t top = 0;
    for (const Dense& part : parts) {
        parallel_for(threads, kernels::divide_up(part.weight.rows, kRows), [&](std::size_t task) {
            const auto values =
                part.weight.slice(task * kRows, std::min(kRows, part.weight.rows - task * kRows)).values();
            for (std::size_t i = 0, index = (top + task * kRows) * groups; i < values.size(); i += group, ++index)
                scales.data<float>()[index] =
                    round_group({&values[i], group}, nibbles,
                                static_cast<std::uint8_t*>(levels.data()) + index * group / (nibbles ? 2 : 1));
        });
        top += part.weight.rows;
    }
    const Node weights = make<op::v1::Multiply>(make<op::v0::Convert>(make<op::v0::Constant>(levels), ov::element::f32),
                                                make<op::v0::Constant>(scales));
    return nibbles ? reshape(weights, {signed_size(rows), signed_size(columns)}) : weights;
}

Node uncompressed(const std::vector<Dense>& parts, std::size_t rows) {
    ov::Tensor weights(ov::element::f32, {rows, parts[0].weight.columns});
    float* out = weights.data<float>();
    for (const Dense& part : parts) {
        part.weight.read_rows(0, part.weight.rows, out);
        out += part.weight.rows * part.weight.columns;
    }
    return make<op::v0::Constant>(weights);
}

class StockLayers final : public Layers {
public:
    StockLayers(const Backend& backend, const std::string& device)
        : Layers(Shapes::Exact, backend.threads(), device), backend_(backend) {}

    Value build_linear(const Value& x, const Linear& linear) override {
        const kernels::Format format = backend_.format(linear.sensitive);
        const Node input = linear.norm ? normalize(x.node, *linear.norm) : x.node;
        Node y = activate(product(input, linear.weights, format), linear.activation);
        if (linear.gated) y = make<op::v1::Multiply>(y, product(input, {*linear.gated}, format));
        return {add(y, linear.residual), x.rows, outputs(linear.weights)};
    }

    Value norm(const Value& x, const Norm& norm, const std::optional<Value>& residual) override {
        return {add(normalize(x.node, norm), residual), x.rows, x.width};
    }

    Value full_attention(const Value& qkv, std::size_t heads, const kernels::Tail* tail) override {
        if (tail) throw std::logic_error("stock attention weighs all positions alike");
        const std::size_t width = qkv.width / 3;
        const Node split = make<op::v1::Split>(qkv.node, axis(1), 3);
        const auto swap_rows_and_heads = [](const Node& x) {
            return make<op::v1::Transpose>(x, integers({0, 2, 1, 3}));
        };
        const auto by_head = [&](std::size_t part) {
            return swap_rows_and_heads(
                reshape(split->output(part), {1, -1, signed_size(heads), signed_size(width / heads)}));
        };
        const Node attended = make<op::v13::ScaledDotProductAttention>(by_head(0), by_head(1), by_head(2), false);
        return {reshape(swap_rows_and_heads(attended), {-1, signed_size(width)}), qkv.rows, width};
    }

    Value unfold(const Value& x, std::size_t stride, const Rows& rows) override {
        const Node padded = make<op::v1::Pad>(x.node, integers({1, 0}), integers({1, 0}), op::PadMode::CONSTANT);
        ov::OutputVector taps;
        for (const std::int64_t tap : {0, 1, 2}) {
            const std::int64_t end = tap == 2 ? std::numeric_limits<std::int32_t>::max() : tap - 2;
            const Node slice = make<op::v8::Slice>(padded, integers({tap}), integers({end}),
                                                   integers({signed_size(stride)}), integers({0}));
            taps.push_back(reshape(slice, {-1, signed_size(x.width), 1}));
        }
        return {reshape(make<op::v0::Concat>(taps, 2), {-1, signed_size(3 * x.width)}), &rows, 3 * x.width};
    }

    Value gather(const Value& numbers, const std::vector<Value>& sources) override {
        ov::OutputVector all;
        for (const Value& source : sources) all.push_back(source.node);
        const Node indices = reshape(make<op::v0::Convert>(numbers.node, ov::element::i32), {-1});
        return {make<op::v8::Gather>(make<op::v0::Concat>(all, 0), indices, axis(0)), numbers.rows, sources[0].width};
    }

private:
    static Node add(const Node& x, const std::optional<Value>& residual) {
        return residual ? make<op::v1::Add>(x, residual->node) : x;
    }

    static std::size_t outputs(const std::vector<Dense>& parts) {
        std::size_t rows = 0;
        for (const Dense& part : parts) rows += part.weight.rows;
        return rows;
    }

    Node product(const Node& x, const std::vector<Dense>& parts, kernels::Format format) const {
        const Node weights =
            format == kernels::Format::F32
                ? uncompressed(parts, outputs(parts))
                : compressed(parts, outputs(parts), format == kernels::Format::Int4, backend_.threads());
        const Node y = make<op::v0::MatMul>(x, weights, false, true);
        const std::vector<float> bias = joined_bias(parts);
        return bias.empty() ? y : make<op::v1::Add>(y, floats(bias));
    }

    const Backend& backend_;
};

}  // namespace

std::unique_ptr<Layers> make_stock_layers(const Backend& backend, const std::string& device) {
    return std::make_unique<StockLayers>(backend, device);
}

}  // namespace vinostream
