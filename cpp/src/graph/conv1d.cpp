#include "graph/conv1d.hpp"

#include <algorithm>

#include "platform/work_stealing.hpp"

namespace vinostream {
namespace {

/// The moments of a signal's blocks of rows, which any thread may measure.
class BlockMoments {
public:
    BlockMoments(std::size_t rows, std::size_t block_rows, std::size_t channels)
        : rows_(rows),
          block_rows_(block_rows),
          channels_(channels),
          means_(kernels::divide_up(rows, block_rows) * channels),
          squares_(means_.size()) {}

    void measure(std::size_t block, kernels::Strided<const float> x, std::size_t begin, std::size_t end) {
        const std::size_t at = block * channels_ + begin;
        kernels::active().column_moments({x.data + begin, x.stride}, rows_of(block), end - begin, &means_[at],
                                         &squares_[at]);
    }

    /// In order, so that the threads make no difference.
    Moments merged() const {
        std::vector<double> sums(channels_), squares(channels_);
        for (std::size_t block = 0; block * block_rows_ < rows_; ++block) {
            const auto rows = static_cast<double>(rows_of(block));
            for (std::size_t c = 0, at = block * channels_; c < channels_; ++c, ++at) {
                sums[c] += rows * means_[at];
                squares[c] += rows * means_[at] * means_[at] + squares_[at];
            }
        }
        Moments moments;
        for (std::size_t c = 0; c < channels_; ++c) {
            const double mean = sums[c] / static_cast<double>(rows_);
            moments.means.push_back(static_cast<float>(mean));
            moments.variances.push_back(static_cast<float>(squares[c] / static_cast<double>(rows_) - mean * mean));
        }
        return moments;
    }

private:
    std::size_t rows_of(std::size_t block) const { return std::min(block_rows_, rows_ - block * block_rows_); }

    std::size_t rows_, block_rows_, channels_;
    std::vector<float> means_, squares_;
};

template <class Task>
void share_out(std::size_t threads, std::size_t tasks, const Task& task) {
    StealingQueue queue(tasks, threads, 1, 1);
    on_threads(queue.threads(), [&](std::size_t seat) {
        while (const TaskRange claimed = queue.claim(seat)) task(claimed.begin);
    });
}

}  // namespace

Moments Moments::of(Window<const float> x, std::size_t channels) {
    BlockMoments moments(x.times.size(), x.times.size(), channels);
    moments.measure(0, {x.data, x.stride}, 0, channels);
    return moments.merged();
}

void PackedFilter::pack(std::size_t threads, const std::function<void(std::size_t, kernels::Strided<float>)>& read) {
    using namespace kernels;
    const QuantizedConv1d& quantized = active().quantized_conv1d;
    const std::size_t panel = is_quantized_ ? quantized.panel : shape.outputs == 1 ? 1 : active().filter_panel;
    const std::size_t inputs = round_up(shape.inputs, is_quantized_ ? kGroupColumns : kFilterInputs);
    const std::size_t size = shape.taps * inputs, panels = divide_up(shape.outputs, panel);
    const std::size_t bytes = is_quantized_ ? quantized.panel_bytes(view()) : panel * size * sizeof(float);
    bias_.resize(shape.outputs);
    weights_ = Memory(panels * bytes);
    parallel_for(threads, panels, [&](std::size_t index) {
        std::vector<float> plain(panel * size);
        for (std::size_t i = 0; i < std::min(panel, shape.outputs - index * panel); ++i)
            read(index * panel + i, {&plain[i * size], inputs});
        if (is_quantized_) return quantized.pack_panel(view(), plain.data(), weights_.data() + index * bytes);
        float* out = weights_.data<float>() + index * panel * size;
        for (std::size_t group = 0; group < inputs; group += kFilterInputs)
            for (std::size_t tap = 0; tap < shape.taps; ++tap)
                for (std::size_t input = group; input < group + kFilterInputs; ++input)
                    for (std::size_t i = 0; i < panel; ++i) *out++ = plain[i * size + tap * inputs + input];
    });
}

void PackedFilter::apply(std::size_t threads, Window<const float> x, std::ptrdiff_t before,
                         const kernels::Preactivation& preactivation, std::span<const Window<const float>> addends,
                         Window<float> out, Moments* moments) const {
    using namespace kernels;
    const QuantizedConv1d& quantized = active().quantized_conv1d;
    const Filter filter = view();
    // A block's staged input fits the first-level cache where a signal is narrow, and so has many rows.
    constexpr std::size_t kStagedBytes = 30 << 10, kPartOutputs = 32;
    const std::size_t block_rows =
        kConv1dRows * (is_quantized_ ? std::clamp<std::size_t>(kStagedBytes / kConv1dRows / shape.inputs, 5, 20) : 8);
    const std::size_t blocks = divide_up(out.times.size(), block_rows);
    // With few rows the threads share the outputs out too, though in f32 each part then stages its input again.
    const std::size_t part = is_quantized_                           ? quantized.panel
                             : threads == 1 || blocks >= 8 * threads ? shape.outputs
                                                                     : kPartOutputs;
    const std::size_t parts = divide_up(shape.outputs, part);

    const auto work_for = [&](std::size_t block, std::size_t first) {
        thread_local Scratch scratch;
        const std::ptrdiff_t time = out.times.begin + static_cast<std::ptrdiff_t>(block * block_rows);
        const Interval real{std::max(time - before, x.times.begin), x.times.end};
        Conv1d work{
            .input = {real.size() ? x[real.begin] : nullptr, x.stride},
            .input_rows = real.size(),
            .padding = Interval{time - before, real.begin}.size(),
            .preactivation = preactivation,
            .rows = std::min(block_rows, Interval{time, out.times.end}.size()),
            .begin = first,
            .end = std::min(first + part, shape.outputs),
            .out = {out[time], out.stride},
            .scratch =
                scratch.at_least<float>((block_rows + kConv1dRows + span()) * round_up(shape.inputs, kGroupColumns)),
        };
        for (std::size_t i = 0; i < addends.size(); ++i) work.addends[i] = {addends[i][time], addends[i].stride};
        return work;
    };

    Strided<std::byte> staged;
    if (is_quantized_) {
        thread_local Scratch memory;
        staged.stride = quantized.staged_bytes(filter, block_rows);
        staged.data = memory.at_least<std::byte>(blocks * staged.stride);
        share_out(threads, blocks, [&](std::size_t i) { quantized.stage(filter, work_for(i, 0), staged[i]); });
    }
    // Weights that outgrow a core's cache are read once, each panel for all blocks in turn.
    const bool is_by_panel = is_quantized_ && weights_.size() > (512 << 10);
    BlockMoments measured(moments ? out.times.size() : 0, block_rows, shape.outputs);
    share_out(threads, blocks * parts, [&](std::size_t task) {
        const std::size_t block = is_by_panel ? task % blocks : task / parts;
        const Conv1d work = work_for(block, (is_by_panel ? task / blocks : task % parts) * part);
        is_quantized_ ? quantized.multiply(filter, work, staged[block]) : active().conv1d(filter, work);
        if (moments) measured.measure(block, {work.out.data, work.out.stride}, work.begin, work.end);
    });
    if (moments) *moments = measured.merged();
}

}  // namespace vinostream
