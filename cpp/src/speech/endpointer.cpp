#include "speech/endpointer.hpp"

#include <algorithm>

#include "platform/blocking_call.hpp"
#include "speech/segments.hpp"
#include "text/regex.hpp"

namespace vinostream {
namespace {

/// For the product of the two probabilities. People often go on after what could have been an end, so either is seldom
/// high, and only a clear doubt counts.
constexpr double kFinished = 0.1;
/// What a language model gives, on average, to a text with a full stop and to one without.
constexpr double kAfterStop = 0.4, kWithoutStop = 0.01;

bool matches(const Regex& regex, const std::string& text) {
    return !regex.find_all(text).empty();
}

/// People dictate a number in groups, and each sounds and reads like an end. Ten digits are a whole telephone number.
bool ends_in_part_of_a_number(const std::string& text) {
    static const std::string digit = R"((?:\d|\b(?i:zero|oh|one|two|three|four|five|six|seven|eight|nine)\b))";
    static const Regex number(R"((?<![\p{Sc}\d:.,]))" + digit + "(?:[ ,.-]*" + digit + R"()*+[ ,.]*$)"), each(digit);
    const std::vector<std::string_view> found = number.find_all(text);
    const std::size_t digits = found.empty() ? 0 : each.find_all(found.back()).size();
    return digits >= 3 && digits < 10;
}

/// The quicker evidence comes first, and is often enough.
bool is_finished(const std::string& text, std::span<const float> samples, const TurnJudge& judge, TurnModel& model) {
    static const Regex question(R"([?？؟]\s*$)"), stop(R"([.!。！।]\s*$)");
    if (text.empty() || matches(question, text)) return true;
    if (ends_in_part_of_a_number(text)) return false;
    const double by_words =
        (judge ? judge(text) : std::nullopt).value_or(matches(stop, text) ? kAfterStop : kWithoutStop);
    return by_words >= 1 || (by_words >= kFinished && by_words * model.probability(samples) >= kFinished);
}

/// The VAD holds on for a few frames after a word has faded, which are part of the pause.
std::size_t last_sounding(const Clip& clip, FrameRange speech) {
    constexpr std::size_t kHangover = 8, kSyllables = 50;
    constexpr float kFaded = 1e-3F;
    if (speech.end == clip.size()) return speech.end - 1;
    const std::span<const Frame> frames = clip.frames_in(speech).last(std::min(speech.size(), kSyllables));
    const float least = kFaded * std::ranges::max(frames, {}, &Frame::power).power;
    std::size_t last = speech.end - 1;
    while (last + kHangover >= speech.end && clip.frames[last].power < least) --last;
    return last;
}

}  // namespace

Turn Endpointer::find_turn(const Clip& buffer) const {
    using enum Turn::State;
    const std::vector<SpeechSegment> segments = find_segments(buffer);
    if (segments.empty()) return {};
    const double end = buffer.end_of(last_sounding(buffer, segments.back()));
    const double pause = buffer.end_of(buffer.size() - 1) - end;
    const bool is_held = end == weighed_end_ && !is_finished_;
    const Turn::State state = pause >= (is_held ? *options_.max_turn_pause : options_.end_of_turn_pause) ? ended
                              : options_.short_pause && pause >= *options_.short_pause                   ? paused
                              : pause > 0                                                                ? hesitating
                                                                                                         : speaking;
    return {state, buffer.start_of(segments.front().begin), end,
            std::ranges::any_of(segments, &SpeechSegment::is_clear_by_itself)};
}

Async<> Endpointer::weigh(Turn turn, const Clip& buffer, std::string text, std::stop_token stop) {
    const std::size_t end = buffer.frame_at(turn.end + kHeardPause);
    std::function<bool()> work = [text = std::move(text), judge = options_.turn_judge, model = model_,
                                  heard = buffer.slice({end - std::min(end, TurnModel::kFrames), end})] {
        return is_finished(text, heard.samples, judge, *model);
    };
    BlockingCall<bool> weighing(std::move(work));
    co_await weighing.wait(stop);
    is_finished_ = weighing.take();
    weighed_end_ = turn.end;
}

}  // namespace vinostream
