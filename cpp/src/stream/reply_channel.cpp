#include "stream/reply_channel.hpp"

#include <algorithm>
#include <numeric>
#include <random>
#include <utility>

#include "text/call_format.hpp"

namespace vinostream {
namespace {

void append(GenerationOutput& output, ReplyItem& item) {
    output.score = item.score;
    output.finish_reason = item.finish_reason;
    if (!item.token) return;
    output.tokens.push_back(*item.token);
    output.log_probs.push_back(item.log_prob);
    if (item.top_log_probs) output.top_log_probs.push_back(std::move(*item.top_log_probs));
}

void note_stop(GenerationOutput& output, GenerationStatus status) {
    if (output.finish_reason == GenerationFinishReason::NONE && status == GenerationStatus::STOP)
        output.finish_reason = GenerationFinishReason::STOP;
}

}  // namespace

ReplyChannel::ReplyChannel(ReplyFormat format, std::size_t sequences)
    : format_(std::move(format)), id_seed_(format_.syntax ? std::uint64_t{std::random_device()()} << 32 : 0) {
    for (std::size_t index = 0; index < sequences; ++index) readers_.push_back({{.index = index}, ReplyText(format_)});
}

void ReplyChannel::publish(const GenerationOutput& news, bool singly) {
    std::vector<ReplyItem> step;
    for (std::size_t i = 0; i < news.tokens.size(); ++i) {
        step.push_back(
            {.index = news.index, .token = news.tokens[i], .score = news.score, .log_prob = news.log_probs[i]});
        if (i < news.top_log_probs.size()) step.back().top_log_probs = news.top_log_probs[i];
        if (singly && i + 1 < news.tokens.size()) Channel::publish(std::exchange(step, {}), 1);
    }
    const std::size_t tokens = step.size();
    if (news.finish_reason != GenerationFinishReason::NONE)
        step.push_back({news.index, std::nullopt, news.score, news.finish_reason});
    Channel::publish(std::move(step), tokens);
}

bool ReplyChannel::has_unread() const {
    const auto withholds = [this](Reader reader, GenerationFinishReason reason) {
        reader.news.finish_reason = reason;
        decode(reader, true);
        return !reader.news.text.empty() || !reader.news.reasoning.empty();
    };
    for (std::size_t step = read_; step < steps_.size(); ++step)
        for (const ReplyItem& item : steps_[step])
            if (item.token || withholds(readers_[item.index], item.finish_reason)) return true;
    return has_ended() && std::ranges::any_of(readers_, [&](const Reader& reader) { return withholds(reader, {}); });
}

bool ReplyChannel::is_whole() {
    const auto guard = lock();
    return !steps_.empty() && !steps_.back().empty() &&
           steps_.back().back().finish_reason == GenerationFinishReason::STOP;
}

void ReplyChannel::decode(Reader& reader, bool has_ended) const {
    auto& [news, text, calls] = reader;
    for (const Token token : news.tokens) news.text += text.push(token);
    if (has_ended || news.finish_reason != GenerationFinishReason::NONE)
        news.text += text.flush(news.finish_reason == GenerationFinishReason::STOP);
    text.take_parts(news);
    for (ToolCall& call : news.tool_calls)
        call.id = call_id(std::mt19937_64(id_seed_ + (news.index << 16) + calls++)());
}

std::vector<GenerationOutput> ReplyChannel::read() {
    const auto guard = lock();
    for (ReplyItem& item : items_from(std::exchange(read_, steps_.size()))) append(readers_[item.index].news, item);
    std::vector<GenerationOutput> outputs;
    for (Reader& reader : readers_) {
        GenerationOutput& news = reader.news;
        decode(reader, has_ended());
        note_stop(news, status());
        if (!news.tokens.empty() || !news.text.empty() || !news.reasoning.empty())
            outputs.push_back(std::exchange(news, {.index = news.index, .score = news.score}));
    }
    return outputs;
}

GenerationResult ReplyChannel::result(std::optional<Cut> cut) {
    Settled<ReplyItem> settled = settle(cut);
    GenerationResult result{
        {}, std::vector<GenerationOutput>(sequences()), {}, {}, settled.status, settled.perf_metrics};
    for (ReplyItem& item : settled.items) append(result.sequences[item.index], item);
    for (GenerationOutput& output : result.sequences) {
        output.index = result.texts.size();
        Reader reader{std::move(output), ReplyText(format_)};
        decode(reader, true);
        output = std::move(reader.news);
        const bool is_whole = output.finish_reason == GenerationFinishReason::STOP && !reader.text.stopped();
        if (format_.is_json && is_whole && !cut && output.tool_calls.empty()) output.parsed = output.text;
        if (cut) output.score = std::accumulate(output.log_probs.begin(), output.log_probs.end(), 0.0F);
        note_stop(output, result.status);
        result.texts.push_back(output.text);
        result.scores.push_back(output.score);
    }
    static_cast<GenerationOutput&>(result) = result.sequences[0];
    return result;
}

GenerationResult ReplyChannel::result(GenerationStatus status, const std::string& text) {
    const std::vector<Token> made = result(Cut{status, SIZE_MAX}).tokens;
    GenerationResult cut = result(Cut{status, tokens_covering(format_, made, text)});
    cut.text = cut.texts[0] = cut.sequences[0].text = text;
    return cut;
}

}  // namespace vinostream
