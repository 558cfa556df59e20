#include <cmath>

#include "models/voice/vits_layers.hpp"
#include "platform/parallel.hpp"

namespace vinostream {
namespace {

/// Self-attention with relative positions (Shaw et al., 2018): each offset within a small window has a key that adds
/// to the scores and a value that adds to the output. They ride along as further keys and values of the two products.
struct RelativeAttention {
    OnnxFile::Array offset_keys, offset_values;
    std::size_t width;

    std::size_t offsets() const { return offset_keys.shape[1]; }
    std::size_t head_dim() const { return offset_keys.shape[2]; }

    void attend(Window<const float> qkv, Window<float> out) const {
        const std::size_t length = qkv.times.size(), columns = length + offsets(), dim = head_dim();
        const auto stacked = [&](std::size_t part, const OnnxFile::Array& by_offset, std::size_t row, std::size_t c) {
            return row < length ? qkv.data[row * qkv.stride + part * width + c]
                                : by_offset.values[(row - length) * dim + c];
        };
        const PackedFilter keys({columns, dim}, {},
                                [&](auto row, auto c, auto) { return stacked(1, offset_keys, row, c); });
        const PackedFilter values({dim, columns}, {},
                                  [&](auto c, auto row, auto) { return stacked(2, offset_values, row, c); });

        thread_local Scratch scratch;
        float* scores = scratch.at_least<float>(length * columns);
        keys.apply(1, qkv, 0, {}, {}, {scores, columns, qkv.times});
        for (std::size_t query = 0; query < length; ++query) soften(scores + query * columns, query, length);
        values.apply(1, {scores, columns, qkv.times}, 0, {}, {}, out);
    }

    void soften(float* scores, std::size_t query, std::size_t length) const {
        const kernels::Kernels& math = kernels::active();
        const auto key_at = [&](std::size_t offset) {
            return query + offset - offsets() / 2;
        };  // wraps before the start
        float* by_offset = scores + length;
        for (std::size_t offset = 0; offset < offsets(); ++offset)
            if (key_at(offset) < length) scores[key_at(offset)] += by_offset[offset];
        const float scale = 1 / std::sqrt(static_cast<float>(head_dim()));
        const float sum = math.exp_shifted(scores, length, math.maximum(scores, length), scale, scores);
        math.blend(scores, 1 / sum, scores, 0, length, scores);
        for (std::size_t offset = 0; offset < offsets(); ++offset)
            by_offset[offset] = key_at(offset) < length ? scores[key_at(offset)] : 0;
    }
};

Signal add_attention(const VitsLayers& layers, const std::string& name, Signal x) {
    StoredFilter qkv{{{3 * x.width, x.width, 1}}};
    for (const char* part : {".conv_q", ".conv_k", ".conv_v"}) {
        const StoredFilter filter = layers.filter(name + part, x.width, x.width);
        qkv.weights.values.insert(qkv.weights.values.end(), filter.weights.values.begin(), filter.weights.values.end());
        qkv.bias.insert(qkv.bias.end(), filter.bias.begin(), filter.bias.end());
    }
    RelativeAttention attention{layers.file.read(name + ".emb_rel_k", {1, 0, 0}), {}, x.width};
    attention.offset_values = layers.file.read(name + ".emb_rel_v", attention.offset_keys.shape);
    if (x.width % attention.head_dim()) layers.file.fail("the heads of " + name + " do not divide its width");

    const auto kernel = [attention, threads = layers.graph.threads()](SignalGraph::Inputs in, Window<float> out) {
        parallel_for(threads, attention.width / attention.head_dim(), [&](std::size_t head) {
            const std::size_t first = head * attention.head_dim();
            attention.attend({in[0].data + first, in[0].stride, in[0].times},
                             {out.data + first, out.stride, out.times});
        });
    };
    const Signal heads = layers.graph.op("attention", {layers.graph.convolve(x, qkv.pack())}, x.width, 0, kernel);
    return layers.convolve(name + ".conv_o", heads, x.width, 1, {x});
}

Signal add_norm(const VitsLayers& layers, const std::string& name, Signal x) {
    return layers.graph.map(
        "norm", {x}, x.width, 0,
        [norm = layers.norm(name, x.width)](auto in, auto time, float* out) { norm(in[0][time], out); });
}

}  // namespace

Signal add_text_encoder(const VitsLayers& layers, Signal x) {
    for (std::size_t layer = 0;; ++layer) {
        const auto name = [&](const std::string& part) {
            return "enc_p.encoder." + part + "." + std::to_string(layer);
        };
        if (!layers.has(name("attn_layers") + ".conv_q")) return x;
        x = add_norm(layers, name("norm_layers_1"), add_attention(layers, name("attn_layers"), x));
        const Signal hidden = layers.convolve(name("ffn_layers") + ".conv_1", x, 0);
        x = add_norm(layers, name("norm_layers_2"),
                     layers.convolve(name("ffn_layers") + ".conv_2", hidden, x.width, 0, {x}));
    }
}

}  // namespace vinostream
