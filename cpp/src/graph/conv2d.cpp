#include "graph/conv2d.hpp"

#include <openvino/op/constant.hpp>
#include <openvino/op/convolution.hpp>
#include <openvino/op/parameter.hpp>
#include <openvino/op/transpose.hpp>

#include "graph/runtime.hpp"

namespace vinostream {

Conv2d::Conv2d(const Backend& backend) : backend_(backend) {}

ov::InferRequest& Conv2d::request_for(const Shape& shape) {
    std::shared_ptr<ov::InferRequest>& request = requests_[shape];
    if (request) return *request;

    const auto parameter = [](const ov::Shape& of) {
        return std::make_shared<ov::op::v0::Parameter>(ov::element::f32, of);
    };
    // The plugin computes with the channels last, so these move nothing.
    const auto transpose = [](const std::shared_ptr<ov::Node>& x, const std::vector<int>& order) {
        return std::make_shared<ov::op::v1::Transpose>(x, ov::op::v0::Constant::create(ov::element::i32, {4}, order));
    };
    const auto weights = parameter({shape.outputs, shape.inputs, shape.kernel, shape.kernel});
    const auto tiles = parameter({kTiles, shape.padded_side(), shape.padded_side(), shape.inputs});
    const ov::Strides ones{1, 1};
    const ov::CoordinateDiff zeros{0, 0};
    const auto sums =
        std::make_shared<ov::op::v1::Convolution>(transpose(tiles, {0, 3, 1, 2}), weights, ones, zeros, zeros, ones);
    const auto model = std::make_shared<ov::Model>(ov::OutputVector{transpose(sums, {0, 2, 3, 1})},
                                                   ov::ParameterVector{weights, tiles});

    // Some decoders overflow f16, which is a GPU's default. bf16 has the range of f32.
    const auto capabilities = runtime().get_property("CPU", ov::device::capabilities);
    const bool in_bf16 = !backend_.exact() && backend_.device() == "CPU" && std::ranges::count(capabilities, "BF16");
    const ov::AnyMap precision{ov::hint::inference_precision(in_bf16 ? ov::element::bf16 : ov::element::f32)};
    request = std::make_shared<ov::InferRequest>(
        compile(model, backend_.device(), backend_.threads(), precision).create_infer_request());
    return *request;
}

void Conv2d::run(const Shape& shape, float* weights, float* tiles, float* out) {
    ov::InferRequest& request = request_for(shape);
    const ov::CompiledModel model = request.get_compiled_model();
    request.set_input_tensor(0, {ov::element::f32, model.input(0).get_shape(), weights});
    request.set_input_tensor(1, {ov::element::f32, model.input(1).get_shape(), tiles});
    request.set_output_tensor({ov::element::f32, model.output().get_shape(), out});
    request.infer();
}

}  // namespace vinostream
