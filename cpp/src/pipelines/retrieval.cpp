#include "vinostream/retrieval.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <stdexcept>

#include "models/registry.hpp"
#include "pipelines/document_encoder.hpp"

namespace vinostream {
namespace {

using Parts = std::span<const DocumentEncoder::Part>;

/// The parts count by their lengths.
Floats mean_embedding(bool normalize, Parts parts) {
    Floats mean = parts[0].output;
    std::size_t tokens = parts[0].tokens;
    for (const DocumentEncoder::Part& part : parts.subspan(1)) {
        const float share = static_cast<float>(part.tokens) / static_cast<float>(tokens += part.tokens);
        for (std::size_t i = 0; i < mean.size(); ++i) mean[i] += share * (part.output[i] - mean[i]);
    }
    const auto length = static_cast<float>(std::sqrt(std::inner_product(mean.begin(), mean.end(), mean.begin(), 0.0)));
    if (normalize && length > 0)
        for (float& value : mean) value /= length;
    return mean;
}

/// A text is as good as its best part. Of two labels, the second is "relevant".
Floats best_score(bool sigmoid, Parts parts) {
    float best = -INFINITY;
    for (const auto& [logits, _] : parts) best = std::max(best, logits.size() == 1 ? logits[0] : logits[1] - logits[0]);
    return {sigmoid ? 1 / (1 + std::exp(-best)) : best};
}

EncodingResult finished(const EncodingHandle& handle) {
    EncodingResult result = handle.result();
    if (result.status != GenerationStatus::FINISHED) throw Error("the pipeline is closed");
    return result;
}

}  // namespace

template class Handle<Floats, EncodingResult>;

Tokenizer EncoderPipeline::get_tokenizer() const {
    return encoder_->tokenizer();
}

PipelineMetrics EncoderPipeline::get_metrics() const {
    return encoder_->network().metrics();
}

Description EncoderPipeline::describe() const {
    return encoder_->description();
}

void EncoderPipeline::close() {
    encoder_->network().close();
}

TextEmbeddingPipeline::TextEmbeddingPipeline(const std::filesystem::path& folder, const EmbeddingOptions& options) {
    if (options.pooling && !pooling_named(*options.pooling))
        throw std::invalid_argument(
            "pooling must be 'cls', 'mean', 'max', 'lasttoken', 'weightedmean' or 'mean_sqrt_len_tokens', not '" +
            *options.pooling + "'");
    const ModelSource source(folder, options.model);
    SentenceSettings settings(source);
    std::unique_ptr<Encoder> encoder = load_encoder(source, false);
    EncoderInfo& info = encoder->info;
    settings.read_modules(source, info.width);
    if (options.pooling) settings.pooling = pooling_named(*options.pooling);
    if (!settings.pooling)
        throw ModelError(folder / "modules.json",
                         "the file is missing, so this may be no embedding model. Take one that sentence-transformers "
                         "saved, such as sentence-transformers/all-MiniLM-L6-v2, or name this one's pooling");
    info.head = std::move(settings.dense_layers);
    query_prompt_ = options.query_prompt.value_or(settings.query_prompt);
    document_prompt_ = options.document_prompt.value_or(settings.document_prompt);
    pools_prompt_ = settings.pools_prompt;
    normalize_ = options.normalize.value_or(settings.normalize);
    info.description["width"] = info.head.empty() ? info.width : info.head.back().outputs();
    encoder_ = std::make_shared<DocumentEncoder>(source, std::move(encoder), *settings.pooling, settings, options);
}

std::vector<Floats> TextEmbeddingPipeline::embed_documents(const std::vector<std::string>& texts) {
    return finished(submit({texts.begin(), texts.end()}, document_prompt_)).vectors;
}

Floats TextEmbeddingPipeline::embed_query(const std::string& text) {
    return finished(submit({text}, query_prompt_)).vectors.at(0);
}

EncodingHandle TextEmbeddingPipeline::submit(const std::vector<Text>& texts, const std::string& prompt) {
    return encoder_->submit(texts, {prompt, pools_prompt_, std::nullopt, std::bind_front(mean_embedding, normalize_)});
}

TextRerankPipeline::TextRerankPipeline(const std::filesystem::path& folder, const RerankOptions& options)
    : top_n_(options.top_n) {
    if (top_n_ == 0u) throw std::invalid_argument("top_n must be 1 or more");
    const ModelSource source(folder, options.model);
    const SentenceSettings settings(source);
    sigmoid_ = options.sigmoid.value_or(settings.sigmoid);
    encoder_ = std::make_shared<DocumentEncoder>(source, load_encoder(source, true), Pooling::cls, settings, options);
}

std::vector<std::pair<std::size_t, float>> TextRerankPipeline::rerank(const std::string& query,
                                                                      const std::vector<std::string>& texts) {
    return ranking(finished(submit(query, {texts.begin(), texts.end()})), top_n_);
}

EncodingHandle TextRerankPipeline::submit(const std::string& query, const std::vector<Text>& texts) {
    return encoder_->submit(texts, {.query = query, .join = std::bind_front(best_score, sigmoid_)});
}

std::vector<std::pair<std::size_t, float>> TextRerankPipeline::ranking(const EncodingResult& result,
                                                                       std::optional<std::size_t> top_n) {
    std::vector<std::pair<std::size_t, float>> ranks;
    for (const Floats& score : result.vectors) ranks.emplace_back(ranks.size(), score.at(0));
    std::ranges::stable_sort(ranks, std::greater(), &std::pair<std::size_t, float>::second);
    ranks.resize(std::min(ranks.size(), top_n.value_or(SIZE_MAX)));
    return ranks;
}

}  // namespace vinostream
