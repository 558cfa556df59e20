#pragma once

#include <filesystem>
#include <span>
#include <string>
#include <vector>

#include "decoding/model.hpp"
#include "vinostream/tokenizer.hpp"
#include "vinostream/whisper_generation_config.hpp"

namespace vinostream {

/// What the model makes of a window before it writes anything.
struct Detection {
    float no_speech = 0;
    /// The probability of each of the vocabulary's languages.
    std::vector<float> languages;

    std::size_t likeliest_language() const;
};

/// Whisper's special tokens, and the prompts that are built from them. Text tokens all come before `end_of_text`.
struct WhisperVocabulary {
    struct Language {
        std::string code;
        Token token = 0;
    };

    WhisperVocabulary(const std::filesystem::path& folder, Tokenizer tokenizer, const ModelInfo& model);

    /// The index of a language in any spelling. Throws `std::invalid_argument` if the model lacks it.
    std::size_t find_language(const std::string& name) const;
    void validate(const WhisperGenerationConfig& config) const;
    std::vector<Token> prompt(const WhisperGenerationConfig& config, std::size_t language) const;
    /// Reads the logits that follow `start_of_transcript`.
    Detection detection(std::span<const float> logits) const;

    Tokenizer tokenizer;
    std::size_t context = 0;
    /// If not, `languages` holds English alone, and the prompt names neither language nor task.
    bool multilingual = false;
    std::vector<Language> languages;
    Token end_of_text = 0, start_of_transcript = 0, start_of_previous = 0, no_speech = 0, no_timestamps = 0;
    Token transcribe = 0, translate = 0;
    /// Symbols that are not speech, and tokens that cannot open a transcript.
    std::vector<Token> suppressed, suppressed_at_start;
};

}  // namespace vinostream
