#include "models/text/decoder_layer.hpp"

#include "graph/expert_mixture.hpp"
#include "graph/recurrent_layers.hpp"

namespace vinostream {
namespace {

KvCache declare_kv_cache(const Attention& options, std::size_t layer, LayerNeeds& needs) {
    if (options.shares_with) return needs.kv_caches.at(*options.shares_with);
    const bool slides = options.window > 0 && options.window < needs.context;
    if (slides) needs.window = std::max(needs.window, options.window);
    const auto [heads, head_dim] = options.heads.value_or(needs.heads);
    const CacheKind kind = slides ? CacheKind::Sliding : CacheKind::Full;
    return needs.kv_caches.try_emplace(layer, needs.stores, kind, heads, head_dim, !needs.backend.exact())
        .first->second;
}

}  // namespace

Value DecoderLayer::attend(const Value& qkv, Attention options) const {
    if (options.rotary) needs.long_above = std::max(needs.long_above, options.rotary->long_above());
    const KvCache cache = declare_kv_cache(options, index, needs);
    const auto op = std::make_shared<PagedAttention>(std::move(options), qkv.width, cache, needs.backend.threads());
    return graph.op("attention", {qkv}, pass.tokens, op->width(),
                    [op, &pass = pass](auto in, float* out) { op->run(pass, in[0], out); });
}

Value DecoderLayer::convolve(const Value& projected, DepthwiseFilter filter) const {
    const auto op = std::make_shared<ShortConvolution>(std::move(filter), needs.stores, needs.backend.threads());
    return graph.op("short convolution", {projected}, pass.tokens, op->width(),
                    [op, &pass = pass](auto in, float* out) { op->run(pass, in[0], out); });
}

Value DecoderLayer::delta_rule(const Value& projected, const Value& gates, DeltaNet net) const {
    const auto op = std::make_shared<GatedDeltaRule>(std::move(net), needs.stores, needs.backend.threads());
    return graph.op("delta rule", {projected, gates}, pass.tokens, op->width(),
                    [op, &pass = pass](auto in, float* out) { op->run(pass, in[0], in[1], out); });
}

Value DecoderLayer::mix(const Value& x, const Experts& experts, const std::optional<Value>& residual) const {
    const auto op = std::make_shared<ExpertMixture>(experts, needs.backend);
    needs.expert_parameters += op->parameters();
    needs.sparsity = std::max(needs.sparsity, experts.routed.size() / experts.router.chosen);
    return graph.op("experts", residual ? std::vector{x, *residual} : std::vector{x}, pass.tokens, x.width,
                    [op, &pass = pass](auto in, float* out) {
                        op->run(pass.tokens.count, in[0], in.size() > 1 ? in[1] : nullptr, out);
                    });
}

}  // namespace vinostream
