#include "graph/conv1d.hpp"

#include <algorithm>

#include "platform/work_stealing.hpp"

namespace vinostream {

void PackedFilter::apply(std::size_t threads, Window<const float> x, std::ptrdiff_t before, float slope,
                         std::span<const Window<const float>> addends, Window<float> out) const {
    using namespace kernels;
    // A block's input fits the first-level cache where a signal is narrow, and so has many rows.
    constexpr std::size_t kBlockRows = 8 * kConv1dRows, kPartOutputs = 32;
    const std::size_t blocks = divide_up(out.times.size(), kBlockRows);
    // With few rows the threads share the outputs out too, though each part then stages its input again.
    const std::size_t part = threads == 1 || blocks >= 8 * threads ? shape.outputs : kPartOutputs;
    const std::size_t parts = divide_up(shape.outputs, part);
    const Filter filter{weights_.data<float>(), bias_.data(), shape.inputs, shape.taps, shape.dilation};

    const auto compute = [&](std::size_t task) {
        thread_local Scratch scratch;
        const std::ptrdiff_t time = out.times.begin + static_cast<std::ptrdiff_t>(task / parts * kBlockRows);
        const Interval real{std::max(time - before, x.times.begin), x.times.end};
        Conv1d work{
            .input = {real.size() ? x[real.begin] : nullptr, x.stride},
            .input_rows = real.size(),
            .padding = Interval{time - before, real.begin}.size(),
            .slope = slope,
            .rows = std::min(kBlockRows, Interval{time, out.times.end}.size()),
            .begin = task % parts * part,
            .end = std::min(task % parts * part + part, shape.outputs),
            .out = {out[time], out.stride},
            .scratch = scratch.at_least<float>((kBlockRows + span()) * round_up(shape.inputs, kFilterInputs)),
        };
        for (std::size_t i = 0; i < addends.size(); ++i) work.addends[i] = {addends[i][time], addends[i].stride};
        active().conv1d(filter, work);
    };
    StealingQueue queue(blocks * parts, threads, 1, 1);
    on_threads(queue.threads(), [&](std::size_t seat) {
        while (const TaskRange tasks = queue.claim(seat)) compute(tasks.begin);
    });
}

}  // namespace vinostream
