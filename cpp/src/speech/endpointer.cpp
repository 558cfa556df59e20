#include "speech/endpointer.hpp"

#include <algorithm>

#include "speech/segments.hpp"

namespace vinostream {

Turn find_turn(const Clip& buffer, const LiveOptions& options) {
    using enum Turn::State;
    const std::vector<SpeechSegment> segments = find_segments(buffer);
    if (segments.empty()) return {};
    const double end = buffer.end_of(segments.back().end - 1), pause = buffer.end_of(buffer.size() - 1) - end;
    const Turn::State state = pause >= options.end_of_turn_pause                     ? ended
                              : options.short_pause && pause >= *options.short_pause ? paused
                              : pause > 0                                            ? hesitating
                                                                                     : speaking;
    return {state, buffer.start_of(segments.front().begin), end, std::ranges::any_of(segments, &SpeechSegment::clear)};
}

}  // namespace vinostream
