#pragma once

#include <functional>
#include <utility>
#include <vector>

#include "core/json.hpp"
#include "models/text/decoder.hpp"

namespace vinostream {

/// Whisper's layers, from its config and checkpoint. It only builds graphs; whisper.cpp runs them.
struct WhisperNetwork {
    WhisperNetwork(const Json& config, const Checkpoint& checkpoint);

    /// From log-mel frames, and the position embeddings of half as many rows.
    Value encoder(Layers& graph, const Value& features, const Value& positions, const kernels::Tail* tail) const;
    /// A decoder layer's `[keys | values]` of the encoded audio.
    Value cross_keys_and_values(Layers& graph, const Value& audio, std::size_t layer) const;
    Architecture decoder(std::function<Value(const DecoderLayer&, const Value& queries)> attend_to_audio) const;

    const Checkpoint& checkpoint;
    std::size_t width;
    std::size_t mel_bins;
    std::size_t vocabulary;
    std::size_t audio_positions;
    std::size_t text_positions;
    struct Stack {
        std::size_t layers;
        std::size_t heads;
        std::size_t hidden;
    } encoding, decoding;
    Activation activation;
    bool tied;

private:
    Norm norm(const std::string& name) const { return Norm::layer(checkpoint, name, width, 1e-5f); }
    Dense square(const std::string& name) const { return checkpoint.dense(name, width, width); }
    Value self_attention(Layers& graph, const Value& x, const std::string& layer,
                         const std::function<Value(const Value&)>& attend) const;
    Value feed_forward(Layers& graph, const Value& x, const std::string& layer, std::size_t hidden) const;
};

}  // namespace vinostream
