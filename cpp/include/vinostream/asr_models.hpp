#pragma once

#include <filesystem>
#include <functional>
#include <string>

namespace vinostream {

/// The parts that models play in a pipeline which chooses among them for each stretch of speech.
enum class ASRRole {
    /// A small multilingual Whisper, which names the language.
    detector,
    /// A Parakeet v3, for the 24 languages that it can spell.
    parakeet,
    /// For other languages, and for options that only Whisper has.
    whisper,
    /// The same for live audio, where it must manage several passes a second.
    live_whisper,
};

/// Finds the model for a role when it is first needed, calls `load` with its folder, and returns its name. `need` is
/// what it is wanted for, such as "Japanese". An exception fails the request, and the next one asks again. Any thread
/// may call this, one at a time.
using ASRModelProvider = std::function<std::string(ASRRole role, const std::string& need,
                                                   const std::function<void(const std::filesystem::path&)>& load)>;

}  // namespace vinostream
