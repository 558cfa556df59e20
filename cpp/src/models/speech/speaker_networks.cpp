#include "models/speech/speaker_networks.hpp"

#include "graph/backend.hpp"
#include "graph/runtime.hpp"
#include "models/speech/onnx_network.hpp"
#include "vinostream/errors.hpp"

namespace vinostream {
namespace {

/// Each lane holds the memory of one run, and a window seldom has work for more.
constexpr std::size_t kMostLanes = 8;

/// `fits` is given the output's shape.
std::shared_ptr<ov::Model> read_network(const std::filesystem::path& file, const std::string& kind,
                                        const ov::Shape& input, const std::function<bool(const ov::Shape&)>& fits) {
    const auto refusal = [&](const std::string& cause) {
        return ModelError(file.string() + ": it is no " + kind + ": " + cause);
    };
    if (!std::filesystem::is_regular_file(file)) throw refusal("there is no such file");
    std::shared_ptr<ov::Model> model;
    try {
        model = runtime().read_model(file.string());
    } catch (const ov::Exception&) {
        throw refusal("it is no ONNX file, or a damaged one");
    }
    if (model->inputs().size() != 1 || model->outputs().size() != 1)
        throw refusal("it does not have exactly one input and one output");
    const ov::Output<ov::Node> first = model->input();
    if (first.get_element_type() != ov::element::f32 || !first.get_partial_shape().compatible(input))
        throw refusal("it does not take floats in the shape " + input.to_string());
    if (model->has_rt_info("framework", "sample_rate") &&
        model->get_rt_info<std::string>("framework", "sample_rate") != std::to_string(kSampleRate))
        throw refusal("it is not for audio at 16 kHz");
    try {
        model->reshape(ov::PartialShape(input));
    } catch (const ov::Exception&) {
        throw refusal("it does not take the shape " + input.to_string());
    }
    const ov::PartialShape output = model->output().get_partial_shape();
    if (model->output().get_element_type() != ov::element::f32 || (output.is_static() && !fits(output.to_shape())))
        throw refusal("its output has the shape " + output.to_string());
    return model;
}

}  // namespace

std::unique_ptr<SpeakerNetworks> load_speaker_networks(const std::filesystem::path& segmentation,
                                                       const std::filesystem::path& embedding,
                                                       const ModelOptions& options) {
    using Networks = SpeakerNetworks;
    const auto embedder = read_network(embedding, "speaker-embedding model", {1, Networks::kPieceFrames, Fbank::kBins},
                                       [](const ov::Shape& shape) { return shape.size() == 2 && shape[1] >= 32; });
    const auto segmenter =
        read_network(segmentation, "segmentation model of pyannote", {1, 1, Segmentation::kChunkFrames * kFrameSamples},
                     [](const ov::Shape& shape) { return shape.size() == 3 && shape[2] == Segmentation::kClasses; });
    // WeSpeaker's own exports have no metadata, and all name their input so.
    const Fbank fbank(embedder->input().get_names().contains("feats") ? Fbank::Style::wespeaker : Fbank::Style::kaldi);
    const std::size_t threads = *resolve(options).threads, lanes = std::min(threads, kMostLanes);
    return std::make_unique<Networks>(compile_network(segmenter, threads, lanes),
                                      compile_network(embedder, threads, lanes), fbank);
}

}  // namespace vinostream
