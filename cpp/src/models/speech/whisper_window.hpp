#pragma once

#include <atomic>
#include <cmath>
#include <vector>

#include "graph/full_attention.hpp"
#include "models/speech/speech_model.hpp"
#include "platform/memory.hpp"

namespace vinostream {

/// A window of audio: its features until it is encoded, and from then on the keys and values that the decoder's
/// cross-attention reads. Heads are numbered through all layers.
class WhisperWindow final : public AudioWindow {
public:
    struct Sizes {
        kernels::HeadShape head;
        std::size_t heads;
        std::size_t alignment_heads;
        std::size_t tokens;
    };

    WhisperWindow(std::vector<float> features, const Sizes& sizes, bool exact)
        : features_(std::move(features)),
          sizes_(sizes),
          attention_(exact, sizes.head),
          heads_(std::make_shared<Memory>(sizes.heads * attention_.head_bytes(), Memory::Pages::Huge)),
          scores_(sizes.tokens * scores_per_token() * sizeof(float)) {}

    WhisperWindow(const WhisperWindow& whole, const std::vector<bool>& hidden)
        : sizes_(whole.sizes_), attention_(whole.attention_), heads_(whole.heads_), mask_(positions()) {
        for (std::size_t i = 0; i < hidden.size(); ++i) mask_[i] = hidden[i] ? -INFINITY : 0;
    }

    bool needs_encoding() const override { return !features_.empty(); }
    std::uint64_t salt(std::size_t) const override { return identity_; }
    std::span<const float> alignment_scores(std::size_t position) const override {
        return {scores(position, 0).data, scores_per_token()};
    }
    std::shared_ptr<Conditioning> masked(const std::vector<bool>& hidden) const override {
        return std::make_shared<WhisperWindow>(*this, hidden);
    }

    /// Null unless this is a masked view.
    const float* mask() const { return mask_.empty() ? nullptr : mask_.data(); }
    std::size_t positions() const { return sizes_.head.positions; }
    const std::vector<float>& features() const { return features_; }
    void mark_encoded() { std::vector<float>().swap(features_); }

    const FullAttention& attention() const { return attention_; }
    std::byte* head(std::size_t index) const { return heads_->data() + index * attention_.head_bytes(); }
    /// One alignment head's scores, a row for each token from `position` on.
    Strided<float> scores(std::size_t position, std::size_t alignment_head) const {
        return {scores_.data<float>() + position * scores_per_token() + alignment_head * positions(),
                scores_per_token()};
    }

private:
    std::size_t scores_per_token() const { return sizes_.alignment_heads * positions(); }

    static inline std::atomic<std::uint64_t> windows_made_ = 0;
    const std::uint64_t identity_ = ++windows_made_;
    std::vector<float> features_;
    Sizes sizes_;
    FullAttention attention_;
    std::shared_ptr<Memory> heads_;
    std::vector<float> mask_;
    Memory scores_;
};

}  // namespace vinostream
