#include <gtest/gtest.h>

#include <future>

#include "graph/graph.hpp"

namespace vinostream::testing {
namespace {

const Rows kOneRow{1, 1};

Value minus(Graph& graph, const Value& a, const Value& b) {
    return graph.op("minus", {a, b}, kOneRow, 1, [](auto in, float* out) { *out = *in[0] - *in[1]; });
}

TEST(Fuse, WiresAValueFromOutsideTheLayer) {
    Graph graph(Graph::Shapes::Fixed, 1);
    const Value x = graph.input(kOneRow, 1), other = graph.input(kOneRow, 1), outer = minus(graph, other, x);
    const auto layer = [&](const Value& in) { return minus(graph, minus(graph, in, other), outer); };
    graph.compile(graph.fuse("second", graph.fuse("first", x, layer), layer));
    *graph.data(x) = 100;
    *graph.data(other) = 1;
    float out = 0;
    // As in an engine. OpenVINO never frees what it keeps for the main thread, and LeakSanitizer would report that.
    std::async(std::launch::async, [&] { graph.run(&out); }).get();
    EXPECT_EQ(out, 100 + 2 * (-1 + 99));
}

TEST(Fuse, RefusesAValueFromInsideAnotherLayer) {
    Graph graph(Graph::Shapes::Fixed, 1);
    const Value x = graph.input(kOneRow, 1);
    Value inner;
    const Value y =
        graph.fuse("first", x, [&](const Value& in) { return minus(graph, inner = minus(graph, in, in), in); });
    EXPECT_THROW(minus(graph, y, inner), std::logic_error);
    EXPECT_THROW(graph.fuse("second", y, [&](const Value& in) { return minus(graph, in, inner); }), std::logic_error);
}

}  // namespace

}  // namespace vinostream::testing
