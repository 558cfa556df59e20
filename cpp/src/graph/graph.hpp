#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

namespace ov {
class Node;
}

namespace vinostream {

/// How many rows some values of a graph have in this run. The model sets `count`, and outlives the graph.
struct Rows {
    std::size_t capacity;
    std::size_t count = 0;
};

/// A matrix `[rows, width]` of floats that flows through a graph.
struct Value {
    std::shared_ptr<ov::Node> node;
    const Rows* rows = nullptr;
    std::size_t width = 0;
    /// Inside `Graph::fuse`, where there are no nodes: the op that made it, counted over all fused nodes from 1.
    std::size_t step = 0;
};

/// An OpenVINO model: built, compiled once, and then run by one thread at a time.
class Graph {
public:
    /// Our own ops skip the rows that a run doesn't use, so their shapes can stay fixed at the capacity. That spares
    /// every node the plugin's shape inference. Stock ops need exact shapes.
    enum class Shapes { Fixed, Exact };
    using Kernel = std::function<void(std::span<const float* const> inputs, float* out)>;

    Graph(Shapes shapes, std::size_t threads, std::string device = "CPU");
    ~Graph();

    Value input(const Rows& rows, std::size_t width);
    /// An op of our own. With exact shapes, it must have as many rows as its first input.
    Value op(const std::string& name, const std::vector<Value>& inputs, const Rows& rows, std::size_t width,
             Kernel kernel);
    /// With fixed shapes, makes one node of all the ops that `build` adds. Values from outside become its inputs,
    /// and only the result may be used afterwards. The plugin spends 4 microseconds on a node, since the weights sweep
    /// its records from the cache, and that is a seventh of a small model's step.
    Value fuse(const std::string& name, const Value& x, const std::function<Value(const Value&)>& build);
    void compile(const Value& output);

    /// Where the caller writes an input. It keeps its content from run to run.
    float* data(const Value& input) const;
    /// `out` has room for the output's whole capacity.
    void run(float* out);

private:
    Value add_node(const std::string& name, const std::vector<Value>& inputs, const Rows& rows, std::size_t width,
                   Kernel kernel);

    struct State;
    std::unique_ptr<State> state_;
};

}  // namespace vinostream
