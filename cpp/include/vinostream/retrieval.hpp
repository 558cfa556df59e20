#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "vinostream/handle.hpp"
#include "vinostream/metrics.hpp"
#include "vinostream/model_options.hpp"
#include "vinostream/tokenizer.hpp"

namespace vinostream {

class DocumentEncoder;

/// A text, or its tokens without the special ones.
using Text = std::variant<std::string, std::vector<Token>>;

/// What is left unset comes from the checkpoint.
struct EncoderOptions {
    ModelOptions model;
    /// The most tokens that the model reads at once, with the prompt and the special ones.
    std::optional<std::size_t> max_length;
    /// What becomes of a longer text: "split" reads all of it in parts, "truncate" only its start, and "refuse" throws.
    std::string long_texts = "split";
};

struct EmbeddingOptions : EncoderOptions {
    /// "cls", "mean", "max", "lasttoken", "weightedmean" or "mean_sqrt_len_tokens".
    std::optional<std::string> pooling;
    std::optional<bool> normalize;
    std::optional<std::string> query_prompt, document_prompt;
};

struct RerankOptions : EncoderOptions {
    /// How many texts `rerank` gives. By default all.
    std::optional<std::size_t> top_n;
    /// Whether a score is a probability, and not a logit.
    std::optional<bool> sigmoid;
};

struct EncodingResult {
    /// For each text its embedding, or its one score. After `stop` or `cancel`, only for those that were done.
    std::vector<std::vector<float>> vectors;
    /// The indices of the texts that were split.
    std::vector<std::size_t> split_texts;
    /// All that the model had to read.
    std::size_t num_input_tokens = 0;
    GenerationStatus status = GenerationStatus::RUNNING;
};

/// Its items are the network's own outputs, one for each part of a text.
using EncodingHandle = Handle<std::vector<float>, EncodingResult>;

/// What the two pipelines share. Any thread may use one, and calls that overlap share batches.
class EncoderPipeline {
public:
    Tokenizer get_tokenizer() const;
    PipelineMetrics get_metrics() const;
    Description describe() const;
    /// Cancels every request and frees the model.
    void close();

protected:
    std::shared_ptr<DocumentEncoder> encoder_;
};

/// Turns texts into vectors whose cosine tells how alike they are in meaning.
class TextEmbeddingPipeline : public EncoderPipeline {
public:
    explicit TextEmbeddingPipeline(const std::filesystem::path& folder, const EmbeddingOptions& options = {});

    std::vector<std::vector<float>> embed_documents(const std::vector<std::string>& texts);
    std::vector<float> embed_query(const std::string& text);
    /// `prompt` goes before each text.
    EncodingHandle submit(const std::vector<Text>& texts, const std::string& prompt);

    const std::string& query_prompt() const { return query_prompt_; }
    const std::string& document_prompt() const { return document_prompt_; }

private:
    std::string query_prompt_, document_prompt_;
    bool pools_prompt_, normalize_;
};

/// Scores how well each text answers a query, by reading the two together.
class TextRerankPipeline : public EncoderPipeline {
public:
    explicit TextRerankPipeline(const std::filesystem::path& folder, const RerankOptions& options = {});

    /// The texts' indices with their scores, the best first.
    std::vector<std::pair<std::size_t, float>> rerank(const std::string& query, const std::vector<std::string>& texts);
    EncodingHandle submit(const std::string& query, const std::vector<Text>& texts);
    static std::vector<std::pair<std::size_t, float>> ranking(const EncodingResult& result,
                                                              std::optional<std::size_t> top_n);

private:
    std::optional<std::size_t> top_n_;
    bool sigmoid_;
};

}  // namespace vinostream
