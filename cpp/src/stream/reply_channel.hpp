#pragma once

#include "stream/channel.hpp"
#include "text/reply_text.hpp"
#include "vinostream/generation_result.hpp"

namespace vinostream {

/// A token of one sequence, or without one its end.
struct ReplyItem {
    std::size_t index;
    std::optional<Token> token;
    /// Of the sequence, after the step.
    float score;
    GenerationFinishReason finish_reason = GenerationFinishReason::NONE;
    float log_prob = 0;
    std::optional<TopLogProbs> top_log_probs;
};

/// The channel of a request that makes tokens. It adds their text.
class ReplyChannel final : public Channel<ReplyItem> {
public:
    explicit ReplyChannel(ReplyFormat format, std::size_t sequences = 1);

    const ReplyFormat& format() const { return format_; }
    std::size_t sequences() const { return readers_.size(); }
    /// Whether its one sequence has ended by itself.
    bool is_whole();

    /// Adds one step's tokens to sequence `news.index`, with its score and finish reason. `text` is not read.
    /// With `singly`, each token becomes a step of its own.
    void publish(const GenerationOutput& news, bool singly = false);
    /// One entry for each sequence that has something new.
    std::vector<GenerationOutput> read();
    /// As `settle`. A cut counts tokens.
    GenerationResult result(std::optional<Cut> cut = {});
    /// For a consumer that ended the reply when it had this text.
    GenerationResult result(GenerationStatus status, const std::string& text);

private:
    struct Reader {
        GenerationOutput news;
        ReplyText text;
        std::size_t calls = 0;
    };

    bool has_unread() const override;
    /// Fills in the text, the reasoning and the calls of the reader's news.
    void decode(Reader& reader, bool has_ended) const;

    const ReplyFormat format_;
    /// Makes the ids of calls differ from those of other requests.
    const std::uint64_t id_seed_;
    std::vector<Reader> readers_;
};

}  // namespace vinostream
