#include "models/text/decoder.hpp"

#include <algorithm>
#include <stdexcept>

namespace vinostream {
namespace {

/// Tokens, and rows of logits, in one run of the graph. A larger step takes several, which bounds its activations.
constexpr std::size_t kPassRows = 512;

std::size_t logit_rows(const Chunk& chunk) {
    return chunk.outputs * (1 + chunk.early_layers.size());
}

/// Cuts off the chunk's first tokens: as many as there is room for, with their logits.
Chunk take_front(Chunk& chunk, std::size_t token_room, std::size_t logit_room) {
    const std::size_t silent = chunk.tokens.size() - chunk.outputs;
    const std::size_t count =
        std::min({chunk.tokens.size(), token_room, silent + logit_room / (1 + chunk.early_layers.size())});
    Chunk front = chunk;
    front.tokens = chunk.tokens.first(count);
    front.outputs = count - std::min(count, silent);
    chunk.tokens = chunk.tokens.subspan(count);
    chunk.position += count;
    chunk.outputs -= front.outputs;
    return front;
}

}  // namespace

Decoder::Decoder(std::shared_ptr<Backend> backend, Architecture architecture)
    : backend_(std::move(backend)),
      architecture_(std::move(architecture)),
      cache_(architecture_.layers, architecture_.kv_heads, architecture_.head_dim, !backend_->exact()),
      positions_(architecture_.positions ? architecture_.positions->values() : std::vector<float>()),
      pass_{{kPassRows}},
      outputs_{kPassRows} {
    plain_ = build(false);
    info_ = {.vocabulary = architecture_.embedding.rows,
             .context = architecture_.context,
             .layers = architecture_.layers,
             .tied_embeddings = !architecture_.head,
             .has_early_logits = true,
             .parameters = plain_.graph->parameters(),
             .description = backend_->describe(),
             .long_above = info_.long_above};
    if (kernels::active().dot_products && backend_->fused() && !backend_->exact()) info_.operations_per_thread = 450e9;
    info_.description["model_type"] = architecture_.model_type;
}

Decoder::Network Decoder::build(bool with_early_layers) {
    Network network{backend_->graph_on_cpu()};
    Layers& graph = *network.graph;
    network.embeddings = graph.input(pass_.tokens, architecture_.embedding.columns);
    network.picks = graph.input(outputs_, 1);

    std::vector<Value> states = {network.embeddings};
    for (std::size_t index = 0; index < architecture_.layers; ++index) {
        const auto attend = [&](const Value& qkv, Attention options) {
            if (options.rotary) info_.long_above = options.rotary->long_above();
            const auto attention =
                std::make_shared<PagedAttention>(std::move(options), qkv.width, cache_, index, backend_->threads());
            return graph.op("attention", {qkv}, pass_.tokens, attention->width(),
                            [this, attention](auto in, float* out) { attention->run(pass_, in[0], out); });
        };
        states.push_back(graph.fuse("layer", states.back(), [&](const Value& x) {
            return architecture_.layer({index, graph, attend, pass_, conditionings_}, x);
        }));
    }
    // Only rows that need logits reach the head: the final state's, then those of any early layers.
    const Value last = graph.norm(states.back(), architecture_.final_norm);
    states.resize(with_early_layers ? architecture_.layers : 0);
    states.insert(states.begin(), last);
    const Dense head = architecture_.head.value_or(Dense{architecture_.embedding, {}});
    graph.compile(graph.linear(graph.gather(network.picks, states),
                               {.weights = {head}, .sensitive = true, .earlier_norm = architecture_.final_norm}));
    return network;
}

Logits Decoder::forward(std::span<const Chunk> chunks) {
    std::size_t rows = 0;
    bool early = false;
    for (const Chunk& chunk : chunks) {
        if (chunk.position + chunk.tokens.size() > info_.context || chunk.early_layers.size() >= kPassRows)
            throw std::logic_error("a chunk does not fit the model");
        rows += logit_rows(chunk);
        early = early || !chunk.early_layers.empty();
    }
    if (early && !tapped_.graph) tapped_ = build(true);
    Network& network = early ? tapped_ : plain_;

    // Each pass may address a whole capacity, beyond the rows of those before it.
    float* const logits = logits_.at_least<float>((rows / kPassRows + 2) * kPassRows * info_.vocabulary);
    float* next = logits;
    std::vector<Chunk> pending;
    std::size_t token_room = kPassRows, logit_room = kPassRows;
    for (Chunk chunk : chunks) {
        while (!chunk.tokens.empty()) {
            if (const Chunk front = take_front(chunk, token_room, logit_room); !front.tokens.empty()) {
                pending.push_back(front);
                token_room -= front.tokens.size();
                logit_room -= logit_rows(front);
            } else {
                next = run_pass(network, pending, next);
                pending.clear();
                token_room = logit_room = kPassRows;
            }
        }
    }
    if (!pending.empty()) run_pass(network, pending, next);
    return {logits, info_.vocabulary, info_.vocabulary};
}

float* Decoder::run_pass(Network& network, std::span<const Chunk> chunks, float* logits) {
    ++pass_.number;
    pass_.runs.clear();
    conditionings_.clear();
    std::size_t tokens = 0;
    for (const Chunk& chunk : chunks) {
        pass_.runs.push_back({tokens, chunk.tokens.size(), chunk.position, chunk.blocks, chunk.is_long});
        conditionings_.push_back(chunk.conditioning);
        embed(chunk, network.graph->data(network.embeddings) + tokens * network.embeddings.width);
        tokens += chunk.tokens.size();
    }
    float* const picks = network.graph->data(network.picks);
    std::size_t picked = 0, end = 0;
    for (const Chunk& chunk : chunks) {
        end += chunk.tokens.size();
        for (std::size_t row = end - chunk.outputs; row < end; ++row) {
            picks[picked++] = static_cast<float>(row);
            for (const std::size_t layer : chunk.early_layers)
                picks[picked++] = static_cast<float>((1 + layer) * tokens + row);
        }
    }
    pass_.tokens.count = tokens;
    outputs_.count = picked;
    network.graph->run(logits);
    return logits + picked * info_.vocabulary;
}

// Rows come straight from the checkpoint: exact, and without a table in memory.
void Decoder::embed(const Chunk& chunk, float* out) const {
    const std::size_t width = architecture_.embedding.columns;
    for (std::size_t i = 0; i < chunk.tokens.size(); ++i) {
        if (static_cast<std::size_t>(chunk.tokens[i]) >= info_.vocabulary)
            throw std::logic_error("a token is outside the vocabulary");
        float* row = out + i * width;
        architecture_.embedding.read_rows(chunk.tokens[i], 1, row);
        const float* position = positions_.empty() ? nullptr : &positions_[(chunk.position + i) * width];
        kernels::active().blend(row, architecture_.embedding_scale, position ? position : row, position ? 1 : 0, width,
                                row);
    }
    if (architecture_.amend_embeddings) architecture_.amend_embeddings(chunk, out);
}

}  // namespace vinostream
