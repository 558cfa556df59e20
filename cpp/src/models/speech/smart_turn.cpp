#include "models/speech/smart_turn.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "graph/backend.hpp"
#include "graph/runtime.hpp"
#include "media/log_mel.hpp"
#include "models/speech/onnx_network.hpp"

asm(".pushsection .rodata\n"
    "vinostream_smart_turn_file: .incbin \"" VINOSTREAM_SMART_TURN_FILE
    "\"\n"
    "vinostream_smart_turn_end:\n"
    ".popsection");
extern "C" [[gnu::visibility("hidden")]] const char vinostream_smart_turn_file[], vinostream_smart_turn_end[];

namespace vinostream {
namespace {

class SmartTurn final : public TurnModel {
public:
    explicit SmartTurn(std::size_t threads) : network_(compile_network(read(), threads, 1)) {}

    float probability(std::span<const float> samples) override {
        const std::vector<float> features = log_mel_(standardised(samples), kFrames);
        Floats input(features.size());
        for (std::size_t i = 0; i < features.size(); ++i) input[i % kBins * kFrames + i / kBins] = features[i];
        const std::vector<Floats> outputs = network_.submit({std::move(input)}, Priority::interactive).result().items;
        return outputs.empty() ? 1 : outputs[0][0];  // it is cancelled only as the process ends
    }

private:
    static constexpr std::size_t kBins = 80, kFrames = TurnModel::kFrames;

    static std::shared_ptr<ov::Model> read() {
        const std::string file(vinostream_smart_turn_file, vinostream_smart_turn_end);
        std::shared_ptr<ov::Model> model = runtime().read_model(file, ov::Tensor());
        model->reshape(ov::PartialShape{1, kBins, kFrames});
        return model;
    }

    /// With silence before it, as in training.
    static std::vector<float> standardised(std::span<const float> samples) {
        std::vector<float> window(kFrames * kFrameSamples);
        std::ranges::copy_backward(samples.last(std::min(samples.size(), window.size())), window.end());
        const auto size = static_cast<double>(window.size());
        const double mean = std::reduce(window.begin(), window.end(), 0.0) / size;
        const double square = std::inner_product(window.begin(), window.end(), window.begin(), 0.0) / size;
        const double deviation = std::sqrt(std::max(square - mean * mean, 0.0) + 1e-7);
        for (float& sample : window) sample = static_cast<float>((sample - mean) / deviation);
        return window;
    }

    const LogMel log_mel_{kBins};
    Network network_;
};

}  // namespace

std::unique_ptr<TurnModel> load_smart_turn(const ModelOptions& options) {
    return std::make_unique<SmartTurn>(*resolve(options).threads);
}

}  // namespace vinostream
