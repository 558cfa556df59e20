#include "models/speech/onnx_network.hpp"

#include "graph/runtime.hpp"

namespace vinostream {
namespace {

class StockNetwork final : public NetworkModel {
public:
    StockNetwork(ov::CompiledModel model, std::size_t lanes) {
        while (requests_.size() < lanes) requests_.push_back(model.create_infer_request());
    }

    std::size_t lanes() const override { return requests_.size(); }

    std::vector<Floats> infer(std::span<const Floats* const> inputs) override {
        for (std::size_t i = 0; i < inputs.size(); ++i) {
            std::ranges::copy(*inputs[i], requests_[i].get_input_tensor().data<float>());
            requests_[i].start_async();
        }
        std::vector<Floats> outputs;
        for (std::size_t i = 0; i < inputs.size(); ++i) {
            requests_[i].wait();
            const ov::Tensor output = requests_[i].get_output_tensor();
            outputs.emplace_back(output.data<const float>(), output.data<const float>() + output.get_size());
        }
        return outputs;
    }

private:
    std::vector<ov::InferRequest> requests_;
};

}  // namespace

std::unique_ptr<NetworkModel> compile_network(const std::shared_ptr<ov::Model>& model, std::size_t threads,
                                              std::size_t lanes) {
    const ov::AnyMap streams{ov::num_streams(static_cast<int>(lanes))};
    return std::make_unique<StockNetwork>(compile(model, "CPU", threads, streams), lanes);
}

}  // namespace vinostream
