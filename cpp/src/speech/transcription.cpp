#include "speech/transcription.hpp"

#include <algorithm>

namespace vinostream {

Transcription::Transcription(const Tokenizer& tokenizer, std::string language, bool word_timestamps)
    : channel_(std::make_shared<ReplyChannel>(ReplyFormat{tokenizer})),
      language_(std::move(language)),
      word_timestamps_(word_timestamps) {}

void Transcription::set_duration(double seconds) {
    const std::lock_guard lock(mutex_);
    duration_ = seconds;
}

void Transcription::add(std::size_t index, Hypothesis hypothesis, double hand_over, bool published) {
    const std::lock_guard lock(mutex_);
    out_of_turn_.emplace(index, Finished{std::move(hypothesis), hand_over, published});
    while (auto next = out_of_turn_.extract(next_index_)) {
        append(std::move(next.mapped()));
        ++next_index_;
    }
    grown_.notify_all();
}

void Transcription::append(Finished finished) {
    std::vector<TimedWord>& words = finished.hypothesis.words;
    std::erase_if(words, [&](const TimedWord& word) { return word.middle() > finished.hand_over; });
    if (!hypotheses_.empty()) continue_after(hypotheses_.back().words.back(), words);
    capped_ |= finished.hypothesis.capped;
    if (words.empty()) return;

    std::size_t first = 0;
    for (const std::size_t length : sentence_lengths(words)) {
        sentences_.push_back({hypotheses_.size(), first, length});
        first += length;
    }
    const GenerationOutput news{.tokens = tokens_of(words), .log_probs = log_probs_of(words)};
    tokens_ += news.tokens.size();
    hypotheses_.push_back(std::move(finished.hypothesis));
    if (!finished.published) channel_->publish(news);
}

void Transcription::complete() {
    const std::lock_guard lock(mutex_);
    complete_ = true;
    grown_.notify_all();
    channel_->publish({.finish_reason = capped_ ? GenerationFinishReason::LENGTH : GenerationFinishReason::STOP});
    channel_->finish(capped_ ? RequestStatus::LENGTH_CAPPED : RequestStatus::COMPLETED);
}

std::span<const TimedWord> Transcription::words_of(const Sentence& sentence) const {
    return std::span(hypotheses_[sentence.hypothesis].words).subspan(sentence.first_word, sentence.words);
}

std::optional<Segment> Transcription::segment(std::size_t index) const {
    const std::lock_guard lock(mutex_);
    if (index >= sentences_.size()) return std::nullopt;
    return make_segment(hypotheses_[sentences_[index].hypothesis], words_of(sentences_[index]), word_timestamps_);
}

Transcript Transcription::transcript(const GenerationResult& reply) const {
    std::unique_lock lock(mutex_);
    // A clip that was stopped in mid-stream is timed after its channel has ended. That takes one step.
    grown_.wait(lock, [&] { return complete_ || tokens_ >= reply.tokens.size(); });
    Transcript result{.text = reply.text,
                      .tokens = reply.tokens,
                      .duration = duration_,
                      .status = reply.status,
                      .perf_metrics = reply.perf_metrics};

    std::size_t tokens = 0, bytes = 0;
    for (const Sentence& sentence : sentences_) {
        std::vector<TimedWord> delivered;
        for (TimedWord word : words_of(sentence)) {
            if (bytes == reply.text.size()) break;
            // The reply may end inside a word.
            const std::size_t count = std::min(word.tokens.size(), reply.tokens.size() - tokens);
            if (count < word.tokens.size()) word.end_of_letters = 0;
            word.tokens.resize(count);
            word.log_probs.resize(count);
            word.text =
                reply.text.substr(bytes, tokens + count == reply.tokens.size() ? std::string::npos : word.text.size());
            tokens += count;
            bytes += word.text.size();
            delivered.push_back(std::move(word));
        }
        if (delivered.empty()) break;
        result.segments.push_back(make_segment(hypotheses_[sentence.hypothesis], delivered, word_timestamps_));
    }
    name_language(result, result.segments.size());
    if (bytes < reply.text.size())  // the pipeline was closed before a streamed clip could be timed
        result.segments.push_back({.start = 0, .end = duration_, .text = reply.text, .tokens = reply.tokens});
    return result;
}

void Transcription::name_language(Transcript& transcript, std::size_t sentences) const {
    struct Tally {
        float words = 0, probability = 0;
    };
    std::map<std::string, Tally> tallies;
    for (const Sentence& sentence : std::span(sentences_).first(sentences)) {
        const Hypothesis& hypothesis = hypotheses_[sentence.hypothesis];
        tallies[hypothesis.language].words += static_cast<float>(sentence.words);
        tallies[hypothesis.language].probability +=
            static_cast<float>(sentence.words) * hypothesis.language_probability;
    }
    if (tallies.empty() && !language_.empty()) tallies[language_] = {1, 1};
    const auto most = std::ranges::max_element(tallies, {}, [](const auto& entry) { return entry.second.words; });
    if (most == tallies.end()) return;
    transcript.language = most->first;
    transcript.language_probability = std::min(1.0F, most->second.probability / most->second.words);
}

}  // namespace vinostream
