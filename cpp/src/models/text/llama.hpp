#pragma once

#include <functional>
#include <string>
#include <vector>

#include "core/json.hpp"
#include "models/text/decoder.hpp"

namespace vinostream {

/// Llama's sizes, tensor names and layer. Most families are Llama with one of these changed.
struct Llama {
    /// Refuses the options that change any decoder's arithmetic, but for those that the family `handles`.
    Llama(const Json& config, const Checkpoint& checkpoint, const std::vector<std::string>& handles = {});

    /// Llama's layers, each with the attention that `attention` gives for its index.
    Architecture with_attention(std::function<Attention(std::size_t layer)> attention) const;
    /// Llama's embedding and head around other layers.
    Architecture with_layers(std::function<Value(const DecoderLayer&, Value x)> layer) const;

    /// The two halves of Llama's layer, each with its norm and its residual.
    Value self_attention(const DecoderLayer& layer, const Value& x, Attention options) const;
    Value feed_forward(const DecoderLayer& layer, const Value& x) const;

    /// Biases are read wherever the checkpoint has them. This is for families whose config says so too.
    void check_biases(const Json& config) const;

    std::string name(std::size_t layer, const std::string& part) const;
    Norm norm(std::size_t layer, const std::string& name, std::size_t size) const;
    Dense dense(std::size_t layer, const std::string& name, std::size_t outputs, std::size_t inputs) const;
    /// The weights of a depthwise convolution.
    Dense filter(std::size_t layer, const std::string& name, std::size_t channels, const Json& taps) const;
    std::vector<Dense> qkv(std::size_t layer) const;
    Dense attention_output(std::size_t layer) const {
        return dense(layer, "self_attn.o_proj", width, heads * head_dim);
    }
    Dense gate(std::size_t layer) const { return dense(layer, "mlp.gate_proj", hidden, width); }
    Dense up(std::size_t layer) const { return dense(layer, "mlp.up_proj", hidden, width); }
    Dense down(std::size_t layer) const { return dense(layer, "mlp.down_proj", width, hidden); }

    const Checkpoint& checkpoint;
    std::string root;
    std::string final_norm_name = "norm";
    /// Some families store a norm's weights less one.
    float norm_offset = 0;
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

private:
    Norm read_norm(const std::string& name, std::size_t size) const;
};

}  // namespace vinostream
