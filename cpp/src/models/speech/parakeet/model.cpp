#include "models/speech/parakeet/model.hpp"

#include "media/samples.hpp"

namespace vinostream::parakeet {
namespace {

// As transformers has them.
constexpr std::string_view kEncoderDefaults = R"({
    "hidden_size": 1024, "num_hidden_layers": 24, "num_attention_heads": 8, "intermediate_size": 4096,
    "hidden_act": "silu", "subsampler_hidden_act": "relu", "conv_kernel_size": 9, "scale_input": true,
    "subsampling_factor": 8, "subsampling_conv_channels": 256, "subsampling_conv_kernel_size": 3,
    "subsampling_conv_stride": 2, "num_mel_bins": 80})";
constexpr std::string_view kTransducerDefaults = R"({
    "vocab_size": 8193, "blank_token_id": 8192, "decoder_hidden_size": 640, "num_decoder_layers": 2,
    "hidden_act": "relu", "max_symbols_per_step": 10, "durations": [0, 1, 2, 3, 4]})";
constexpr std::string_view kCtcDefaults = R"({"vocab_size": 1025, "pad_token_id": 1024})";

bool is_type(const Json& config, std::string_view type) {
    return config["model_type"].as<std::string>() == type;
}

Json encoder_config(const Json& config) {
    return config["encoder_config"].with_defaults(kEncoderDefaults);
}

Topology read_topology(const Json& config) {
    const bool ctc = is_type(config, "parakeet_ctc");
    const Json blank = config[ctc ? "pad_token_id" : "blank_token_id"];
    Topology topology{config["vocab_size"].dimension(), static_cast<Token>(blank.as<std::size_t>()), ctc};
    if (blank.as<std::size_t>() >= topology.vocabulary) blank.fail("must be below vocab_size");
    if (!ctc) topology.max_symbols = config["max_symbols_per_step"].dimension(1024);
    if (is_type(config, "parakeet_tdt")) topology.durations = config["durations"].as_list<std::size_t>();
    for (const std::size_t duration : topology.durations)
        if (duration > Conformer::kMaxMelFrames) config["durations"].fail("has one that is longer than any clip");
    return topology;
}

Dense read_head(const Json& config, const Checkpoint& checkpoint, const Topology& topology) {
    const std::size_t width = encoder_config(config)["hidden_size"].dimension();
    if (topology.ctc) return read_dense(checkpoint, "ctc_head", {topology.vocabulary, width, 1});
    return checkpoint.dense("encoder_projector", config["decoder_hidden_size"].dimension(), width);
}

NormalizedLogMel read_features(const std::filesystem::path& folder, std::size_t bins) {
    const Json nested = Json::load_if_present(folder / "processor_config.json")["feature_extractor"];
    const Json settings = (nested.present() ? nested : Json::load_if_present(folder / "preprocessor_config.json"))
                              .with_defaults(R"({"preemphasis": 0.97})");
    const std::pair<const char*, std::size_t> fixed[] = {{"sampling_rate", kSampleRate},
                                                         {"hop_length", kFrameSamples},
                                                         {"n_fft", NormalizedLogMel::kSize},
                                                         {"win_length", 400},
                                                         {"feature_size", bins}};
    for (const auto& [name, value] : fixed)
        if (settings[name].value_or(value) != value) settings[name].fail("must be " + std::to_string(value));
    return {bins, settings["preemphasis"].value_or(0.0F)};
}

}  // namespace

Utterance FrontEnd::operator()(std::span<const float> samples) const {
    const std::size_t mel_frames = samples.size() / kFrameSamples;
    if (mel_frames > Conformer::kMaxMelFrames) throw std::invalid_argument("the clip is too long for one window");
    return {log_mel(samples), kernels::divide_up(mel_frames, factor)};
}

Model::Model(const Json& config, std::shared_ptr<Backend> backend)
    : backend_(std::move(backend)),
      config_(config.with_defaults(is_type(config, "parakeet_ctc") ? kCtcDefaults : kTransducerDefaults)),
      topology_(read_topology(config_)),
      encoder_(encoder_config(config_), *backend_, read_head(config_, backend_->checkpoint(), topology_)),
      front_end_{read_features(config.file().parent_path(), encoder_.subsampling().mel_bins()),
                 encoder_.subsampling().factor()},
      description_(backend_->describe()) {
    if (!topology_.ctc) transducer_.emplace(config_, *backend_, topology_);
    description_["model_type"] = config["model_type"].as<std::string>();
}

void Model::run(std::span<const Grant> grants) {
    std::vector<Utterance*> utterances;
    std::vector<GreedySearch*> searches;
    for (const Grant& grant : grants) {
        if (grant.task->is_decoding())
            searches.push_back(&static_cast<Decoding*>(grant.task)->search);
        else
            utterances.push_back(static_cast<Encoding*>(grant.task)->utterance.get());
    }
    if (!utterances.empty()) encode(utterances);
    if (searches.empty()) return;
    if (!transducer_) {
        for (GreedySearch* search : searches)
            while (!search->done()) search->step(search->frame());
        return;
    }
    const kernels::Strided<const float> logits = transducer_->score(searches);
    for (std::size_t row = 0; row < searches.size(); ++row) searches[row]->step({logits[row], logits.stride});
}

}  // namespace vinostream::parakeet
