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

/// State is one page, whatever a block's size.
std::size_t positions_in_block(CacheKind kind, std::size_t block_size) {
    return kind == CacheKind::State ? 1 : block_size;
}

/// Adds a chunk's last tokens.
void add_run(Pass& pass, const Chunk& chunk, std::size_t rows) {
    pass.runs.push_back({pass.ids.size(), rows, chunk.position + chunk.tokens.size() - rows, chunk.blocks,
                         chunk.is_long, chunk.sliding_blocks, chunk.state});
    std::ranges::copy(chunk.tokens.last(rows), std::back_inserter(pass.ids));
}

}  // namespace

Embeddings Embeddings::read(const Checkpoint& checkpoint, const std::string& input_name, const std::string& head_name,
                            std::size_t vocabulary, std::size_t width, bool tied) {
    const bool has_head = checkpoint.has(head_name + ".weight");
    const bool only_head = tied && has_head && !checkpoint.has(input_name + ".weight");
    return {checkpoint.tensor((only_head ? head_name : input_name) + ".weight", {vocabulary, width}),
            checkpoint.dense(tied && !has_head ? input_name : head_name, vocabulary, width), tied};
}

Decoder::Decoder(std::shared_ptr<Backend> backend, Architecture architecture, Output output)
    : backend_(std::move(backend)),
      architecture_(std::move(architecture)),
      output_(output),
      positions_(architecture_.positions ? architecture_.positions->values() : std::vector<float>()),
      pass_{{kPassRows}},
      outputs_{{kPassRows}} {
    plain_ = build(false);
    architecture_.embeddings.input.read_ahead();  // with packed weights in the cache, nothing else has read it
    ModelInfo& info = plain_.info;
    info.description = backend_->describe();
    info.description["model_type"] = architecture_.model_type;
    info.is_batch_invariant = backend_->fused();
    if (kernels::active().dot_products && backend_->fused() && !backend_->exact()) info.operations_per_thread = 450e9;
}

std::size_t Decoder::output_width() const {
    return output_ == Output::logits ? info().vocabulary : architecture_.embeddings.input.columns;
}

PerKind<std::size_t> Decoder::block_bytes(std::size_t block_size) const {
    PerKind<std::size_t> bytes;
    for (const CacheKind kind : kCacheKinds)
        bytes[kind] = stores_[kind].block_bytes(positions_in_block(kind, block_size));
    return bytes;
}

void Decoder::reserve_cache(const PerKind<std::size_t>& blocks, std::size_t block_size) {
    for (const CacheKind kind : kCacheKinds) stores_[kind].reserve(blocks[kind], positions_in_block(kind, block_size));
}

Decoder::Network Decoder::build(bool with_early_layers) {
    Network network{backend_->graph_on_cpu()};
    Layers& graph = *network.graph;
    network.embeddings = graph.input(pass_.tokens, architecture_.embeddings.input.columns);
    network.picks = graph.input(outputs_.tokens, 1);

    for (BlockStore& store : stores_.values) store.claim_again();
    LayerNeeds needs{*backend_, stores_, architecture_.context, {architecture_.kv_heads, architecture_.head_dim}};
    std::vector<Value> states = {network.embeddings};
    const auto add_layers = [&](std::size_t end, const Pass& pass, const Value& embeddings) {
        for (std::size_t index = states.size() - 1; index < end; ++index)
            states.push_back(graph.fuse("layer", states.back(), [&](const Value& x) {
                return architecture_.layer({index, graph, embeddings, pass, conditionings_, needs}, x);
            }));
    };
    const std::size_t layers = architecture_.layers;
    add_layers(with_early_layers ? layers : std::min(layers, architecture_.caching_layers), pass_, network.embeddings);
    const std::size_t prompt_parameters = graph.parameters() + needs.expert_parameters;

    // Only rows that need logits go further: the final state's, then those of any early layers.
    Value last;
    if (with_early_layers) {
        std::vector<Value> sources = {graph.norm(states.back(), architecture_.final_norm)};
        sources.insert(sources.end(), states.begin(), states.end() - 1);
        last = graph.gather(network.picks, sources);
    } else {
        states.back() = graph.gather(network.picks, {states.back()});
        add_layers(layers, outputs_, graph.gather(network.picks, {network.embeddings}));
        last = graph.norm(states.back(), architecture_.final_norm);
    }
    const Linear head{
        .weights = {architecture_.embeddings.head}, .sensitive = true, .earlier_norm = architecture_.final_norm};
    graph.compile(output_ == Output::logits ? graph.linear(last, head) : last);

    network.info = {.vocabulary = architecture_.embeddings.input.rows,
                    .context = architecture_.context,
                    .layers = layers,
                    .tied_embeddings = architecture_.embeddings.tied,
                    .has_early_logits = true,
                    .parameters = graph.parameters() + needs.expert_parameters,
                    .prompt_parameters = prompt_parameters,
                    .sparsity = needs.sparsity,
                    .long_above = needs.long_above,
                    .window = needs.window};
    return network;
}

Logits Decoder::forward(std::span<const Chunk> chunks) {
    std::size_t rows = 0;
    bool early = false;
    for (const Chunk& chunk : chunks) {
        if (chunk.position + chunk.tokens.size() > info().context || chunk.early_layers.size() >= kPassRows)
            throw std::logic_error("a chunk does not fit the model");
        rows += logit_rows(chunk);
        early = early || !chunk.early_layers.empty();
    }
    if (early && !tapped_.graph) tapped_ = build(true);
    Network& network = early ? tapped_ : plain_;

    // Each pass may address a whole capacity, beyond the rows of those before it.
    float* const logits = logits_.at_least<float>((rows / kPassRows + 2) * kPassRows * output_width());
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
    return {logits, output_width(), output_width()};
}

void Decoder::describe_passes(std::span<const Chunk> chunks) {
    pass_.number = outputs_.number + 1;
    outputs_.number = pass_.number + 1;
    for (Pass* pass : {&pass_, &outputs_}) pass->runs.clear(), pass->ids.clear();
    conditionings_.clear();
    for (const Chunk& chunk : chunks) {
        add_run(pass_, chunk, chunk.tokens.size());
        if (chunk.outputs > 0) add_run(outputs_, chunk, chunk.outputs);
        conditionings_.push_back(chunk.conditioning);
    }
}

float* Decoder::run_pass(Network& network, std::span<const Chunk> chunks, float* logits) {
    describe_passes(chunks);
    std::size_t tokens = 0;
    for (const Chunk& chunk : chunks) {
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
    outputs_.tokens.count = picked;
    network.graph->run(logits);
    const std::size_t vocabulary = output_width();
    if (const std::optional<float> cap = architecture_.logit_cap; cap && output_ == Output::logits)
        parallel_for(backend_->threads(), picked,
                     [&](std::size_t row) { kernels::active().soft_cap(logits + row * vocabulary, vocabulary, *cap); });
    return logits + picked * vocabulary;
}

// Rows come straight from the checkpoint: exact, and without a table in memory.
void Decoder::embed(const Chunk& chunk, float* out) const {
    const std::size_t width = architecture_.embeddings.input.columns;
    for (std::size_t i = 0; i < chunk.tokens.size(); ++i) {
        if (static_cast<std::size_t>(chunk.tokens[i]) >= info().vocabulary)
            throw std::logic_error("a token is outside the vocabulary");
        float* row = out + i * width;
        architecture_.embeddings.input.read_rows(chunk.tokens[i], 1, row);
        const float* position = positions_.empty() ? nullptr : &positions_[(chunk.position + i) * width];
        kernels::active().blend(row, architecture_.embedding_scale, position ? position : row, position ? 1 : 0, width,
                                row);
    }
    if (architecture_.amend_embeddings) architecture_.amend_embeddings(chunk, out);
}

}  // namespace vinostream
