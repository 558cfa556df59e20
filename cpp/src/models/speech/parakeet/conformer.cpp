#include "models/speech/parakeet/conformer.hpp"

#include <cmath>

#include "models/config.hpp"

namespace vinostream::parakeet {
namespace {

std::string layer_name(std::size_t index) {
    return "encoder.layers." + std::to_string(index) + ".";
}

/// Replaces all but the first `kept` values.
void write_after(std::vector<float>& values, std::size_t kept, const float* begin, const float* end) {
    values.resize(kept);
    values.insert(values.end(), begin, end);
}

}  // namespace

Conformer::Conformer(const Json& config, Backend& backend, const Dense& head)
    : backend_(backend),
      checkpoint_(backend.checkpoint()),
      layers_(config["num_hidden_layers"].dimension(kMaxLayers)),
      width_(config["hidden_size"].dimension()),
      heads_(read_divisor(config["num_attention_heads"], width_, "hidden_size")),
      hidden_(config["intermediate_size"].dimension()),
      taps_(config["conv_kernel_size"].dimension(255)),
      activation_(activation_of(config["hidden_act"])),
      subsampling_(config, backend),
      rows_{std::max(subsampling_.frames(kMaxMelFrames), step_frames())},
      graph_(backend.graph_on_cpu()),
      input_(graph_->input(rows_, subsampling_.width())),
      encoded_(rows_.capacity * head.weight.rows * sizeof(float)) {
    if (taps_ % 2 == 0) config["conv_kernel_size"].fail("must be odd");
    const auto positions = relative_positions(subsampling_.frames(kMaxMelFrames), width_);
    const float scale = config["scale_input"].as<bool>() ? std::sqrt(static_cast<float>(width_)) : 1;

    Value x = graph_->linear(
        input_, {.weights = {scaled(subsampling_.projection(checkpoint_, width_), scale)}, .sensitive = true});
    for (std::size_t index = 0; index < layers_; ++index) {
        const std::string layer = layer_name(index);
        x = feed_forward(x, layer, "1");
        x = attention(x, index, positions);
        x = convolution(x, index);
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

Value Conformer::attention(const Value& x, std::size_t index, const std::shared_ptr<RelativePositions>& positions) {
    const std::string layer = layer_name(index), name = layer + "self_attn.";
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
    const RelativeAttention relative(backend_, heads_, positions, square("relative_k_proj").weight, to_positions);
    const Value attended =
        graph_->op("relative attention", {qkv}, rows_, width_,
                   [this, relative, index](auto in, float* out) { attend(relative, index, in[0], out); });
    return graph_->linear(attended, {.weights = {square("o_proj")}, .residual = x});
}

void Conformer::attend(const RelativeAttention& attention, std::size_t layer, const float* qkv, float* out) const {
    std::vector<RelativeAttention::Sequence> sequences;
    for (const Utterance* utterance : batch_)
        sequences.push_back({clips_[sequences.size()], utterance->kept,
                             utterance->context ? &utterance->context->layers[layer].attention : nullptr});
    attention.run(sequences, qkv, out);
}

Value Conformer::convolution(const Value& x, std::size_t index) {
    const std::string layer = layer_name(index), name = layer + "conv.";
    const Dense glu = read_dense(checkpoint_, name + "pointwise_conv1", {2 * width_, width_, 1});
    const Value gated = graph_->linear(x, {.norm = norm(layer + "norm_conv"),
                                           .weights = {glu.slice(width_, width_)},
                                           .activation = Activation::Sigmoid,
                                           .gated = glu.slice(0, width_)});
    ChannelFilters filters(read_dense(checkpoint_, name + "depthwise_conv", {width_, 1, taps_}), activation_);
    filters.fold(checkpoint_, name + "norm");
    const Value filtered =
        graph_->op("depthwise convolution", {gated}, rows_, width_,
                   [this, filters, index](auto in, float* out) { filter_in_time(filters, index, in[0], out); });
    return graph_->linear(
        filtered, {.weights = {read_dense(checkpoint_, name + "pointwise_conv2", {width_, width_, 1})}, .residual = x});
}

void Conformer::filter_in_time(const ChannelFilters& filters, std::size_t layer, const float* x, float* out) const {
    std::vector<const float*> sources;  // of each clip's first frame
    for (const Utterance* utterance : batch_) {
        const TaskRange rows = clips_[sources.size()];
        sources.push_back(x + rows.begin * width_);
        if (!utterance->context) continue;
        std::vector<float>& gated = utterance->context->layers[layer].gated;
        write_after(gated, utterance->kept * width_, sources.back(), x + rows.end * width_);
        sources.back() = gated.data();
    }
    const std::size_t task_rows = std::clamp<std::size_t>(rows_.count / backend_.threads() / 2, 4, 24);
    parallel_for(backend_.threads(), kernels::divide_up(rows_.count, task_rows), [&](std::size_t task) {
        std::vector<const float*> inputs(taps_);
        for (std::size_t row = task * task_rows, clip = 0; row < std::min(rows_.count, (task + 1) * task_rows); ++row) {
            while (row >= clips_[clip].end) ++clip;
            const std::size_t frame = batch_[clip]->kept + row - clips_[clip].begin;
            for (std::size_t tap = 0, at = frame - taps_ / 2; tap < taps_; ++tap, ++at)  // wraps around before frame 0
                inputs[tap] = at < batch_[clip]->frames ? sources[clip] + at * width_ : filters.zeros.data();
            filters.apply(inputs.data(), out + row * width_);
        }
    });
}

void Conformer::encode(std::span<Utterance* const> batch) {
    while (!batch.empty()) {
        std::size_t count = 1, frames = batch[0]->new_frames();
        while (count < batch.size() && (frames += batch[count]->new_frames()) <= rows_.capacity) ++count;
        run(batch.first(count));
        batch = batch.subspan(count);
    }
}

void Conformer::run(std::span<Utterance* const> batch) {
    batch_ = batch;
    clips_.clear();
    rows_.count = 0;
    for (const Utterance* utterance : batch) {
        if (utterance->context) utterance->context->layers.resize(layers_);
        subsampling_.run(utterance->values, utterance->kept, graph_->data(input_) + rows_.count * input_.width);
        clips_.push_back({rows_.count, rows_.count + utterance->new_frames()});
        rows_.count = clips_.back().end;
    }
    const kernels::Strided<float> encoded{encoded_.data<float>(), output_.width};
    graph_->run(encoded.data);
    for (std::size_t i = 0; i < batch.size(); ++i) {
        Utterance& utterance = *batch[i];
        std::vector<float> frames = utterance.context ? std::move(utterance.context->encoded) : std::vector<float>();
        write_after(frames, utterance.kept * encoded.stride, encoded[clips_[i].begin], encoded[clips_[i].end]);
        if (utterance.context) utterance.context->encoded = frames;
        utterance.values = std::move(frames);
    }
}

}  // namespace vinostream::parakeet
