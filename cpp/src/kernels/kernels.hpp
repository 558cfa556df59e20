#pragma once

#include <cstddef>
#include <cstdint>

// The arithmetic of the networks, as plain functions over pointers. None allocates or starts a thread, and each
// computes a row alike whatever other rows come with it: that is why batching changes no token.
namespace vinostream::kernels {

/// A matrix is packed in strips of this many rows, so that one vector holds the same columns of neighbouring rows.
constexpr std::size_t kStripRows = 16;
/// Columns are padded to whole groups. At 8 bits, the activations of a group share a scale.
constexpr std::size_t kGroupColumns = 64;

/// How the two sides of a product are stored. generic/layout.hpp has the bytes.
enum class Format : std::uint8_t {
    F32,
    Int8,
    Int4,
    /// Int8, for a product with probabilities.
    Int8Values,
};

struct Matrix {
    Format format = Format::F32;
    std::size_t rows = 0;
    std::size_t columns = 0;
    const std::byte* strips = nullptr;
};

/// `out[row][r] = activations[row] . matrix[r]`, for the matrix rows `r` of a range of strips, counted from its start.
struct Product {
    const std::byte* activations;
    std::size_t rows;
    std::size_t first_strip;
    std::size_t strips;
    float* out;
    std::size_t out_stride;
};

struct Normalization {
    const float* weight;
    const float* bias;  ///< or null
    float epsilon;
    bool centered;  ///< LayerNorm if so, else RMSNorm
};

enum class Activation : std::uint8_t { None, Silu, Gelu, GeluTanh };

/// `activation(values + bias) * (gated + gated_bias) + residual`. All but `values` may be null.
struct Epilogue {
    const float* values;
    const float* bias = nullptr;
    Activation activation = Activation::None;
    const float* gated = nullptr;
    const float* gated_bias = nullptr;
    const float* residual = nullptr;
};

/// A page holds one head's keys `[head_dim, kPageTokens]`, then its values `[kPageTokens, value_dim]`.
constexpr std::size_t kPageTokens = 16;
/// Attention is computed over spans of this many positions, which are then merged in order. Threads can thus share
/// a long context without changing the result.
constexpr std::size_t kSpanTokens = 256;

struct PageLayout {
    std::size_t head_dim;
    std::size_t value_dim;  ///< `head_dim`, padded to a multiple of 32
    bool halves;            ///< f16 if so, else f32
};

/// Positions are counted from the start of the span, so a page may begin before 0.
struct Page {
    const std::byte* data;
    int begin;
    int end;
};

struct Query {
    const float* values;
    int begin;  ///< of the positions that it sees
    int end;
    /// Receives the weighted sum `[value_dim]`, the largest score, and the sum of the weights.
    float* partial;
};

struct Kernels {
    const char* name;

    std::size_t (*strip_bytes)(Format, std::size_t columns);
    /// Packs `[columns padded with zeros to whole groups, kStripRows]`, which it overwrites.
    void (*pack_strip)(Format, float* transposed, std::size_t columns, std::byte* strip);
    std::size_t (*activation_bytes)(Format, std::size_t columns);
    void (*pack_activations)(Format, const float* row, std::size_t columns, std::byte* out);
    /// Packs the softmax of `scores`, which it overwrites, for F32 or Int8Values. They have room for whole groups.
    void (*pack_softmax)(Format, float* scores, std::size_t columns, std::byte* out);
    void (*multiply)(const Matrix&, const Product&);

    void (*normalize)(const Normalization&, const float* row, std::size_t size, float* out);
    void (*finish)(const Epilogue&, std::size_t size, float* out);
    /// Turns `row[i]` and `row[pairs + i]` by the angle whose cosine and sine stand at the same places in `turn`.
    void (*rotate)(float* row, const float* turn, std::size_t pairs);
    /// `out = a * a_scale + b * b_scale`
    void (*blend)(const float* a, float a_scale, const float* b, float b_scale, std::size_t size, float* out);
    void (*widen_halves)(const std::uint16_t* halves, std::size_t size, float* out);

    void (*write_page)(const PageLayout&, const float* key, const float* value, std::size_t slot, std::byte* page);
    /// The pages are in order and cover what the queries see of one span.
    void (*attend_span)(const PageLayout&, const Query*, std::size_t queries, const Page*, std::size_t pages);

    float (*maximum)(const float* values, std::size_t size);
    std::size_t (*argmax)(const float* values, std::size_t size);
    /// The sum of `exp((value - shift) * scale)`. The terms go to `out`, unless that is null.
    float (*exp_shifted)(const float* values, std::size_t size, float shift, float scale, float* out);
};

extern const Kernels kPortable;
#ifdef __x86_64__
extern const Kernels kAvx2;
extern const Kernels kAvx512;
#endif

bool cpu_runs(const Kernels& kernels);
/// The best that this CPU runs, but no better than the environment variable VINOSTREAM_ISA names.
const Kernels& active();

static constexpr std::size_t divide_up(std::size_t value, std::size_t step) {
    return (value + step - 1) / step;
}

static constexpr std::size_t round_up(std::size_t value, std::size_t step) {
    return divide_up(value, step) * step;
}

}  // namespace vinostream::kernels
