#include "speech/routing.hpp"

namespace vinostream {

std::optional<std::string> whisper_only_option(const WhisperGenerationConfig& config) {
    if (config.task != "transcribe") return "task=\"" + config.task + "\"";
    if (!config.initial_prompt.empty()) return "initial_prompt";
    if (config.num_beams > 1) return "num_beams above 1";
    if (config.temperature > 0) return "a temperature above 0";
    return std::nullopt;
}

}  // namespace vinostream
