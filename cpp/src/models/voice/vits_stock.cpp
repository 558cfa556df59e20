#include <numeric>
#include <openvino/op/constant.hpp>
#include <openvino/op/parameter.hpp>
#include <openvino/op/transpose.hpp>

#include "graph/exported.hpp"
#include "graph/runtime.hpp"
#include "models/voice/noise.hpp"
#include "models/voice/vits.hpp"
#include "voice/tempo.hpp"

namespace vinostream {
namespace {

/// The graph is cut in two where it rounds the durations, and its noise becomes an input, so that it has a seed.
class StockVits final : public Vits {
public:
    StockVits(const OnnxFile& file, const VitsConfig& config, const ModelOptions& options) : config_(config) {
        const auto model = runtime().read_model(file.path());
        std::vector<ov::Output<ov::Node>> noises, rounded;
        for (const OnnxFile::Node& node : file.nodes()) {
            if (node.type == "RandomNormalLike") noises.push_back(find(*model, node.outputs[0]));
            if (node.type == "Ceil") rounded.push_back(find(*model, node.outputs[0]));
        }
        if (noises.size() != 2 || rounded.size() != 1) throw std::runtime_error("it is not a Piper voice");

        ov::ParameterVector inputs = model->get_parameters();
        const auto replace = [&](const ov::Output<ov::Node>& value, const std::string& name, std::size_t width) {
            inputs.push_back(std::make_shared<ov::op::v0::Parameter>(
                ov::element::f32, ov::PartialShape{1, -1, static_cast<std::int64_t>(width)}));
            inputs.back()->output(0).set_names({name});
            const auto order = ov::op::v0::Constant::create(ov::element::i64, {3}, {0, 2, 1});
            const auto by_channel = std::make_shared<ov::op::v1::Transpose>(inputs.back(), order);
            for (const auto& consumer : value.get_target_inputs()) consumer.replace_source_output(by_channel);
        };
        const auto request_for = [&](const ov::Output<ov::Node>& output) {
            const auto part = std::make_shared<ov::Model>(ov::OutputVector{output}, inputs);
            return compile(part, options.device, *options.threads).create_infer_request();
        };
        replace(noises[0], "duration_noise", 2);
        lengths_ = request_for(rounded[0].get_node()->input_value(0));
        inputs.pop_back();
        replace(rounded[0], "durations", 1);
        replace(noises[1], "noise", config.latent_width);
        sound_ = request_for(model->get_results().at(0)->input_value(0));
    }

    std::unique_ptr<Utterance> plan(std::span<const std::int64_t> ids, const Prosody& prosody) override {
        set_text(lengths_, ids, prosody);
        set(lengths_, "duration_noise", {1, ids.size(), 2},
            draw_noise(NoiseFor::durations, prosody.utterance_seed, ids.size() * 2));
        const std::vector<std::size_t> durations = whole_frames(infer(lengths_), prosody.speed);

        const std::size_t frames = std::reduce(durations.begin(), durations.end()), width = config_.latent_width;
        set_text(sound_, ids, prosody);
        set(sound_, "durations", {1, ids.size(), 1}, std::vector<float>(durations.begin(), durations.end()));
        set(sound_, "noise", {1, frames, width}, draw_noise(NoiseFor::latents, prosody.utterance_seed, frames * width));
        std::vector<float> samples = infer(sound_);
        samples.resize(frames * config_.samples_per_frame);
        auto utterance = std::make_unique<WholeUtterance>(std::move(samples), kPieceFrames * config_.samples_per_frame);
        for (const std::size_t each : durations) utterance->durations.push_back(each * config_.samples_per_frame);
        return utterance;
    }

private:
    static ov::Output<ov::Node> find(const ov::Model& model, std::string_view name) {
        for (const auto& node : model.get_ops())
            if (node->get_output_size() > 0 && node->output(0).get_names().contains(std::string(name)))
                return node->output(0);
        throw std::runtime_error("OpenVINO did not keep the value " + std::string(name));
    }

    template <class T>
    static void set(ov::InferRequest& request, const std::string& name, const ov::Shape& shape,
                    const std::vector<T>& values) {
        ov::Tensor tensor(ov::element::from<T>(), shape);
        std::ranges::copy(values, tensor.data<T>());
        request.set_tensor(name, tensor);
    }

    void set_text(ov::InferRequest& request, std::span<const std::int64_t> ids, const Prosody& prosody) const {
        const auto [noise, length, duration_noise] = config_.scales;
        set(request, "input", {1, ids.size()}, std::vector(ids.begin(), ids.end()));
        set<std::int64_t>(request, "input_lengths", {1}, {std::ssize(ids)});
        set<float>(request, "scales", {3}, {noise, length, duration_noise});
        if (config_.speakers) set<std::int64_t>(request, "sid", {1}, {static_cast<std::int64_t>(prosody.speaker)});
    }

    static std::vector<float> infer(ov::InferRequest& request) {
        request.infer();
        const ov::Tensor output = request.get_output_tensor();
        return {output.data<const float>(), output.data<const float>() + output.get_size()};
    }

    VitsConfig config_;
    ov::InferRequest lengths_, sound_;
};

}  // namespace

std::unique_ptr<Vits> make_stock_vits(const OnnxFile& file, const VitsConfig& config, const ModelOptions& options) {
    try {
        return std::make_unique<StockVits>(file, config, options);
    } catch (const std::runtime_error& error) {
        file.fail("OpenVINO cannot run it: " + cause_of(error));
    }
}

}  // namespace vinostream
