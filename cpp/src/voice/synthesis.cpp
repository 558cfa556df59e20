#include "voice/synthesis.hpp"

#include <algorithm>

#include "decoding/random.hpp"

namespace vinostream {

void SpeechChannel::forget_samples() {
    const auto guard = lock();
    for (; forgotten_ < read_; ++forgotten_)
        for (Speech& item : steps_[forgotten_]) item.samples = std::vector<float>();
}

Synthesis::Synthesis(std::shared_ptr<TextInbox> inbox, const VoiceInfo& voice, SpeechSettings settings)
    : inbox(std::move(inbox)),
      sample_rate_(voice.sample_rate),
      prosody_(settings.prosody),
      phraser_(std::move(settings.reading)),
      keeps_samples_(settings.keeps_samples) {
    prosody_.utterance_seed = prosody_.seed;
}

Synthesis::State Synthesis::step(Voice& voice) {
    if (!keeps_samples_) channel->forget_samples();
    if (unrendered_ == 0 && has_more()) {
        if (runs_.empty()) read_phrase(voice);
        if (!runs_.empty()) plan_utterance(voice);
    }
    std::vector<float> samples = render();
    while (unrendered_ > 0 && utterance_->is_whole()) publish(std::exchange(samples, render()), false);
    const bool goes_on = unrendered_ > 0 || has_more();
    publish(std::move(samples), !goes_on && is_closed_ && !error_);
    if (goes_on) return State::speaking;
    if (error_) std::rethrow_exception(error_);
    return is_closed_ ? State::done : State::starved;
}

/// Whether another utterance could begin. Text is taken only as it is needed, which holds a fast writer back.
bool Synthesis::has_more() {
    if (!runs_.empty() || phraser_.has_phrase()) return true;
    if (is_closed_) return false;
    const TextInbox::News news = inbox->take();
    is_closed_ = news.is_closed;
    error_ = news.error;
    for (const std::string& piece : news.pieces) {
        phraser_.write(piece);
        if (&piece != &news.pieces.back() || (is_closed_ && !error_)) phraser_.flush();
    }
    return phraser_.has_phrase();
}

void Synthesis::read_phrase(const Voice& voice) {
    const Phrase phrase = phraser_.take();
    std::set<std::string> unknown;
    std::ranges::move(pronounce(phrase, voice, prosody_, unknown), std::back_inserter(runs_));
    for (const std::string& phoneme : unknown)
        if (unknown_phonemes_.insert(phoneme).second)
            warnings_.push_back("this voice has no phoneme '" + phoneme + "', so it is left out");

    if (const double silence = phrase[0].silence_before / prosody_.speed; silence > 0 && samples_published_ > 0)
        publish(std::vector<float>(static_cast<std::size_t>(silence * static_cast<double>(sample_rate_))), false);
    words_.clear();
    words_published_ = 0;
    for (const WrittenWord& word : phrase) words_.push_back({word});
    for (const PhonemeRun& run : runs_)
        for (const std::size_t word : run.words)
            if (word != PhonemeRun::kNoWord) ++words_[word].unplanned_ids;
}

void Synthesis::plan_utterance(Voice& voice) {
    const PhonemeRun run = std::move(runs_.front());
    runs_.pop_front();
    prosody_.utterance_seed = mix(prosody_.utterance_seed, 0);
    utterance_ = voice.plan(run.ids, prosody_);
    channel->update_metrics([&](PerfMetrics& metrics) { metrics.num_input_tokens += run.ids.size(); });

    for (std::size_t i = 0; i < run.ids.size(); ++i) {
        const std::size_t start = samples_published_ + unrendered_;
        unrendered_ += utterance_->durations[i];
        if (run.words[i] == PhonemeRun::kNoWord) continue;
        TimedWord& word = words_[run.words[i]];
        word.start = std::min(word.start, start);
        word.end = samples_published_ + unrendered_;
        --word.unplanned_ids;
    }
}

std::vector<float> Synthesis::render() {
    if (unrendered_ == 0) return {};
    std::vector<float> samples = utterance_->render();
    unrendered_ -= samples.size();
    if (unrendered_ == 0) utterance_.reset();
    return samples;
}

void Synthesis::publish(std::vector<float> samples, bool is_last) {
    const auto seconds = [this](std::size_t count) {
        return static_cast<double>(count) / static_cast<double>(sample_rate_);
    };
    const std::string& text = phraser_.text();
    Speech item{std::move(samples), sample_rate_, seconds(samples_published_)};
    samples_published_ += item.samples.size();

    std::size_t end = bytes_published_;
    for (; words_published_ < words_.size(); ++words_published_) {
        const TimedWord& word = words_[words_published_];
        if (word.unplanned_ids > 0 || word.end > samples_published_) break;
        if (word.start > word.end) continue;  // it has no sound
        const std::size_t begin = word.written.begin;
        end = word.written.end;
        item.words.push_back(
            {seconds(word.start), seconds(word.end), text.substr(begin, end - begin), begin - bytes_published_});
    }
    if (is_last) end = text.size();
    item.text = text.substr(bytes_published_, end - bytes_published_);
    bytes_published_ = end;
    if (item.samples.empty() && item.text.empty()) return;
    item.warnings = std::exchange(warnings_, {});
    channel->publish({std::move(item)});
}

}  // namespace vinostream
