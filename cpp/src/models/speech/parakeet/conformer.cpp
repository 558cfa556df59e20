#include "models/speech/parakeet/conformer.hpp"

#include <cmath>

#include "models/config.hpp"

namespace vinostream::parakeet {

Conformer::Conformer(const Json& config, Backend& backend, const Dense& head)
    : backend_(backend),
      checkpoint_(backend.checkpoint()),
      width_(config["hidden_size"].dimension()),
      heads_(read_divisor(config["num_attention_heads"], width_, "hidden_size")),
      hidden_(config["intermediate_size"].dimension()),
      taps_(config["conv_kernel_size"].dimension(255)),
      activation_(activation_of(config["hidden_act"])),
      subsampling_(config, backend),
      rows_{subsampling_.frames(kMaxMelFrames)},
      graph_(backend.graph_on_cpu()),
      input_(graph_->input(rows_, subsampling_.width())),
      encoded_(rows_.capacity * head.weight.rows * sizeof(float)) {
    if (taps_ % 2 == 0) config["conv_kernel_size"].fail("must be odd");
    const auto positions = relative_positions(subsampling_.frames(kMaxMelFrames), width_);
    const float scale = config["scale_input"].as<bool>() ? std::sqrt(static_cast<float>(width_)) : 1;

    Value x = graph_->linear(
        input_, {.weights = {scaled(subsampling_.projection(checkpoint_, width_), scale)}, .sensitive = true});
    for (std::size_t index = 0, layers = config["num_hidden_layers"].dimension(kMaxLayers); index < layers; ++index) {
        const std::string layer = "encoder.layers." + std::to_string(index) + ".";
        x = feed_forward(x, layer, "1");
        x = attention(x, layer, positions);
        x = convolution(x, layer);
        x = feed_forward(x, layer, "2");
        x = graph_->norm(x, norm(layer + "norm_out"));
    }
    output_ = graph_->linear(x, {.weights = {head}, .sensitive = true});
    graph_->compile(output_);
}

Value Conformer::feed_forward(const Value& x, const std::string& layer, const std::string& number) {
    const std::string name = layer + "feed_forward" + number;
    const Value expanded = graph_->linear(x, {.norm = norm(layer + "norm_feed_forward" + number),
                                              .weights = {checkpoint_.dense(name + ".linear1", hidden_, width_)},
                                              .activation = activation_});
    const Dense half_step = scaled(checkpoint_.dense(name + ".linear2", width_, hidden_), 0.5F);
    return graph_->linear(expanded, {.weights = {half_step}, .residual = x});
}

Value Conformer::attention(const Value& x, const std::string& layer,
                           const std::shared_ptr<RelativePositions>& positions) {
    const std::string name = layer + "self_attn.";
    const auto square = [&](const char* part) { return checkpoint_.dense(name + part, width_, width_); };
    const auto bias = [&](const char* part) {
        return checkpoint_.tensor(name + part, {heads_, width_ / heads_}).values();
    };
    // The bias towards content joins the queries' own, and so is taken out of that towards positions.
    Dense queries = square("q_proj");
    queries.bias.resize(width_);
    std::vector<float> to_content = bias("bias_u"), to_positions = bias("bias_v");
    for (std::size_t i = 0; i < width_; ++i) {
        queries.bias[i] += to_content[i];
        to_positions[i] -= to_content[i];
    }

    const Value qkv = graph_->linear(
        x, {.norm = norm(layer + "norm_self_att"), .weights = {queries, square("k_proj"), square("v_proj")}});
    const RelativeAttention attend(backend_, heads_, positions, square("relative_k_proj").weight, to_positions);
    const Value attended = graph_->op("relative attention", {qkv}, rows_, width_,
                                      [this, attend](auto in, float* out) { attend.run(clips_, in[0], out); });
    return graph_->linear(attended, {.weights = {square("o_proj")}, .residual = x});
}

Value Conformer::convolution(const Value& x, const std::string& layer) {
    const std::string name = layer + "conv.";
    const Dense glu = read_dense(checkpoint_, name + "pointwise_conv1", {2 * width_, width_, 1});
    const Value gated = graph_->linear(x, {.norm = norm(layer + "norm_conv"),
                                           .weights = {glu.slice(width_, width_)},
                                           .activation = Activation::Sigmoid,
                                           .gated = glu.slice(0, width_)});
    ChannelFilters filters(read_dense(checkpoint_, name + "depthwise_conv", {width_, 1, taps_}), activation_);
    filters.fold(checkpoint_, name + "norm");
    const Value filtered = graph_->op("depthwise convolution", {gated}, rows_, width_,
                                      [this, filters](auto in, float* out) { filter_in_time(filters, in[0], out); });
    return graph_->linear(
        filtered, {.weights = {read_dense(checkpoint_, name + "pointwise_conv2", {width_, width_, 1})}, .residual = x});
}

void Conformer::filter_in_time(const ChannelFilters& filters, const float* x, float* out) const {
    constexpr std::size_t kRows = 24;
    parallel_for(backend_.threads(), kernels::divide_up(rows_.count, kRows), [&](std::size_t task) {
        std::vector<const float*> inputs(taps_);
        auto clip = clips_.begin();
        for (std::size_t row = task * kRows; row < std::min(rows_.count, (task + 1) * kRows); ++row) {
            while (row >= clip->end) ++clip;
            for (std::size_t tap = 0, at = row - taps_ / 2; tap < taps_; ++tap, ++at)  // wraps around before row 0
                inputs[tap] = at >= clip->begin && at < clip->end ? x + at * width_ : filters.zeros.data();
            filters.apply(inputs.data(), out + row * width_);
        }
    });
}

void Conformer::encode(std::span<Utterance* const> batch) {
    while (!batch.empty()) {
        std::size_t count = 1, frames = batch[0]->frames;
        while (count < batch.size() && (frames += batch[count]->frames) <= rows_.capacity) ++count;
        run(batch.first(count));
        batch = batch.subspan(count);
    }
}

void Conformer::run(std::span<Utterance* const> batch) {
    clips_.clear();
    rows_.count = 0;
    for (const Utterance* utterance : batch) {
        subsampling_.run(utterance->values, graph_->data(input_) + rows_.count * input_.width);
        clips_.push_back({rows_.count, rows_.count + utterance->frames});
        rows_.count = clips_.back().end;
    }
    const kernels::Strided<float> encoded{encoded_.data<float>(), output_.width};
    graph_->run(encoded.data);
    for (std::size_t i = 0; i < batch.size(); ++i)
        batch[i]->values = std::vector<float>(encoded[clips_[i].begin], encoded[clips_[i].end]);
}

}  // namespace vinostream::parakeet
