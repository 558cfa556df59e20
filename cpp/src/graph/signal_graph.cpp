#include "graph/signal_graph.hpp"

#include <algorithm>
#include <stdexcept>

#include "platform/parallel.hpp"

namespace vinostream {

Signal SignalGraph::add(Op op) {
    ops_.push_back(std::move(op));
    return {ops_.size() - 1, ops_.back().width};
}

Signal SignalGraph::input(std::size_t width, bool is_steady) {
    return add({"input", {}, width, is_steady ? 0 : 1});
}

Signal SignalGraph::op(const std::string& name, const std::vector<Signal>& inputs, std::size_t width,
                       std::ptrdiff_t reach, Kernel kernel) {
    return add({name, inputs, width, ops_[inputs[0].op].rate, std::move(kernel), reach, reach});
}

Signal SignalGraph::map(const std::string& name, const std::vector<Signal>& inputs, std::size_t width,
                        std::ptrdiff_t reach, std::function<void(Inputs, std::ptrdiff_t, float*)> kernel) {
    return op(name, inputs, width, reach, [this, kernel = std::move(kernel)](Inputs in, Window<float> out) {
        constexpr std::ptrdiff_t kRows = 32;
        parallel_for(threads_, kernels::divide_up(out.times.size(), kRows), [&](std::size_t task) {
            const std::ptrdiff_t begin = out.times.begin + static_cast<std::ptrdiff_t>(task) * kRows;
            for (auto time = begin; time < std::min(begin + kRows, out.times.end); ++time) kernel(in, time, out[time]);
        });
    });
}

Signal SignalGraph::concatenate(const std::vector<Signal>& parts) {
    std::size_t width = 0;
    for (const Signal& part : parts) width += part.width;
    return map("concatenate", parts, width, 0, [parts](Inputs in, std::ptrdiff_t time, float* out) {
        for (std::size_t i = 0; i < parts.size(); ++i) out = std::copy_n(in[i][time], parts[i].width, out);
    });
}

Signal SignalGraph::convolve(Signal x, PackedFilter filter, float slope, std::vector<Signal> addends) {
    const auto shared = std::make_shared<PackedFilter>(std::move(filter));
    const std::ptrdiff_t before = shared->span() / 2;
    if (std::ranges::any_of(addends, [&](const Signal& each) { return each.width != shared->shape.outputs; }))
        throw std::invalid_argument("a residual connection joins layers of different widths");
    addends.insert(addends.begin(), x);
    return op("convolution", addends, shared->shape.outputs, shared->span() - before,
              [=, this](Inputs in, Window<float> out) {
                  shared->apply(threads_, in[0], before, {slope}, in.subspan(1), out);
              });
}

Signal SignalGraph::upsample(Signal x, PackedFilter filter, float slope, std::size_t factor, std::size_t cropped) {
    const auto shared = std::make_shared<PackedFilter>(std::move(filter));
    const auto by = static_cast<std::ptrdiff_t>(factor), shift = static_cast<std::ptrdiff_t>(cropped);
    const auto kernel = [=, this](Inputs in, Window<float> out) {
        const Interval times{(out.times.begin + shift) / by, (out.times.end + shift) / by};
        shared->apply(threads_, in[0], shared->span(), {slope}, {}, {out.data, shared->shape.outputs, times});
    };
    return add(
        {"upsample", {x}, shared->shape.outputs / factor, ops_[x.op].rate * by, kernel, shared->span(), 0, by, shift});
}

void SignalGraph::propagate(Interval frames, std::size_t length) {
    for (Op& op : ops_) op.needed = {PTRDIFF_MAX, 0};
    ops_.back().needed = {frames.begin * ops_.back().rate, frames.end * ops_.back().rate};
    for (auto op = ops_.rbegin(); op != ops_.rend(); ++op) {
        const std::ptrdiff_t end = static_cast<std::ptrdiff_t>(length) * op->rate;
        op->needed = end ? Interval{std::max<std::ptrdiff_t>(op->needed.begin, 0), std::min(op->needed.end, end)}
                         : Interval{0, 1};
        const Interval steps{(op->needed.begin + op->cropped) / op->factor,
                             (op->needed.end + op->cropped + op->factor - 1) / op->factor};
        op->computed = {steps.begin * op->factor - op->cropped, steps.end * op->factor - op->cropped};
        for (std::size_t i = 0; i < op->inputs.size(); ++i) {
            Interval& needed = ops_[op->inputs[i].op].needed;
            needed.begin = std::min(needed.begin, steps.begin - (i == 0 ? op->before : 0));
            needed.end = std::max(needed.end, steps.end + (i == 0 ? op->after : 0));
        }
    }
}

Window<const float> SignalGraph::window(Signal signal, const float* data) const {
    const Op& op = ops_[signal.op];
    const Window<const float> computed{data + signal.first, op.rate ? op.width : 0, op.computed};
    return {computed[op.needed.begin], computed.stride, op.needed};
}

void SignalGraph::compile(std::size_t max_frames) {
    // An interval needs the most rows where no edge of the signal cuts its receptive field short.
    constexpr std::ptrdiff_t kFarFromEdges = 1 << 20;
    propagate({kFarFromEdges, kFarFromEdges + static_cast<std::ptrdiff_t>(max_frames)}, 2 * kFarFromEdges);
    for (Op& op : ops_) {
        op.rows.capacity = op.computed.size();
        std::vector<Value> values;
        for (const Signal& input : op.inputs) values.push_back(ops_[input.op].value);
        const auto kernel = [this, &op](std::span<const float* const> data, float* out) {
            std::vector<Window<const float>> inputs;
            for (const Signal& input : op.inputs) inputs.push_back(window(input, data[inputs.size()]));
            op.kernel(inputs, {out, op.width, op.computed});
        };
        op.value = op.kernel ? graph_.op(op.name, values, op.rows, op.width, kernel) : graph_.input(op.rows, op.width);
    }
    output_.at_least<float>(ops_.back().rows.capacity * ops_.back().width);
    graph_.compile(ops_.back().value);
}

Interval SignalGraph::receptive_field(Interval frames, std::size_t length) {
    propagate(frames, length);
    return ops_.front().needed;
}

void SignalGraph::run(const std::vector<const float*>& inputs, std::size_t length, Interval frames, float* out) {
    propagate(frames, length);
    for (std::size_t i = 0; i < ops_.size() && !ops_[i].kernel; ++i) {
        const Op& input = ops_[i];
        std::copy_n(inputs[i] + input.needed.begin * input.width, input.needed.size() * input.width,
                    graph_.data(input.value));
    }
    graph_.run(output_.data<float>());
    const Window<const float> result = window({ops_.size() - 1}, output_.data<float>());
    std::copy_n(result.data, result.times.size() * result.stride, out);
}

}  // namespace vinostream
