#include "models/speech/parakeet/subsampling.hpp"

#include <bit>

#include "platform/memory.hpp"
#include "platform/parallel.hpp"

namespace vinostream::parakeet {

Subsampling::Subsampling(const Json& config, Backend& backend)
    : threads_(backend.threads()),
      channels_(config["subsampling_conv_channels"].dimension(1 << 14)),
      kernel_(config["subsampling_conv_kernel_size"].dimension(15)),
      stride_(config["subsampling_conv_stride"].dimension(4)),
      bins_{config["num_mel_bins"].dimension(1024)} {
    const std::size_t nominal = config["subsampling_factor"].dimension(64), stages = std::bit_width(nominal) - 1;
    if (stages == 0) config["subsampling_factor"].fail("must be at least 2");
    if (kernel_ % 2 == 0) config["subsampling_conv_kernel_size"].fail("must be odd");
    const Activation activation = activation_of(config["subsampler_hidden_act"]);
    const auto read = [&](std::size_t index, std::size_t inputs, std::size_t size) {
        const std::string name = "encoder.subsampling.layers." + std::to_string(index);
        return read_dense(backend.checkpoint(), name, {channels_, inputs, size, size});
    };
    filters_.emplace_back(read(0, 1, kernel_), activation, /*one_input_channel=*/true);
    for (std::size_t stage = 1; stage < stages; ++stage) {
        filters_.emplace_back(read(3 * stage - 1, 1, kernel_), Activation::None);
        pointwise_.push_back(free_linear(backend, read(3 * stage, channels_, 1), activation));
    }
    for (std::size_t stage = 0; stage < stages; ++stage) {
        bins_.push_back(shrunk(bins_.back(), 1));
        factor_ *= stride_;
    }
}

std::size_t Subsampling::shrunk(std::size_t size, std::size_t stages) const {
    while (stages-- > 0) size = kernels::divide_up(size, stride_);
    return size;
}

Dense Subsampling::projection(const Checkpoint& checkpoint, std::size_t outputs) const {
    Dense dense = checkpoint.dense("encoder.subsampling.linear", outputs, width());
    dense.weight = rewritten(dense.weight, [bins = bins_.back(), channels = channels_](std::span<float> row) {
        const std::vector<float> by_channel(row.begin(), row.end());
        for (std::size_t i = 0; i < row.size(); ++i) row[i % bins * channels + i / bins] = by_channel[i];
    });
    return dense;
}

/// One thread's way through consecutive frames. Level 0 is the features, and each stage makes the next level.
class Subsampling::Cascade {
public:
    Cascade(const Subsampling& network, std::span<const float> features)
        : network_(network), features_(features), held_(network.filters_.size() * network.kernel_, SIZE_MAX) {
        thread_local Scratch memory;
        const std::size_t row_floats = network.bins_[1] * network.channels_;
        rows_ = {memory.at_least<float>((held_.size() + 1) * row_floats), row_floats};
    }

    void compute(std::size_t level, std::size_t time, float* out) {
        const std::size_t kernel = network_.kernel_, stride = network_.stride_;
        const std::size_t bins = network_.bins_[level - 1], depth = level == 1 ? 1 : network_.channels_;
        const ChannelFilters& filters = network_.filters_[level - 1];
        // Before the first row or bin, an index wraps around to beyond the last.
        std::vector<const float*> rows(kernel), inputs(filters.taps);
        for (std::size_t i = 0; i < kernel; ++i) rows[i] = row(level - 1, time * stride + i - kernel / 2);

        float* filtered = level == 1 ? out : rows_[held_.size()];
        for (std::size_t bin = 0; bin < network_.bins_[level]; ++bin) {
            const float** input = inputs.data();
            for (const float* source : rows)
                for (std::size_t i = 0, at = bin * stride - kernel / 2; i < kernel; ++i, ++at)
                    *input++ = source && at < bins ? source + at * depth : filters.zeros.data();
            filters.apply(inputs.data(), filtered + bin * filters.channels);
        }
        if (level > 1) network_.pointwise_[level - 2].run(1, network_.bins_[level], filtered, nullptr, out);
    }

private:
    /// Null beyond the ends.
    const float* row(std::size_t level, std::size_t time) {
        if (time >= network_.shrunk(features_.size() / network_.mel_bins(), level)) return nullptr;
        if (level == 0) return &features_[time * network_.mel_bins()];
        const std::size_t slot = level * network_.kernel_ + time % network_.kernel_;
        if (std::exchange(held_[slot], time) != time) compute(level, time, rows_[slot]);
        return rows_[slot];
    }

    const Subsampling& network_;
    std::span<const float> features_;
    /// The time of the row in each slot. The one row beyond the slots is scratch.
    std::vector<std::size_t> held_;
    kernels::Strided<float> rows_;
};

void Subsampling::run(std::span<const float> features, std::size_t first, float* out) const {
    constexpr std::size_t kFrames = 12;  // each task computes a few rows at its edge again
    const std::size_t count = frames(features.size() / mel_bins()) - first;
    parallel_for(threads_, kernels::divide_up(count, kFrames), [&](std::size_t task) {
        Cascade cascade(*this, features);
        for (std::size_t frame = task * kFrames; frame < std::min(count, (task + 1) * kFrames); ++frame)
            cascade.compute(filters_.size(), first + frame, out + frame * width());
    });
}

}  // namespace vinostream::parakeet
