#include "graph/integer_matmul.hpp"

#include <chrono>
#include <cstdlib>
#include <cstring>
#include <openvino/op/constant.hpp>
#include <openvino/op/convert.hpp>
#include <openvino/op/fake_quantize.hpp>
#include <openvino/op/matmul.hpp>
#include <openvino/op/parameter.hpp>
#include <stdexcept>

#include "graph/runtime.hpp"
#include "weights/matrix.hpp"

namespace vinostream {
namespace {

/// Fewer rows don't repay laying the weights out anew, which keeps a second copy of them out of memory.
constexpr std::size_t kLeastMatMulRows = 96;
constexpr std::size_t kMatMulOutputs = 4 * kernels::kPanelOutputs;

/// `[rows, columns]` by `[outputs, columns]`, as bytes. A FakeQuantize that changes no byte is what makes the plugin
/// sum in integers and give floats; it then drops that op.
ov::InferRequest compile_matmul() {
    namespace op = ov::op::v0;
    ov::ParameterVector sides;
    const auto side = [&] {
        sides.push_back(std::make_shared<op::Parameter>(ov::element::i8, ov::PartialShape::dynamic(2)));
        const auto low = op::Constant::create(ov::element::f32, {}, {-128});
        const auto high = op::Constant::create(ov::element::f32, {}, {127});
        return std::make_shared<op::FakeQuantize>(std::make_shared<op::Convert>(sides.back(), ov::element::f32), low,
                                                  high, low, high, 256);
    };
    const auto activations = side(), weights = side();
    const ov::OutputVector sums{std::make_shared<op::MatMul>(activations, weights, false, true)};
    return compile(std::make_shared<ov::Model>(sums, sides), "CPU", 1).create_infer_request();
}

bool wins_trial() {
    constexpr std::size_t kRows = 192, kColumns = 1024;
    const kernels::Kernels& own = kernels::active();
    kernels::Matrix matrix{kernels::Format::Int8, kMatMulOutputs, kColumns};
    const Memory weights(packed_bytes(matrix)), activations(kRows * own.activation_bytes(matrix.format, kColumns));
    const Memory out(kRows * matrix.rows * sizeof(float)), scratch(kernels::kScratchFloats * sizeof(float));
    // Pages that were never written are all one page of zeros, which would flatter both.
    for (const Memory* memory : {&weights, &activations}) std::memset(memory->data(), 0, memory->size());
    matrix.strips = weights.data();
    const auto fastest = [&](auto project) {
        auto best = std::chrono::steady_clock::duration::max();
        for (int attempt = 0; attempt < 6; ++attempt) {
            const auto start = std::chrono::steady_clock::now();
            project({&matrix},
                    {activations.data(), kRows, 0, matrix.rows, nullptr, out.data<float>(), scratch.data<float>()});
            best = std::min(best, std::chrono::steady_clock::now() - start);
        }
        return best;
    };
    return fastest(project_with_openvino) <= fastest(own.project);
}

bool choose_openvino() {
    const std::string choice = matmul_choice();
    return kernels::active().dot_products && (choice == "openvino" || (choice == "faster" && wins_trial()));
}

}  // namespace

std::string matmul_choice() {
    const char* variable = std::getenv("VINOSTREAM_MATMUL");
    std::string choice = variable && *variable ? variable : kernels::cpu_has_amx() ? "faster" : "own";
    if (choice != "own" && choice != "openvino" && choice != "faster")
        throw std::invalid_argument("VINOSTREAM_MATMUL must be own, openvino or faster, not '" + choice + "'");
    return choice;
}

bool openvino_multiplies(kernels::Format format, std::size_t rows) {
    if (format == kernels::Format::F32 || rows < kLeastMatMulRows) return false;
    static const bool chosen = choose_openvino();
    return chosen;
}

void project_with_openvino(const kernels::Projection& projection, const kernels::Block& whole) {
    kernels::Block block = whole;
    thread_local ov::InferRequest request = compile_matmul();
    thread_local Scratch weight_memory, sum_memory;
    const kernels::Kernels& own = kernels::active();
    const std::size_t row_bytes = own.activation_bytes(projection.weights->format, projection.weights->columns);
    auto* weights = weight_memory.at_least<std::byte>(kMatMulOutputs * row_bytes);
    auto* sums = sum_memory.at_least<float>(2 * kMatMulOutputs * block.rows);
    request.set_input_tensor(0, {ov::element::i8, {block.rows, row_bytes}, const_cast<std::byte*>(block.activations)});
    for (; block.begin < whole.end; block.begin = block.end) {
        block.end = std::min(block.begin + kMatMulOutputs, whole.end);
        const std::size_t strips = kernels::divide_up(block.end - block.begin, kernels::kStripRows);
        const std::size_t width = strips * kernels::kStripRows;
        const auto multiply = [&](const kernels::Matrix& matrix, float* out) {
            own.unpack_strips(matrix, block.begin / kernels::kStripRows, strips, weights);
            request.set_input_tensor(1, {ov::element::i8, {width, row_bytes}, weights});
            request.set_output_tensor({ov::element::f32, {block.rows, width}, out});
            request.infer();
            return kernels::Strided<const float>{out, width};
        };
        block.sums = multiply(*projection.weights, sums);
        if (projection.gated) block.gated_sums = multiply(*projection.gated, sums + kMatMulOutputs * block.rows);
        own.project(projection, block);
    }
}

}  // namespace vinostream
