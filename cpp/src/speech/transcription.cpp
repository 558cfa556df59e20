#include "speech/transcription.hpp"

#include <algorithm>
#include <cmath>

#include "speech/languages.hpp"
#include "speech/sentences.hpp"

namespace vinostream {

Transcription::Transcription(const Tokenizer& tokenizer, const WhisperGenerationConfig& config)
    : channel_(std::make_shared<ReplyChannel>(ReplyFormat{tokenizer})),
      languages_(named_languages(config)),
      word_timestamps_(config.word_timestamps),
      split_(config.channels == ChannelChoice(Channels::split)),
      start_(config.start) {}

void Transcription::set_sides(std::size_t count, const std::optional<SpeakerTracker>& tracker) {
    const std::lock_guard lock(mutex_);
    sides_.resize(count);
    for (Side& side : sides_) side.tracker = tracker;
}

void Transcription::extend_to(double seconds) {
    const std::lock_guard lock(mutex_);
    duration_ = std::max(duration_, seconds);
}

void Transcription::add(std::size_t side, std::size_t index, DecodedWindow window) {
    const std::lock_guard lock(mutex_);
    Side& own = sides_[side];
    own.out_of_turn.emplace(index, std::move(window));
    for (; auto next = own.out_of_turn.extract(own.next_index); ++own.next_index) {
        append(side, std::move(next.mapped()));
        release();
    }
}

void Transcription::append(std::size_t side, DecodedWindow window) {
    Side& own = sides_[side];
    auto& [words, omissions, capped, prompt_tokens] = window.hypothesis;
    channel_->update_metrics([count = prompt_tokens](PerfMetrics& metrics) { metrics.num_input_tokens += count; });
    capped_ |= capped;
    for (const Omission& omission : omissions)
        if (omission.start < window.hand_over && (!own.last_word || omission.end > own.last_word->end))
            own.omissions.push_back(omission);

    std::erase_if(words, [&](const TimedWord& word) { return word.middle() > window.hand_over; });
    if (own.last_word) continue_after(*own.last_word, words);
    if (words.empty()) return;
    own.last_word = words.back();
    if (!own.tracker) return divide(side, words, window.published);
    // Runs of words that were dropped belong to a neighbouring window.
    const std::size_t first = words.front().run;
    window.runs.resize(words.back().run + 1);
    own.tracker->add({window.runs.begin() + static_cast<std::ptrdiff_t>(first), window.runs.end()});
    for (TimedWord& word : words) word.run -= first;
    own.unlabelled.push_back(std::move(words));
    take_labelled(side, false);
}

void Transcription::take_labelled(std::size_t side, bool is_end) {
    Side& own = sides_[side];
    if (!own.tracker) return;
    for (const std::vector<Speaker>& speakers : own.tracker->take(is_end)) {
        for (TimedWord& word : own.unlabelled.front()) word.speaker = speakers[word.run];
        divide(side, own.unlabelled.front(), false);
        own.unlabelled.pop_front();
    }
}

void Transcription::divide(std::size_t side, std::span<const TimedWord> words, bool published) {
    for (const std::size_t length : sentence_lengths(words)) {
        sides_[side].waiting.push_back({{words.begin(), words.begin() + length}, side, published});
        words = words.subspan(length);
    }
}

Transcription::Side* Transcription::next_to_speak() {
    const auto start = [](const Side& side) { return side.waiting.front().words.front().start; };
    Side* next = nullptr;
    for (Side& side : sides_) {
        if (side.waiting.empty() && !side.complete) return nullptr;
        if (!side.waiting.empty() && (!next || start(side) < start(*next))) next = &side;
    }
    return next;
}

void Transcription::release() {
    std::vector<TimedWord> news;
    while (Side* side = next_to_speak()) {
        Sentence& sentence = sentences_.emplace_back(std::move(side->waiting.front()));
        side->waiting.pop_front();
        if (side->tracker)
            sentence.speaker = labels_.of(sentence.words.front().speaker, sentence.side);
        else if (split_)
            sentence.speaker = std::to_string(sentence.side + 1);
        tokens_ += tokens_of(sentence.words).size();
        if (!sentence.published) news.insert(news.end(), sentence.words.begin(), sentence.words.end());
    }
    if (!news.empty()) channel_->publish({.tokens = tokens_of(news), .log_probs = log_probs_of(news)});
    grown_.notify_all();
}

void Transcription::complete(std::size_t side) {
    const std::lock_guard lock(mutex_);
    take_labelled(side, true);
    sides_[side].complete = true;
    release();
}

void Transcription::complete() {
    const std::lock_guard lock(mutex_);
    complete_ = true;
    grown_.notify_all();
    channel_->publish({.finish_reason = capped_ ? GenerationFinishReason::LENGTH : GenerationFinishReason::STOP});
    channel_->finish(capped_ ? RequestStatus::LENGTH_CAPPED : RequestStatus::COMPLETED);
}

/// The rounding keeps a sum such as 0.1 + 0.2 as it would be written.
double Transcription::on_timeline(double seconds) const {
    return start_ == 0 ? seconds : std::round((start_ + seconds) * 1e7) / 1e7;
}

Segment Transcription::segment_of(const Sentence& sentence) const {
    std::vector<TimedWord> words = sentence.words;
    for (TimedWord& word : words) {
        word.start = on_timeline(word.start);
        word.end = on_timeline(word.end);
    }
    Segment segment = make_segment(words, word_timestamps_);
    segment.speaker = sentence.speaker;
    for (Word& word : segment.words) word.speaker = sentence.speaker;
    return segment;
}

std::optional<Segment> Transcription::segment(std::size_t index) const {
    const std::lock_guard lock(mutex_);
    if (index >= sentences_.size()) return std::nullopt;
    return segment_of(sentences_[index]);
}

Transcript Transcription::transcript(const GenerationResult& reply) const {
    std::unique_lock lock(mutex_);
    // A clip that was stopped in mid-stream is timed after its channel has ended. That takes one step.
    grown_.wait(lock, [&] { return complete_ || tokens_ >= reply.tokens.size(); });
    Transcript result{.text = reply.text,
                      .tokens = reply.tokens,
                      .duration = on_timeline(duration_),
                      .status = reply.status,
                      .perf_metrics = reply.perf_metrics};

    std::size_t tokens = 0, bytes = 0;
    double reached = 0;
    for (const Sentence& sentence : sentences_) {
        Sentence delivered{.side = sentence.side, .speaker = sentence.speaker};
        for (TimedWord word : sentence.words) {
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
            reached = std::max(reached, word.end);
            delivered.words.push_back(std::move(word));
        }
        if (delivered.words.empty()) break;
        result.segments.push_back(segment_of(delivered));
    }
    name_language(result);
    name_models(result);
    result.warnings = warnings_until(reply.status == GenerationStatus::FINISHED ? INFINITY : reached);
    if (bytes < reply.text.size())  // the pipeline was closed before a streamed clip could be timed
        result.segments.push_back(
            {.start = start_, .end = result.duration, .text = reply.text, .tokens = reply.tokens});
    return result;
}

std::vector<std::string> Transcription::warnings_until(double seconds) const {
    std::vector<std::string> warnings;
    for (std::size_t i = 0; i < sides_.size(); ++i) {
        const std::string whose = !split_             ? ""
                                  : sides_[i].tracker ? "channel " + std::to_string(i) + ": "
                                                      : "speaker " + std::to_string(i + 1) + ": ";
        for (const Omission& omission : sides_[i].omissions)
            if (omission.start < seconds) warnings.push_back(whose + omission.message(start_));
    }
    return warnings;
}

void Transcription::name_models(Transcript& transcript) const {
    std::map<std::string, std::size_t> words;
    for (const Sentence& sentence : std::span(sentences_).first(transcript.segments.size()))
        words[sentence.words.front().origin.model] += sentence.words.size();
    words.erase("");
    while (!words.empty()) {
        const auto most = std::ranges::max_element(words, {}, [](const auto& entry) { return entry.second; });
        transcript.model += (transcript.model.empty() ? "" : ", ") + words.extract(most).key();
    }
}

void Transcription::name_language(Transcript& transcript) const {
    struct Tally {
        float words = 0, probability = 0;
    };
    std::map<std::string, Tally> tallies;
    for (const Sentence& sentence : std::span(sentences_).first(transcript.segments.size())) {
        for (const TimedWord& word : sentence.words) {
            Tally& tally = tallies[word.origin.language];
            tally = {tally.words + 1, tally.probability + word.origin.language_probability};
        }
    }
    tallies.erase("");
    if (tallies.empty() && languages_.size() == 1) tallies[languages_.front()] = {1, 1};
    const auto most = std::ranges::max_element(tallies, {}, [](const auto& entry) { return entry.second.words; });
    if (most == tallies.end()) return;
    transcript.language = most->first;
    transcript.language_probability = std::min(1.0F, most->second.probability / most->second.words);
}

}  // namespace vinostream
