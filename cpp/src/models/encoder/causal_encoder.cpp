#include "models/encoder/causal_encoder.hpp"

#include <numeric>

namespace vinostream {
namespace {

/// Nothing outlives a pass, so each hands out the cache's blocks from the first.
class CausalEncoder final : public Encoder {
public:
    explicit CausalEncoder(std::unique_ptr<Decoder> decoder) : decoder_(std::move(decoder)) {
        const ModelInfo& model = decoder_->info();
        const PerKind<std::size_t> bytes = decoder_->block_bytes(kBlockTokens);
        if (model.long_above || bytes[CacheKind::State])
            throw std::invalid_argument("a language model with recurrent layers or LongRoPE cannot embed texts");
        info = {model.vocabulary, std::min(model.context, kLongestText), decoder_->output_width(), model.description};
        blocks_.resize(std::max(kernels::divide_up(info.context, kBlockTokens), kPassTokens));
        const std::size_t block_bytes = bytes[CacheKind::Full] + bytes[CacheKind::Sliding];
        info.description["cache_size"] = static_cast<double>(blocks_.size() * block_bytes) / 1e9;
        std::iota(blocks_.begin(), blocks_.end(), BlockId());
        decoder_->reserve_cache({{blocks_.size(), blocks_.size(), 0}}, kBlockTokens);
    }

    const float* forward(std::span<const Encoding> texts) override {
        std::vector<Chunk> chunks;
        std::size_t taken = 0;
        for (const Encoding& text : texts) {
            const auto own = std::span(blocks_).subspan(taken, kernels::divide_up(text.tokens.size(), kBlockTokens));
            chunks.push_back(
                {.tokens = text.tokens, .blocks = own, .outputs = text.tokens.size(), .sliding_blocks = own});
            taken += own.size();
        }
        touched_ = std::max(touched_, taken);
        return decoder_->forward(chunks).data;
    }

    void rest() override {
        for (const BlockId block : std::span(blocks_).first(std::exchange(touched_, 0)))
            for (const CacheKind kind : {CacheKind::Full, CacheKind::Sliding}) decoder_->discard_block(kind, block);
    }

private:
    static constexpr std::size_t kBlockTokens = kernels::kPageTokens;
    /// A text is one step, which nothing interrupts, and its cache is a gigabyte at this length even in a small model.
    static constexpr std::size_t kLongestText = 8192;

    std::unique_ptr<Decoder> decoder_;
    std::vector<BlockId> blocks_;
    std::size_t touched_ = 0;
};

}  // namespace

std::unique_ptr<Encoder> causal_encoder(std::unique_ptr<Decoder> decoder) {
    return std::make_unique<CausalEncoder>(std::move(decoder));
}

}  // namespace vinostream
