#pragma once

#include <deque>
#include <functional>
#include <string>
#include <vector>

#include "graph/conv1d.hpp"
#include "graph/graph.hpp"

namespace vinostream {

/// Some channels of an op's output, which has a row for each point in time.
struct Signal {
    std::size_t op;
    std::size_t width;
    std::size_t first = 0;

    Signal channels(std::size_t from, std::size_t count) const { return {op, count, first + from}; }
};

/// A convolutional network over time, as a `Graph` of our ops. A run gives any interval of the output. Each op computes
/// only the rows that its consumers reach, so a long signal can be made piece by piece, with no state and little
/// overlap, and the pieces are bit for bit those of the whole.
class SignalGraph {
public:
    using Inputs = std::span<const Window<const float>>;
    using Kernel = std::function<void(Inputs, Window<float> out)>;

    explicit SignalGraph(std::size_t threads) : threads_(threads), graph_(Graph::Shapes::Fixed, threads) {}

    std::size_t threads() const { return threads_; }

    /// A row for each frame, or with `is_steady` a single one that holds at all times. Inputs come before all ops.
    Signal input(std::size_t width, bool is_steady = false);
    /// An op that looks `reach` rows to either side in its first input. Its kernel fills all of `out`.
    Signal op(const std::string& name, const std::vector<Signal>& inputs, std::size_t width, std::ptrdiff_t reach,
              Kernel kernel);
    /// The same, for a kernel that makes one row.
    Signal map(const std::string& name, const std::vector<Signal>& inputs, std::size_t width, std::ptrdiff_t reach,
               std::function<void(Inputs, std::ptrdiff_t time, float* out)> kernel);
    Signal concatenate(const std::vector<Signal>& parts);
    /// `filter(leaky_relu(x, slope))`, padded to keep its length, with up to two addends.
    Signal convolve(Signal x, PackedFilter filter, float slope = 1, std::vector<Signal> addends = {});
    /// A transposed convolution in polyphase form: the filter makes `factor` rows at once, from the present row and
    /// those before it. The first `cropped` rows are dropped.
    Signal upsample(Signal x, PackedFilter filter, float slope, std::size_t factor, std::size_t cropped);

    /// The output is the last op's. A run may ask for up to so many frames.
    void compile(std::size_t max_frames);
    /// The frames of the first input that these frames of the output depend on.
    Interval receptive_field(Interval frames, std::size_t length);
    /// Each input is a whole signal of `length` frames. `out` gets the rows of `frames`.
    void run(const std::vector<const float*>& inputs, std::size_t length, Interval frames, float* out);

private:
    struct Op {
        std::string name;
        std::vector<Signal> inputs;
        std::size_t width;
        /// Rows for each frame, or 0 if it is steady.
        std::ptrdiff_t rate;
        Kernel kernel;
        /// Its reach in its first input, and how it upsamples that.
        std::ptrdiff_t before = 0, after = 0, factor = 1, cropped = 0;
        /// In this run: the rows that are needed, and those that are computed, which may be a few more.
        Interval needed, computed;
        Rows rows{0};
        Value value;
    };

    Signal add(Op op);
    void propagate(Interval frames, std::size_t length);
    Window<const float> window(Signal signal, const float* data) const;

    std::size_t threads_;
    std::deque<Op> ops_;
    Graph graph_;
    Memory output_;
};

}  // namespace vinostream
