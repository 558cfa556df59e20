#include "graph/backend.hpp"
#include "graph/full_attention.hpp"
#include "graph/fused_linear.hpp"
#include "platform/work_stealing.hpp"

namespace vinostream {
namespace {

/// Calls `visit(row)` for every row, with enough rows to be worth a thread. Each keeps to the rows that it has made.
template <class Visit>
void for_rows(std::size_t threads, std::size_t rows, const Visit& visit) {
    constexpr std::size_t kRows = 32;
    StealingQueue queue(rows, std::min(threads, kernels::divide_up(rows, kRows)), kRows, 2 * kRows);
    const auto work = [&](std::size_t seat) {
        while (const TaskRange run = queue.claim(seat))
            for (std::size_t row = run.begin; row < run.end; ++row) visit(row);
    };
    on_threads(queue.threads(), std::ref(work));
}

std::vector<Value> with_optional(const Value& first, const std::optional<Value>& second) {
    return second ? std::vector{first, *second} : std::vector{first};
}

std::vector<Tensor> tensors_of(const std::vector<Dense>& parts) {
    std::vector<Tensor> tensors;
    for (const Dense& part : parts) tensors.push_back(part.weight);
    return tensors;
}

class FusedLayers final : public Layers {
public:
    explicit FusedLayers(Backend& backend)
        : Layers(Shapes::Fixed, backend.threads()), backend_(backend), threads_(backend.threads()) {}

    Value build_linear(const Value& x, const Linear& linear) override {
        const kernels::Format format = backend_.format(linear.sensitive);
        std::vector<Tensor> tensors = tensors_of(linear.weights);
        if (linear.gated) tensors.push_back(linear.gated->weight);
        const std::span<const float> scales =
            backend_.input_scales(tensors, linear.norm ? linear.norm : linear.earlier_norm, format);
        const auto pack = [&](const std::vector<Dense>& parts) {
            return FusedLinear::Weights{backend_.packed(tensors_of(parts), format, scales), joined_bias(parts)};
        };
        FusedLinear fused(linear.norm, pack(linear.weights), linear.activation,
                          linear.gated ? std::optional(pack({*linear.gated})) : std::nullopt, scales);
        const std::size_t width = fused.outputs(), next = weights_in_order_.size() + 1;
        weights_in_order_.push_back(fused.first_weights());
        return op(linear.weights[0].weight.name, with_optional(x, linear.residual), *x.rows, width,
                  [this, next, fused = std::move(fused), rows = x.rows](auto in, float* out) {
                      fused.run(threads_, rows->count, in[0], in.size() > 1 ? in[1] : nullptr, out,
                                weights_in_order_[next % weights_in_order_.size()]);
                  });
    }

    Value norm(const Value& x, const Norm& norm, const std::optional<Value>& residual) override {
        return op("norm", with_optional(x, residual), *x.rows, x.width,
                  [this, norm, rows = x.rows, width = x.width](auto in, float* out) {
                      for_rows(threads_, rows->count, [&](std::size_t row) {
                          float* own = out + row * width;
                          norm.apply(in[0] + row * width, own);
                          if (in.size() > 1) kernels::active().blend(own, 1, in[1] + row * width, 1, width, own);
                      });
                  });
    }

    Value full_attention(const Value& qkv, std::size_t heads, const kernels::Tail* tail) override {
        const std::size_t width = qkv.width / 3;
        return op("attention", {qkv}, *qkv.rows, width,
                  [this, heads, width, tail, rows = qkv.rows](auto in, float* out) {
                      const kernels::HeadShape shape{width / heads, rows->count, tail ? *tail : kernels::Tail()};
                      attend_to_all(threads_, FullAttention(backend_.exact(), shape, FullAttention::Queries::Many),
                                    heads, in[0], out);
                  });
    }

    Value unfold(const Value& x, std::size_t stride, const Rows& rows) override {
        return op("unfold", {x}, rows, 3 * x.width,
                  [this, stride, &rows, source_rows = x.rows, width = x.width](auto in, float* out) {
                      for_rows(threads_, rows.count, [&](std::size_t row) {
                          for (std::size_t tap = 0; tap < 3; ++tap) {
                              const std::size_t source = row * stride + tap - 1;  // wraps around before the first
                              const bool inside = source < source_rows->count;
                              for (std::size_t i = 0; i < width; ++i)
                                  out[(row * width + i) * 3 + tap] = inside ? in[0][source * width + i] : 0;
                          }
                      });
                  });
    }

    Value gather(const Value& numbers, const std::vector<Value>& sources) override {
        std::vector<Value> inputs = sources;
        inputs.insert(inputs.begin(), numbers);
        return op("gather", inputs, *numbers.rows, sources[0].width,
                  [rows = numbers.rows, source_rows = sources[0].rows, width = sources[0].width](auto in, float* out) {
                      for (std::size_t row = 0; row < rows->count; ++row) {
                          const auto number = static_cast<std::size_t>(in[0][row]);
                          const float* source = in[1 + number / source_rows->count];
                          std::copy_n(source + number % source_rows->count * width, width, out + row * width);
                      }
                  });
    }

private:
    Backend& backend_;
    const std::size_t threads_;
    std::vector<std::span<const std::byte>> weights_in_order_;
};

}  // namespace

std::unique_ptr<Layers> make_fused_layers(Backend& backend) {
    return std::make_unique<FusedLayers>(backend);
}

}  // namespace vinostream
