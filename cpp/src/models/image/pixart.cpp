#include "models/image/pixart.hpp"

#include <algorithm>

#include "models/config.hpp"
#include "platform/parallel.hpp"

namespace vinostream {
namespace {

constexpr std::string_view kPixArtDefaults = R"({
    "num_attention_heads": 16, "attention_head_dim": 72, "in_channels": 4, "out_channels": 8, "num_layers": 28,
    "sample_size": 128, "patch_size": 2, "activation_fn": "gelu-approximate", "norm_type": "ada_norm_single",
    "norm_eps": 1e-6, "attention_type": "default"})";
constexpr std::size_t kMaxFactor = 1024;

/// It is bound by arithmetic, not by memory, so 4 bits would only cost accuracy.
ModelOptions with_eight_bits(ModelOptions options) {
    if (options.weights == "int4") options.weights = "int8";
    return options;
}

void for_each_patch(std::size_t threads, std::size_t patches, const std::function<void(std::size_t)>& visit) {
    constexpr std::size_t kTogether = 32;
    parallel_for(threads, kernels::divide_up(patches, kTogether), [&](std::size_t task) {
        for (std::size_t i = task * kTogether; i < std::min(patches, (task + 1) * kTogether); ++i) visit(i);
    });
}

}  // namespace

PixArtTransformer::PixArtTransformer(const Json& given, Checkpoint checkpoint, const ModelOptions& options,
                                     std::size_t text_width, std::size_t scale)
    : backend_(std::move(checkpoint), with_eight_bits(options)), scale_(scale), graph_(backend_.graph_on_cpu()) {
    const Json config = given.with_defaults(kPixArtDefaults);
    heads_ = config["num_attention_heads"].dimension(kMaxFactor);
    head_dim_ = config["attention_head_dim"].dimension(kMaxFactor);
    width_ = heads_ * head_dim_;
    channels_ = config["in_channels"].dimension(kMaxFactor);
    sample_size_ = config["sample_size"].dimension(kMaxFactor);
    patch_ = read_divisor(config["patch_size"], sample_size_, "sample_size");
    const Json stretch = config["interpolation_scale"];
    const std::size_t trained_patches = sample_size_ / patch_,
                      usual_stretch = std::max<std::size_t>(sample_size_ / 64, 1);
    position_span_ = static_cast<double>(trained_patches) /
                     (stretch.present() ? read_positive(stretch) : static_cast<double>(usual_stretch));

    const auto activation = config["activation_fn"].as<std::string>();
    if (activation != "gelu-approximate" && activation != "gelu") refuse_if_set(config["activation_fn"]);
    if (config["norm_type"].as<std::string>() != "ada_norm_single") refuse_if_set(config["norm_type"]);
    if (config["attention_type"].as<std::string>() != "default") refuse_if_set(config["attention_type"]);
    refuse_if_set(config["norm_elementwise_affine"]);
    if (width_ % 4) config["attention_head_dim"].fail("times the heads must be a multiple of 4");
    out_channels_ = config["out_channels"].value_or(channels_);
    if (out_channels_ != channels_ && out_channels_ != 2 * channels_)
        config["out_channels"].fail("must be in_channels, or twice that");

    modulator_.emplace(backend_, width_, config["use_additional_conditions"].value_or(sample_size_ == 128));
    const Value text = project_text(config, text_width);
    Value x = embed_patches();
    for (std::size_t index = 0; index < config["num_layers"].dimension(kMaxLayers); ++index)
        x = graph_->fuse("block", x, [&](const Value& input) {
            return build_block("transformer_blocks." + std::to_string(index) + ".", input, text,
                               activation == "gelu" ? Activation::Gelu : Activation::GeluTanh,
                               config["norm_eps"].as<float>());
        });
    x = project_out(x);
    graph_->compile(x);
    output_.at_least<float>(patches_.capacity * x.width);
    backend_.save_packed_weights();
}

Value PixArtTransformer::embed_patches() {
    const Checkpoint& checkpoint = backend_.checkpoint();
    latent_input_ = graph_->input(patches_, channels_ * patch_ * patch_);
    position_input_ = graph_->input(patches_, width_);
    return exact_op(latent_input_,
                    {checkpoint.tensor("pos_embed.proj.weight", {width_, channels_, patch_, patch_}),
                     checkpoint.vector("pos_embed.proj.bias", width_)},
                    position_input_);
}

Value PixArtTransformer::project_text(const Json& config, std::size_t text_width) {
    const Checkpoint& checkpoint = backend_.checkpoint();
    text_input_ = graph_->input(tokens_, text_width);
    if (!config["caption_channels"].present()) return text_input_;
    if (config["caption_channels"].dimension() != text_width)
        config["caption_channels"].fail("must be the text encoder's d_model, " + std::to_string(text_width));
    const Value hidden =
        graph_->linear(text_input_, {.weights = {checkpoint.dense("caption_projection.linear_1", width_, text_width)},
                                     .activation = Activation::GeluTanh});
    return graph_->linear(hidden, {.weights = {checkpoint.dense("caption_projection.linear_2", width_, width_)}});
}

Value PixArtTransformer::build_block(const std::string& name, Value x, const Value& text, Activation activation,
                                     float epsilon) {
    using enum Modulator::Part;
    const Checkpoint& checkpoint = backend_.checkpoint();
    const Tensor table = checkpoint.tensor(name + "scale_shift_table", {kEmbedding, width_});
    const auto term = [&](Modulator::Part part) { return Term{part, table.slice(part, 1).values()}; };
    const auto square = [&](const char* layer) { return checkpoint.dense(name + layer, width_, width_); };

    Value y = modulated_norm(x, term(kAttentionShift), term(kAttentionScale), epsilon);
    y = graph_->linear(y, {.weights = {square("attn1.to_q"), square("attn1.to_k"), square("attn1.to_v")}});
    y = graph_->op("attention", {y}, patches_, width_, [this](Inputs in, float* out) {
        for (const Sequence& each : sequences_)
            attend_to_all(backend_.threads(),
                          {backend_.exact(), {head_dim_, each.patches}, FullAttention::Queries::Many}, heads_,
                          in[0] + each.first_patch * 3 * width_, out + each.first_patch * width_);
    });
    x = gated_sum(x, graph_->linear(y, {.weights = {square("attn1.to_out.0")}}), term(kAttentionGate));
    x = cross_attention(name + "attn2.", x, text);

    y = modulated_norm(x, term(kMlpShift), term(kMlpScale), epsilon);
    y = graph_->linear(
        y, {.weights = {checkpoint.dense(name + "ff.net.0.proj", 4 * width_, width_)}, .activation = activation});
    y = graph_->linear(y, {.weights = {checkpoint.dense(name + "ff.net.2", width_, 4 * width_)}});
    return gated_sum(x, y, term(kMlpGate));
}

// An empty prompt, which is the usual negative one, is a single token. Whatever a patch asks of that, the answer is its
// value. Such sequences come last, take no queries, and have one row of answers for all their patches.
Value PixArtTransformer::cross_attention(const std::string& name, const Value& x, const Value& text) {
    const auto dense = [&](const char* layer, const Value& of) {
        return backend_.checkpoint().dense(name + layer, width_, of.width);
    };
    Value asking = x;
    asking.rows = &queries_;
    const Value queries = graph_->linear(asking, {.weights = {dense("to_q", x)}});
    const Value keys_and_values = graph_->linear(text, {.weights = {dense("to_k", text), dense("to_v", text)}});
    const Value answers =
        graph_->op("cross attention", {queries, keys_and_values}, answers_, width_, [this](Inputs in, float* out) {
            for (const Sequence& each : sequences_) {
                const float* keys = in[1] + each.first_token * 2 * width_;
                if (each.first_patch >= queries_.count) {
                    out = std::copy_n(keys + width_, width_, out);
                    continue;
                }
                attend_across(backend_.threads(),
                              {backend_.exact(), {head_dim_, each.row->text->tokens}, FullAttention::Queries::Many},
                              heads_, each.patches, {in[0] + each.first_patch * width_, width_}, {keys, 2 * width_},
                              out);
                out += each.patches * width_;
            }
        });
    const Value projected = graph_->linear(answers, {.weights = {dense("to_out.0", x)}});
    return graph_->op("sum", {x, projected}, patches_, width_, [this](Inputs in, float* out) {
        for (const float* answer = in[1]; const Sequence& each : sequences_) {
            const bool is_shared = each.first_patch >= queries_.count;
            for_each_patch(backend_.threads(), each.patches, [&](std::size_t patch) {
                const std::size_t at = (each.first_patch + patch) * width_;
                kernels::active().blend(in[0] + at, 1, answer + (is_shared ? 0 : patch * width_), 1, width_, out + at);
            });
            answer += (is_shared ? 1 : each.patches) * width_;
        }
    });
}

Value PixArtTransformer::project_out(const Value& x) {
    const Tensor table = backend_.checkpoint().tensor("scale_shift_table", {2, width_});
    const auto term = [&](std::size_t row) { return Term{Modulator::kEmbedding, table.slice(row, 1).values()}; };
    return exact_op(modulated_norm(x, term(0), term(1), 1e-6f),
                    backend_.checkpoint().dense("proj_out", patch_ * patch_ * out_channels_, width_));
}

Value PixArtTransformer::exact_op(const Value& x, const Dense& dense, const std::optional<Value>& residual) {
    return graph_->op(dense.weight.name, residual ? std::vector{x, *residual} : std::vector{x}, patches_,
                      dense.weight.rows, [this, layer = exact_linear(backend_, dense)](Inputs in, float* out) {
                          layer.run(backend_.threads(), patches_.count, in[0], in.size() > 1 ? in[1] : nullptr, out);
                      });
}

std::vector<float> PixArtTransformer::evaluate(const Term& term, const Sequence& sequence) const {
    std::vector<float> sum(width_);
    kernels::active().blend(term.offset.data(), 1, &sequence.modulation[term.part * width_], 1, width_, sum.data());
    return sum;
}

Value PixArtTransformer::modulated_norm(const Value& x, const Term& shift, const Term& scale, float epsilon) {
    return graph_->op("norm", {x}, patches_, width_, [=, this](Inputs in, float* out) {
        if ((*abandoned_)()) {  // with no rows, the rest of the graph takes no time
            sequences_.clear();
            patches_.count = tokens_.count = queries_.count = answers_.count = 0;
        }
        for (const Sequence& each : sequences_) {
            Norm norm{evaluate(scale, each), evaluate(shift, each), epsilon, true};
            for (float& weight : norm.weight) ++weight;
            for_each_patch(backend_.threads(), each.patches, [&](std::size_t patch) {
                const std::size_t at = (each.first_patch + patch) * width_;
                norm.apply(in[0] + at, out + at);
            });
        }
    });
}

Value PixArtTransformer::gated_sum(const Value& x, const Value& y, const Term& gate) {
    return graph_->op("gate", {x, y}, patches_, width_, [=, this](Inputs in, float* out) {
        for (const Sequence& each : sequences_) {
            const std::vector<float> gains = evaluate(gate, each);
            for_each_patch(backend_.threads(), each.patches, [&](std::size_t patch) {
                const std::size_t at = (each.first_patch + patch) * width_;
                kernels::active().finish({.values = in[1] + at, .gated = gains.data(), .residual = in[0] + at}, width_,
                                         out + at);
            });
        }
    });
}

void PixArtTransformer::for_each_value(const Sequence& sequence, const std::function<void(const Place&)>& visit) const {
    const Extent extent = sequence.row->extent;
    for (std::size_t index = 0; index < channels_ * extent.area(); ++index) {
        const std::size_t y = index % extent.area() / extent.width, x = index % extent.width;
        visit({index, index / extent.area(), sequence.first_patch + y / patch_ * (extent.width / patch_) + x / patch_,
               y % patch_ * patch_ + x % patch_});
    }
}

void PixArtTransformer::append(const Row& row) {
    const Extent grid{row.extent.height / patch_, row.extent.width / patch_};
    sequences_.push_back({&row, patches_.count, grid.area(), tokens_.count,
                          (*modulator_)(row.timestep, {row.extent.height * scale_, row.extent.width * scale_})});
    for_each_value(sequences_.back(), [&, out = graph_->data(latent_input_)](const Place& at) {
        out[(at.patch * channels_ + at.channel) * patch_ * patch_ + at.within] = row.latent[at.index];
    });
    write_positions(grid, position_span_, width_, graph_->data(position_input_) + patches_.count * width_);
    std::ranges::copy(row.text->values, graph_->data(text_input_) + tokens_.count * text_input_.width);
    patches_.count += grid.area();
    tokens_.count += row.text->tokens;
}

void PixArtTransformer::predict(std::span<const Row> rows, const Abandoned& abandoned) {
    const auto has_one_answer = [&](const Row& row) { return row.text->tokens == 1 && backend_.fused(); };
    abandoned_ = &abandoned;
    sequences_.clear();
    patches_.count = tokens_.count = 0;
    for (const Row& row : rows)
        if (!has_one_answer(row)) append(row);
    queries_.count = patches_.count;
    answers_.count = patches_.count + rows.size() - sequences_.size();
    for (const Row& row : rows)
        if (has_one_answer(row)) append(row);

    graph_->run(output_.data<float>());
    // Any channels beyond the latent's hold a learned variance, which no solver of ours uses.
    for (const Sequence& each : sequences_)
        for_each_value(each, [&](const Place& at) {
            each.row->prediction[at.index] =
                output_.data<float>()[(at.patch * patch_ * patch_ + at.within) * out_channels_ + at.channel];
        });
}

}  // namespace vinostream
