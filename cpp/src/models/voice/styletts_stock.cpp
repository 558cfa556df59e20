#include <openvino/op/constant.hpp>

#include "graph/exported.hpp"
#include "graph/runtime.hpp"
#include "models/voice/styletts.hpp"

namespace vinostream {
namespace {

class StockStyleTts final : public StyleTts {
public:
    StockStyleTts(const OnnxFile& file, const ModelOptions& options) {
        const auto model = runtime().read_model(file.path());
        model->add_output(std::string(file.node("/encoder/Clip", 1).outputs[0]));
        // The file's atan2 gives -pi for a negative real number, where training had +pi. That can be heard.
        for (const auto& node : model->get_ops())
            if (node->get_friendly_name() == "/decoder/decoder/generator/Greater")
                node->set_argument(1, ov::op::v0::Constant::create(ov::element::f32, {}, {-1e-6f}));
        request_ = compile(model, options.device, *options.threads).create_infer_request();
    }

    Sound speak(std::span<const std::int64_t> ids, const float* style, const Prosody& prosody) override {
        const auto speed = static_cast<float>(prosody.speed);
        request_.set_tensor("input_ids", ov::Tensor(ov::element::i64, {1, ids.size()}, ids.data()));
        request_.set_tensor("style", ov::Tensor(ov::element::f32, {1, kStyleWidth}, style));
        request_.set_tensor("speed", ov::Tensor(ov::element::f32, {1}, &speed));
        request_.infer();
        const ov::Tensor samples = request_.get_output_tensor(0), frames = request_.get_output_tensor(1);
        return {{frames.data<const float>(), frames.data<const float>() + frames.get_size()},
                {samples.data<const float>(), samples.data<const float>() + samples.get_size()}};
    }

private:
    ov::InferRequest request_;
};

}  // namespace

std::unique_ptr<StyleTts> make_stock_styletts(const OnnxFile& file, const ModelOptions& options) {
    try {
        return std::make_unique<StockStyleTts>(file, options);
    } catch (const ov::Exception& error) {
        file.fail("OpenVINO cannot run it: " + cause_of(error));
    }
}

}  // namespace vinostream
