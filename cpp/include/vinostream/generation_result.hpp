#pragma once

#include <cstddef>
#include <optional>
#include <ostream>
#include <string>
#include <utility>
#include <vector>

#include "vinostream/metrics.hpp"
#include "vinostream/status.hpp"
#include "vinostream/token.hpp"
#include "vinostream/tools.hpp"

namespace vinostream {

/// The likeliest tokens at one position with their log-probabilities, best first.
using TopLogProbs = std::vector<std::pair<Token, float>>;

/// One returned sequence, or the part of it that is new since the last `read`.
struct GenerationOutput {
    std::size_t index = 0;
    /// The end token is never listed.
    std::vector<Token> tokens;
    std::string text;
    /// One for each token: the model's own, before penalties, temperature and DoLa.
    std::vector<float> log_probs;
    /// One for each token, if the config's `logprobs` asks for them.
    std::vector<TopLogProbs> top_log_probs;
    /// The sum of the log-probabilities so far, the end token's too. For a beam, the score that ranked it.
    float score = 0;
    GenerationFinishReason finish_reason = GenerationFinishReason::NONE;
    /// Both are empty without `parse_reasoning`.
    std::string reasoning = {};
    std::size_t num_reasoning_tokens = 0;
    std::vector<ToolCall> tool_calls = {};
    /// In a result, the text once more if it is a whole value of the config's `json_schema`.
    std::optional<std::string> parsed = {};
};

/// A reply. The fields that it inherits are those of its first sequence.
struct GenerationResult : GenerationOutput {
    /// Every returned sequence; beams come best first.
    std::vector<GenerationOutput> sequences;
    std::vector<std::string> texts;
    std::vector<float> scores;
    GenerationStatus status = GenerationStatus::RUNNING;
    PerfMetrics perf_metrics;
};

inline std::ostream& operator<<(std::ostream& out, const GenerationResult& result) {
    return out << result.text;
}

}  // namespace vinostream
