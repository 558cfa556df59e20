// The rate of the linear layers, on random weights of the shapes that people run.

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstring>
#include <random>
#include <string>
#include <vector>

#include "graph/fused_linear.hpp"
#include "platform/limits.hpp"
#include "weights/matrix.hpp"

using namespace vinostream;
using kernels::Format;

namespace {

const std::size_t kThreads = usable_cores();
/// More than any last-level cache keeps.
constexpr std::size_t kStreamBytes = 256 << 20;

template <class Work>
double seconds(const Work& work) {
    const auto start = std::chrono::steady_clock::now();
    work();
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

double median(std::vector<double> values) {
    std::ranges::sort(values);
    return values[values.size() / 2];
}

std::vector<float> random_values(std::size_t count) {
    std::minstd_rand generator(1);
    std::vector<float> values(count);
    for (float& value : values) value = std::uniform_real_distribution<float>(-1, 1)(generator);
    return values;
}

struct Shape {
    const char* name;
    std::size_t width, qkv, hidden;
    bool gated;
};

/// The four products of a layer, with their norms, activation and residuals.
class Layer {
public:
    /// Takes its weights from `free`, and moves that on.
    Layer(const Shape& shape, Format format, std::byte*& free) {
        const auto weights = [&](std::size_t outputs, std::size_t inputs) {
            const kernels::Matrix matrix{format, outputs, inputs, free};
            const std::size_t strip_bytes = packed_bytes(matrix) / strip_count(matrix);
            pack_matrix({format, kernels::kStripRows, inputs}, random_values(kernels::kStripRows * inputs).data(),
                        inputs, 1, free);
            for (std::size_t strip = 1; strip < strip_count(matrix); ++strip)
                std::memcpy(free + strip * strip_bytes, free, strip_bytes);
            free += kernels::round_up(packed_bytes(matrix), 64);
            parameters += outputs * inputs;
            return FusedLinear::Weights{matrix, {}};
        };
        const Norm norm{std::vector<float>(shape.width, 1), {}, 1e-5f, !shape.gated};
        products_.push_back({norm, weights(shape.qkv, shape.width), Activation::None, {}});
        products_.push_back({{}, weights(shape.width, shape.width), Activation::None, {}});
        products_.push_back({norm, weights(shape.hidden, shape.width),
                             shape.gated ? Activation::Silu : Activation::Gelu,
                             shape.gated ? std::optional(weights(shape.hidden, shape.width)) : std::nullopt});
        products_.push_back({{}, weights(shape.width, shape.hidden), Activation::None, {}});
    }

    void run(std::size_t rows, const float* in, float* out) const {
        for (std::size_t i = 0; i < products_.size(); ++i)
            products_[i].run(kThreads, rows, in, i % 2 ? in : nullptr, out);
    }

    std::size_t parameters = 0;

private:
    std::vector<FusedLinear> products_;
};

/// One row is bound by memory, so it goes through many layers. Many rows are bound by arithmetic.
void report(const Shape& shape, Format format, std::size_t rows, const Memory& memory) {
    std::vector<Layer> layers;
    std::byte* free = memory.data();
    do {
        layers.emplace_back(shape, format, free);
    } while (rows == 1 && free - memory.data() < std::ptrdiff_t{kStreamBytes});
    const std::vector<float> in = random_values(rows * shape.hidden);
    std::vector<float> out(in.size());
    const double work = rows == 1 ? free - memory.data() : 2. * rows * layers[0].parameters;
    std::vector<double> rates(15);
    for (double& rate : rates)
        rate = work / seconds([&] {
                   for (const Layer& layer : layers) layer.run(rows, in.data(), out.data());
               });
    std::printf("| %s | %s | %zu | %.0f %s |\n", shape.name, format == Format::Int8 ? "int8" : "int4", rows,
                median(rates) / 1e9, rows == 1 ? "GB/s" : "GOP/s");
}

}  // namespace

int main() {
    const Memory memory(2 * kStreamBytes, Memory::Pages::Huge);
    std::printf("%s, %zu threads\n\n", kernels::active().name, kThreads);
    std::printf("| Layer of | Weights | Rows | Rate |\n|---|---|---|---|\n");
    for (const Shape& shape :
         {Shape{"SmolLM2-135M", 576, 960, 1536, true}, Shape{"Llama 3.2 3B", 3072, 5120, 8192, true}}) {
        report(shape, Format::Int8, 1, memory);
        report(shape, Format::Int4, 1, memory);
        report(shape, Format::Int8, 256, memory);
        report(shape, Format::Int4, 256, memory);
    }
    report({"whisper-base's encoder", 512, 1536, 2048, false}, Format::Int8, 1500, memory);
    report({"whisper-large-v3-turbo's encoder", 1280, 3840, 5120, false}, Format::Int8, 1500, memory);
}
