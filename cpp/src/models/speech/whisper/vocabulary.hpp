#pragma once

#include <filesystem>
#include <span>
#include <string>
#include <vector>

#include "decoding/model.hpp"
#include "speech/recognizer.hpp"

namespace vinostream {

/// What Whisper makes of audio before it writes anything.
struct Detection {
    float no_speech = 0;
    LanguageScores languages;
};

/// Whisper's special tokens, and the prompts that are built from them. Text tokens all come before `end_of_text`.
struct WhisperVocabulary {
    WhisperVocabulary(const std::filesystem::path& folder, Tokenizer tokenizer, const ModelInfo& model);

    std::vector<Token> prompt(const WhisperGenerationConfig& config, const std::string& language,
                              bool hints = true) const;
    /// Reads the logits that follow `start_of_transcript`.
    Detection detection(std::span<const float> logits) const;

    Tokenizer tokenizer;
    std::size_t context = 0;
    /// If not, `languages` holds English alone, and the prompt names neither language nor task.
    bool multilingual = false;
    std::vector<std::string> languages;
    std::vector<Token> language_tokens;
    Token end_of_text = 0, start_of_transcript = 0, start_of_previous = 0, no_speech = 0, no_timestamps = 0;
    Token transcribe = 0, translate = 0;
    /// Symbols that are not speech, and tokens that cannot open a transcript.
    std::vector<Token> suppressed, suppressed_at_start;
};

}  // namespace vinostream
