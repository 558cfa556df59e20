#pragma once

#include <functional>
#include <string>
#include <vector>

#include "core/json.hpp"
#include "models/text/decoder.hpp"

namespace vinostream {

/// Llama's sizes, tensor names and layer. Most families are Llama with one of these changed.
struct Llama {
    /// The decoder's tensors have names that begin with `root`.
    Llama(const Json& config, const Checkpoint& checkpoint, std::string root = "model.");

    /// Llama's layers, each with the attention that `attention` gives for its index.
    Architecture with_attention(std::function<Attention(std::size_t layer)> attention) const;
    /// Llama's embedding and head around other layers.
    Architecture with_layers(std::function<Value(const DecoderLayer&, Value x)> layer) const;

    /// Biases are read wherever the checkpoint has them. This is for families whose config says so too.
    void check_biases(const Json& config) const;

    Norm norm(std::size_t layer, const std::string& name, std::size_t size) const;
    Dense dense(std::size_t layer, const std::string& name, std::size_t outputs, std::size_t inputs) const;
    std::vector<Dense> qkv(std::size_t layer) const;
    Dense attention_output(std::size_t layer) const {
        return dense(layer, "self_attn.o_proj", width, heads * head_dim);
    }
    Dense gate(std::size_t layer) const { return dense(layer, "mlp.gate_proj", hidden, width); }
    Dense up(std::size_t layer) const { return dense(layer, "mlp.up_proj", hidden, width); }
    Dense down(std::size_t layer) const { return dense(layer, "mlp.down_proj", width, hidden); }

    const Checkpoint& checkpoint;
    std::string root;
    std::string head_name = "lm_head";
    std::size_t width;
    std::size_t hidden;
    std::size_t vocabulary;
    std::size_t context;
    std::size_t layers;
    std::size_t heads;
    std::size_t kv_heads;
    std::size_t head_dim;
    float epsilon;
    Activation activation;
    bool tied;
};

}  // namespace vinostream
