#include "models/speech/parakeet/transducer.hpp"

#include "models/config.hpp"

namespace vinostream::parakeet {

Transducer::Transducer(const Json& config, Backend& backend, const Topology& topology)
    : threads_(backend.threads()),
      width_(config["decoder_hidden_size"].dimension()),
      activation_(activation_of(config["hidden_act"])),
      embedding_(backend.checkpoint().tensor("decoder.embedding.weight", {topology.vocabulary, width_})),
      projection_(free_linear(backend, backend.checkpoint().dense("decoder.decoder_projector", width_, width_))),
      joint_(free_linear(backend, backend.checkpoint().dense("joint.head", topology.logits(), width_))) {
    for (std::size_t layer = 0; layer < config["num_decoder_layers"].dimension(kMaxLayers); ++layer) {
        const auto gates = [&](const std::string& source) {
            const std::string suffix = source + "_l" + std::to_string(layer);
            return free_linear(backend,
                               {backend.checkpoint().tensor("decoder.lstm.weight_" + suffix, {4 * width_, width_}),
                                backend.checkpoint().vector("decoder.lstm.bias_" + suffix, 4 * width_)});
        };
        layers_.push_back({gates("ih"), gates("hh")});
    }
}

void Transducer::predict(std::span<Predictor* const> batch) {
    const std::size_t rows = batch.size();
    if (rows == 0) return;
    const kernels::Strided<float> inputs{inputs_.at_least<float>(rows * width_), width_};
    const kernels::Strided<float> hidden{hidden_.at_least<float>(rows * width_), width_};
    const kernels::Strided<float> gates{gates_.at_least<float>(rows * 4 * width_), 4 * width_};
    auto* partial = partial_.at_least<float>(rows * 4 * width_);
    for (std::size_t row = 0; row < rows; ++row) {
        batch[row]->memory.resize((1 + 2 * layers_.size()) * width_);
        embedding_.read_rows(*std::exchange(batch[row]->unread, std::nullopt), 1, inputs[row]);
    }
    for (std::size_t layer = 0; layer < layers_.size(); ++layer) {
        const auto state = [&](std::size_t row) { return &batch[row]->memory[(1 + 2 * layer) * width_]; };
        for (std::size_t row = 0; row < rows; ++row) std::copy_n(state(row), width_, hidden[row]);
        layers_[layer].of_hidden.run(threads_, rows, hidden.data, nullptr, partial);
        layers_[layer].of_input.run(threads_, rows, inputs.data, partial, gates.data);
        for (std::size_t row = 0; row < rows; ++row) {
            kernels::active().lstm_cell(gates[row], width_, state(row) + width_, state(row));
            std::copy_n(state(row), width_, inputs[row]);
        }
    }
    projection_.run(threads_, rows, inputs.data, nullptr, hidden.data);
    for (std::size_t row = 0; row < rows; ++row) std::copy_n(hidden[row], width_, batch[row]->memory.data());
}

kernels::Strided<const float> Transducer::score(std::span<GreedySearch* const> searches) {
    std::vector<Predictor*> behind;
    for (GreedySearch* search : searches)
        if (search->predictor().unread) behind.push_back(&search->predictor());
    predict(behind);

    auto* joined = inputs_.at_least<float>(searches.size() * width_);
    auto* logits = logits_.at_least<float>(searches.size() * joint_.outputs());
    for (std::size_t row = 0; row < searches.size(); ++row)
        kernels::active().finish({searches[row]->frame().data(), searches[row]->predictor().memory.data(), activation_},
                                 width_, joined + row * width_);
    joint_.run(threads_, searches.size(), joined, nullptr, logits);
    return {logits, joint_.outputs()};
}

}  // namespace vinostream::parakeet
