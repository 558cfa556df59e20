#pragma once

#include "core/json.hpp"
#include "graph/full_attention.hpp"
#include "models/image/pixart_conditions.hpp"

namespace vinostream {

/// PixArt's diffusion transformer (Chen et al., 2023). The patches of all rows of a batch lie end to end, so that
/// pictures of any sizes and at any timesteps share its products.
class PixArtTransformer final : public Denoiser {
public:
    /// The options are resolved. `scale` is the VAE's.
    PixArtTransformer(const Json& given, Checkpoint checkpoint, const ModelOptions& options, std::size_t text_width,
                      std::size_t scale);

    std::size_t channels() const { return channels_; }
    std::size_t patch() const { return patch_; }
    /// The side of the latent that it was trained on.
    std::size_t sample_size() const { return sample_size_; }
    std::size_t weight_bytes() const { return graph_->parameters() * (backend_.exact() ? sizeof(float) : 1); }
    /// Its working memory for each patch: all that a block's ops give.
    std::size_t patch_bytes() const { return 22 * width_ * sizeof(float); }

    void predict(std::span<const Row> rows, const Abandoned& abandoned) override;

private:
    using Inputs = std::span<const float* const>;

    /// A row of the batch, with where its patches and its tokens begin.
    struct Sequence {
        const Row* row;
        std::size_t first_patch, patches, first_token;
        std::vector<float> modulation;
    };
    /// One of the modulator's parts, and what a block adds to it.
    struct Term {
        Modulator::Part part;
        std::vector<float> offset;
    };
    /// A value of a latent: its index there and its channel, its patch in the batch, and its place within that.
    struct Place {
        std::size_t index, channel, patch, within;
    };

    Value embed_patches();
    Value project_text(const Json& config, std::size_t text_width);
    Value build_block(const std::string& name, Value x, const Value& text, Activation activation, float epsilon);
    Value cross_attention(const std::string& name, const Value& x, const Value& text);
    Value project_out(const Value& x);
    Value exact_op(const Value& x, const Dense& dense, const std::optional<Value>& residual = {});
    Value modulated_norm(const Value& x, const Term& shift, const Term& scale, float epsilon);
    Value gated_sum(const Value& x, const Value& y, const Term& gate);
    std::vector<float> evaluate(const Term& term, const Sequence& sequence) const;
    void for_each_value(const Sequence& sequence, const std::function<void(const Place&)>& visit) const;
    void append(const Row& row);

    Backend backend_;
    std::size_t heads_, head_dim_, width_, channels_, out_channels_, patch_, sample_size_, scale_;
    double position_span_;
    std::optional<Modulator> modulator_;
    Rows patches_{kMaxPatches}, tokens_{kPassRows * kMaxPromptTokens};
    /// The patches that have more than one token to attend to, and those with one more row for each other sequence.
    Rows queries_{kMaxPatches}, answers_{kMaxPatches};
    std::vector<Sequence> sequences_;
    const Abandoned* abandoned_ = nullptr;
    std::unique_ptr<Layers> graph_;
    Value latent_input_, position_input_, text_input_;
    Memory output_;
};

}  // namespace vinostream
