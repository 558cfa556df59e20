#pragma once

#include <cstddef>
#include <cstdint>

// The arithmetic of the networks, as plain functions over pointers. None allocates or starts a thread, and each
// computes a row alike whatever other rows come with it: that is why batching changes no token.
namespace vinostream::kernels {

/// A matrix is packed in strips of this many rows, so that one vector holds the same columns of neighbouring rows.
constexpr std::size_t kStripRows = 16;
/// Columns are padded to whole groups, which are turned by a Hadamard matrix before they are rounded.
constexpr std::size_t kGroupColumns = 64;

/// How the two sides of a product are stored. generic/layout.hpp has the bytes.
enum class Format : std::uint8_t {
    F32,
    /// A linear layer's weights, in the `packing` of the instruction set.
    Int8,
    Int4,
    /// Attention's keys, and its values for a product with probabilities. Both have a scale for each group.
    Int8Keys,
    Int8Values,
};

template <class T>
struct Strided {
    T* data = nullptr;
    std::size_t stride = 0;

    [[gnu::always_inline]] T* operator[](std::size_t row) const { return data + row * stride; }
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

enum class Activation : std::uint8_t { None, Silu, Gelu, GeluTanh, Relu, Sigmoid };

/// `activation(values + bias) * (gated + gated_bias) + residual`. All but `values` may be null.
struct Epilogue {
    const float* values;
    const float* bias = nullptr;
    Activation activation = Activation::None;
    const float* gated = nullptr;
    const float* gated_bias = nullptr;
    const float* residual = nullptr;
};

/// A linear layer: `activation(weights x + bias) * (gated x + gated_bias)`. All but `weights` may be null.
struct Projection {
    const Matrix* weights;
    const float* bias = nullptr;
    Activation activation = Activation::None;
    const Matrix* gated = nullptr;
    const float* gated_bias = nullptr;
};

/// One position of a depthwise convolution: `activation(bias + the sum over the taps of weights * input)`.
struct Depthwise {
    std::size_t taps;
    std::size_t channels;
    const float* const* inputs;  ///< a row of channels for each tap
    const float* weights;        ///< `[taps, channels]`
    const float* bias;
    Activation activation = Activation::None;
    bool one_input_channel = false;  ///< which then feeds all channels
};

/// Many rows are best multiplied by whole panels of this many outputs.
constexpr std::size_t kPanelOutputs = 8 * kStripRows;
constexpr std::size_t kScratchFloats = 80 << 10;

/// Some packed rows, by a range of a projection's outputs that begins at a whole strip.
struct Block {
    const std::byte* activations;
    std::size_t rows;
    std::size_t begin;
    std::size_t end;
    const float* residual;  ///< or null. Its rows, like those of `out`, hold all outputs.
    float* out;
    float* scratch;  ///< of `kScratchFloats`, aligned to 64 bytes
    /// With `dot_products`, the range's integer sums may come from elsewhere. They are then only finished.
    Strided<const float> sums = {};
    Strided<const float> gated_sums = {};
};

/// The last positions of a sequence, where each stands for several alike: token merging's proportional attention.
struct Tail {
    std::size_t begin = SIZE_MAX;  ///< a multiple of `kGroupColumns`
    float weight = 1;
};

/// A head of attention in which every query sees every position.
struct HeadShape {
    std::size_t head_dim;
    std::size_t positions;
    Tail tail = {};
};

/// FlashAttention in 8 bits, for as many queries as an encoder has.
struct EncoderAttention {
    static constexpr std::size_t kMaxHeadDim = 128;

    std::size_t (*head_bytes)(const HeadShape&);
    void (*pack)(const HeadShape&, Strided<const float> keys, Strided<const float> values, std::byte* head);
    void (*attend)(const HeadShape&, const std::byte* head, std::size_t count, Strided<const float> queries,
                   Strided<float> out);
};

/// A head of self-attention over a text. It is too small for rounding to 8 bits to pay.
struct ShortHead {
    /// Keys and dimensions are padded to multiples of this, and a tile has at most so many queries.
    static constexpr std::size_t kKeyStep = 32;

    std::size_t head_dim;
    std::size_t positions;
    const float *queries, *keys, *values;
    std::size_t stride;
    /// Or null. `bias[key - query]` is added to a score. It can be read for `kKeyStep` keys more.
    const float* bias;
    /// Whether it may multiply in 16 bits, where those are faster.
    bool narrow;

    [[gnu::always_inline]] std::size_t scratch_floats() const {
        return (3 * (head_dim + kKeyStep) + kKeyStep) * (positions + 2 * kKeyStep);
    }
};

/// A page holds one head's keys and values, in a layout of the instruction set's.
constexpr std::size_t kPageTokens = 16;
/// Attention is computed over spans of this many positions, which are then merged in order. Threads can thus share
/// a long context without changing the result.
constexpr std::size_t kSpanTokens = 256;

struct PageLayout {
    std::size_t head_dim;
    std::size_t value_dim;  ///< `head_dim`, padded to a multiple of 32
    bool narrow;            ///< 16 bits and two scales for a token if so, else f32. It needs an even `head_dim`.

    [[gnu::always_inline]] std::size_t bytes() const {
        return kPageTokens * (narrow ? 2 * (head_dim + value_dim + 2) : 4 * (head_dim + value_dim));
    }
};

/// Positions are counted from the start of the span, so a page may begin before 0.
struct Page {
    const std::byte* data;
    int begin;
    int end;
};

/// The pages that cover what some queries see of one span, in order.
struct Span {
    const Page* pages = nullptr;
    std::size_t count = 0;
};

struct Query {
    int begin;  ///< of the positions that it sees
    int end;
    /// Receives the weighted sum `[value_dim]`, the largest score, and the sum of the weights.
    float* partial;
};

/// A filter takes its inputs in groups of this many, padded with zeros.
constexpr std::size_t kFilterInputs = 16;
/// A convolution's tiles have at most this many rows.
constexpr std::size_t kConv1dRows = 12;

/// The weights of a 1-D convolution. In f32 they are `[panel of outputs, group of inputs, tap, kFilterInputs,
/// filter_panel]`, and where there is a single output, the panel is one wide. In 8 bits they are whole panels too.
struct Filter {
    const void* weights;
    const float* bias;
    std::size_t inputs;
    std::size_t taps;
    std::size_t dilation;
};

/// What a convolution first does to each channel of its input: `x * scale + shift`, and then a leaky ReLU or Snake.
struct Preactivation {
    float slope = 1;               ///< from 0 to 1
    const float* scale = nullptr;  ///< or null, with `shift`
    const float* shift = nullptr;
    /// If these are given, `x + amplitude * sin(pi * frequency * x)^2` takes the place of the ReLU.
    const float* frequency = nullptr;
    const float* amplitude = nullptr;
};

/// `out = filter(preactivation(input)) + addends`, for some rows and a range of outputs that begins at a whole panel.
/// The first row's taps begin with `padding` rows of zeros. Then comes the input, and then zeros again.
struct Conv1d {
    Strided<const float> input;
    std::size_t input_rows;
    std::size_t padding;
    Preactivation preactivation;
    std::size_t rows;
    std::size_t begin;
    std::size_t end;
    Strided<const float> addends[2];  ///< or null
    Strided<float> out;
    float* scratch;  ///< for the inputs, in whole groups, of all the rows under the taps and `kConv1dRows` more
};

/// The same with weights of 8 bits, and inputs that are rounded with one scale for all the rows of a `Conv1d`. So here
/// a row does depend on those that come with it. The inputs' groups are of `kGroupColumns`.
struct QuantizedConv1d {
    std::size_t panel;
    std::size_t (*panel_bytes)(const Filter&);
    /// Packs `[panel, taps, inputs padded with zeros to whole groups]`, which it overwrites.
    void (*pack_panel)(const Filter&, float* weights, std::byte* out);
    std::size_t (*staged_bytes)(const Filter&, std::size_t rows);
    /// Rounds the input, once for all panels.
    void (*stage)(const Filter&, const Conv1d&, std::byte* staged);
    /// Computes one panel.
    void (*multiply)(const Filter&, const Conv1d&, const std::byte* staged);
};

/// Convolves each channel by itself, with its last `taps` inputs.
struct CausalConvolution {
    static constexpr std::size_t kMaxTaps = 32;

    std::size_t channels;
    std::size_t taps;
    Strided<const float> weights;  ///< `[taps, channels]`, oldest first
    const float* bias;             ///< or null
    Activation activation;
};

/// A head of the gated delta rule, and its inputs for some tokens. With each, the state `S` decays, and is moved
/// towards `key S = value` by the token's strength. The answer is `query S`.
struct DeltaHead {
    static constexpr std::size_t kStripValues = 32;

    std::size_t key_dim;
    std::size_t value_dim;  ///< in whole strips
    /// The state is `scale * matrix`, which is `[strips, key_dim, kStripValues]`.
    float* matrix;
    float* scale;
    Strided<const float> queries, keys, values;
    const float* decays;
    const float* strengths;
};

struct Kernels {
    const char* name;
    /// Names the bytes of Int8 and Int4. Instruction sets with the same packing can share their packed weights.
    const char* packing;
    /// Whether bytes are multiplied and summed in 32 bits by one instruction. A row then has a single scale.
    bool dot_products;

    std::size_t (*strip_bytes)(Format, std::size_t columns);
    /// Packs `[columns padded with zeros to whole groups, kStripRows]`, which it overwrites.
    void (*pack_strip)(Format, float* transposed, std::size_t columns, std::byte* strip);
    std::size_t (*activation_bytes)(Format, std::size_t columns);
    /// `scratch` has room for whole groups, and may be `row`. It is needed for Int8 and Int4, as is the `next`
    /// row, which is fetched meanwhile.
    void (*pack_activations)(Format, const float* row, std::size_t columns, float* scratch, const float* next,
                             std::byte* out);
    /// Packs the softmax of `scores`, which it overwrites, for F32 or Int8Values. They have room for whole groups.
    void (*pack_softmax)(Format, float* scores, std::size_t columns, std::byte* out);
    /// For F32, Int8Keys and Int8Values.
    void (*multiply)(const Matrix&, const Product&);
    /// The most rows that a block may have.
    std::size_t (*block_rows)(Format, std::size_t columns);
    /// For F32, Int8 and Int4.
    void (*project)(const Projection&, const Block&);
    /// Only with `dot_products`, like the next. Gives rows of signed bytes, padded with zeros to `activation_bytes`.
    void (*unpack_strips)(const Matrix&, std::size_t first_strip, std::size_t strips, std::byte* out);
    EncoderAttention encoder_attention;
    void (*attend_short)(const ShortHead&, float* scratch, Strided<float> out);

    void (*normalize)(const Normalization&, const float* row, std::size_t size, float* out);
    void (*finish)(const Epilogue&, std::size_t size, float* out);
    void (*depthwise)(const Depthwise&, float* out);
    /// `gates` is `[input | forget | candidate | output]`, before their activations. It updates `cell`.
    void (*lstm_cell)(const float* gates, std::size_t size, float* cell, float* hidden);
    /// Turns `row[i]` and `row[pairs + i]` by the angle whose cosine and sine stand at the same places in `turn`.
    void (*rotate)(float* row, const float* turn, std::size_t pairs);
    /// `out = a * a_scale + b * b_scale`
    void (*blend)(const float* a, float a_scale, const float* b, float b_scale, std::size_t size, float* out);
    /// Writes `[columns, kStripRows]`, with zeros for the rows that are missing.
    void (*transpose_strip)(Strided<const float> source, std::size_t rows, std::size_t columns, float* out);
    /// The source may be the second half of `out`.
    void (*widen_halves)(const std::uint16_t* halves, std::size_t size, float* out);
    void (*widen_bfloats)(const std::uint16_t* bfloats, std::size_t size, float* out);
    bool (*all_finite)(const float* values, std::size_t size);

    void (*write_page)(const PageLayout&, const float* key, const float* value, std::size_t slot, std::byte* page);
    /// Readies `[queries, head_dim]` for `attend_span`, in place.
    void (*pack_queries)(const PageLayout&, float* heads, std::size_t queries);
    /// The keys of the `next` span are fetched meanwhile.
    void (*attend_span)(const PageLayout&, const float* heads, const Query*, std::size_t queries, Span, Span next);

    float (*maximum)(const float* values, std::size_t size);
    std::size_t (*argmax)(const float* values, std::size_t size);
    /// The sum of `exp((value - shift) * scale)`. The terms go to `out`, unless that is null.
    float (*exp_shifted)(const float* values, std::size_t size, float shift, float scale, float* out);

    std::size_t filter_panel;
    void (*conv1d)(const Filter&, const Conv1d&);
    QuantizedConv1d quantized_conv1d;
    /// Each column's mean, and the sum of its squared distances from that.
    void (*column_moments)(Strided<const float> values, std::size_t rows, std::size_t columns, float* means,
                           float* squares);
    /// `tanh(values) * sigmoid(gates)`, as in WaveNet. With null for `gates`, only the first factor.
    void (*gated_tanh)(const float* values, const float* gates, std::size_t size, float* out);
    /// `history` holds the `taps - 1` rows before `in`, and is moved on.
    void (*convolve_causally)(const CausalConvolution&, float* history, Strided<const float> in, std::size_t rows,
                              Strided<float> out);
    void (*apply_delta_rule)(const DeltaHead&, std::size_t rows, Strided<float> out);
    void (*gate_by_sigmoid)(float* values, const float* gates, std::size_t size);
    /// `cap * tanh(value / cap)`
    void (*soft_cap)(float* values, std::size_t size, float cap);
};

extern const Kernels kPortable;
#ifdef __x86_64__
extern const Kernels kAvx2;
extern const Kernels kAvxVnni;
extern const Kernels kAvx512;
#elif defined(__aarch64__)
extern const Kernels kSdot;
#endif

bool cpu_runs(const Kernels& kernels);
bool cpu_has_amx();
/// The best that this CPU runs, but no better than the environment variable VINOSTREAM_ISA names.
const Kernels& active();

static constexpr std::size_t divide_up(std::size_t value, std::size_t step) {
    return (value + step - 1) / step;
}

static constexpr std::size_t round_up(std::size_t value, std::size_t step) {
    return divide_up(value, step) * step;
}

}  // namespace vinostream::kernels
