#include "graph/graph.hpp"

#include <algorithm>
#include <openvino/core/parallel.hpp>
#include <openvino/op/op.hpp>
#include <openvino/op/parameter.hpp>
#include <optional>
#include <utility>

#include "graph/runtime.hpp"
#include "platform/memory.hpp"
#include "platform/thread_pool.hpp"

namespace vinostream {
namespace {

/// Every op of ours. The CPU plugin knows nothing of it, and so calls `evaluate`.
class KernelOp : public ov::op::Op {
public:
    OPENVINO_OP("Kernel", "vinostream");

    KernelOp(const ov::OutputVector& inputs, ov::PartialShape shape, std::shared_ptr<const Graph::Kernel> kernel)
        : Op(inputs), shape_(std::move(shape)), kernel_(std::move(kernel)) {
        constructor_validate_and_infer_types();
    }

    void validate_and_infer_types() override {
        set_output_type(0, ov::element::f32,
                        {shape_.is_static() ? shape_[0] : get_input_partial_shape(0)[0], shape_[1]});
    }

    std::shared_ptr<ov::Node> clone_with_new_inputs(const ov::OutputVector& inputs) const override {
        return std::make_shared<KernelOp>(inputs, shape_, kernel_);
    }

    // Without an attribute that differs, OpenVINO may merge two ops that have the same inputs.
    bool visit_attributes(ov::AttributeVisitor& visitor) override {
        auto identity = reinterpret_cast<std::int64_t>(kernel_.get());
        visitor.on_attribute("kernel", identity);
        return true;
    }

    bool has_evaluate() const override { return true; }

    bool evaluate(ov::TensorVector& outputs, const ov::TensorVector& inputs) const override {
        if (shape_.is_dynamic())
            outputs[0].set_shape({inputs[0].get_shape()[0], static_cast<std::size_t>(shape_[1].get_length())});
        thread_local std::vector<const float*> data;
        data.clear();
        for (const ov::Tensor& input : inputs) data.push_back(static_cast<const float*>(input.data()));
        (*kernel_)(data, static_cast<float*>(outputs[0].data()));
        return true;
    }

private:
    ov::PartialShape shape_;
    std::shared_ptr<const Graph::Kernel> kernel_;
};

}  // namespace

struct Graph::State {
    struct Port {
        Value value;
        Memory memory;
        const float* bound = nullptr;
        std::size_t bound_rows = 0;
    };

    /// An input of the fused node, or else the output of one of its steps.
    struct Source {
        bool is_outer;
        std::size_t index;
    };
    struct Step {
        Kernel kernel;
        std::vector<Source> inputs;
    };
    struct Fusion {
        std::vector<Value> inputs;
        std::vector<Step> steps;
    };

    Shapes shapes;
    std::size_t threads;
    std::string device;
    std::vector<Port> inputs;
    Port output;
    ov::InferRequest request;
    std::optional<Fusion> fusing;
    std::size_t steps_fused_before = 0;
    /// What a fused node's steps hand to each other. All such nodes share it.
    std::vector<Memory> slots;

    Source source_of(const Value& value) {
        if (!value.node) return {false, step_of(value)};
        std::vector<Value>& outer = fusing->inputs;
        const std::size_t index = std::ranges::find(outer, value.node, &Value::node) - outer.begin();
        if (index == outer.size()) outer.push_back(value);
        return {true, index};
    }

    std::size_t step_of(const Value& value) const {
        if (!fusing || value.step <= steps_fused_before)
            throw std::logic_error("a value from inside a fused layer is used outside it");
        return value.step - steps_fused_before - 1;
    }

    ov::PartialShape shape_of(const Rows& rows, std::size_t width) const {
        const auto dimension = [](std::size_t size) { return ov::Dimension(static_cast<std::int64_t>(size)); };
        return {shapes == Shapes::Fixed ? dimension(rows.capacity) : ov::Dimension::dynamic(), dimension(width)};
    }

    /// The tensor to give the port for this run, or none if it has that already.
    ov::Tensor rebind(Port& port, float* data) const {
        const std::size_t rows = shapes == Shapes::Fixed ? port.value.rows->capacity : port.value.rows->count;
        if (port.bound == data && port.bound_rows == rows) return {};
        port.bound = data;
        port.bound_rows = rows;
        return {ov::element::f32, {rows, port.value.width}, data};
    }
};

Graph::Graph(Shapes shapes, std::size_t threads, std::string device)
    : state_(new State{shapes, threads, std::move(device)}) {}

Graph::~Graph() = default;

Value Graph::input(const Rows& rows, std::size_t width) {
    const Value value{std::make_shared<ov::op::v0::Parameter>(ov::element::f32, state_->shape_of(rows, width)), &rows,
                      width};
    state_->inputs.push_back({value, Memory(rows.capacity * width * sizeof(float))});
    return value;
}

Value Graph::op(const std::string& name, const std::vector<Value>& inputs, const Rows& rows, std::size_t width,
                Kernel kernel) {
    if (!state_->fusing) return add_node(name, inputs, rows, width, std::move(kernel));
    State::Step step{std::move(kernel)};
    for (const Value& input : inputs) step.inputs.push_back(state_->source_of(input));
    std::vector<State::Step>& steps = state_->fusing->steps;
    if (state_->slots.size() == steps.size()) state_->slots.emplace_back();
    state_->slots[steps.size()].at_least<float>(rows.capacity * width);
    steps.push_back(std::move(step));
    return {nullptr, &rows, width, state_->steps_fused_before + steps.size()};
}

Value Graph::fuse(const std::string& name, const Value& x, const std::function<Value(const Value&)>& build) {
    if (state_->shapes == Shapes::Exact || state_->fusing) return build(x);
    state_->fusing = State::Fusion{{x}};
    const Value y = build(x);
    const std::size_t needed = y.node ? 0 : state_->step_of(y) + 1;
    State::Fusion fusion = *std::exchange(state_->fusing, std::nullopt);
    state_->steps_fused_before += fusion.steps.size();
    if (y.node) return y;
    fusion.steps.resize(needed);
    return add_node(name, fusion.inputs, *y.rows, y.width,
                    [steps = std::move(fusion.steps), &slots = state_->slots](auto in, float* out) {
                        thread_local std::vector<const float*> inputs;
                        for (std::size_t i = 0; i < steps.size(); ++i) {
                            inputs.clear();
                            for (const auto& [is_outer, index] : steps[i].inputs)
                                inputs.push_back(is_outer ? in[index] : slots[index].template data<float>());
                            steps[i].kernel(inputs, i + 1 < steps.size() ? slots[i].template data<float>() : out);
                        }
                    });
}

Value Graph::add_node(const std::string& name, const std::vector<Value>& inputs, const Rows& rows, std::size_t width,
                      Kernel kernel) {
    // Between stock ops, OpenVINO's threads are the ones that are awake.
    if (state_->shapes == Shapes::Exact)
        kernel = [kernel = std::move(kernel)](auto in, float* out) {
            const ForeignPool pool([](std::size_t threads, const Work& work) {
                ov::parallel_nt_static(static_cast<int>(threads), [&](int seat, int) { work(seat); });
            });
            kernel(in, out);
        };
    ov::OutputVector sources;
    for (const Value& input : inputs) {
        if (!input.node) state_->step_of(input);  // which refuses it
        sources.push_back(input.node);
    }
    const auto node = std::make_shared<KernelOp>(sources, state_->shape_of(rows, width),
                                                 std::make_shared<const Kernel>(std::move(kernel)));
    node->set_friendly_name(name + "/" + std::to_string(node->get_instance_id()));
    return {node, &rows, width};
}

void Graph::compile(const Value& output) {
    ov::ParameterVector parameters;
    for (const State::Port& input : state_->inputs)
        parameters.push_back(ov::as_type_ptr<ov::op::v0::Parameter>(input.value.node));
    const auto model = std::make_shared<ov::Model>(ov::OutputVector{output.node}, parameters);
    state_->output.value = output;
    state_->request = vinostream::compile(model, state_->device, state_->threads).create_infer_request();
}

float* Graph::data(const Value& input) const {
    for (const State::Port& port : state_->inputs)
        if (port.value.node == input.node) return port.memory.data<float>();
    throw std::logic_error("not an input of this graph");
}

void Graph::run(float* out) {
    State& state = *state_;
    for (std::size_t i = 0; i < state.inputs.size(); ++i)
        if (const ov::Tensor tensor = state.rebind(state.inputs[i], state.inputs[i].memory.data<float>()))
            state.request.set_input_tensor(i, tensor);
    if (const ov::Tensor tensor = state.rebind(state.output, out)) state.request.set_output_tensor(tensor);
    state.request.infer();
}

}  // namespace vinostream
