#include "models/speech/whisper/vocabulary.hpp"

#include <algorithm>
#include <cmath>
#include <stdexcept>

#include "core/json.hpp"
#include "kernels/logits.hpp"
#include "speech/languages.hpp"
#include "vinostream/errors.hpp"

namespace vinostream {
namespace {

/// English-only models have one token fewer. Their tokenizers list the languages all the same.
constexpr std::size_t kMultilingualVocabulary = 51865;

/// The tokens of a hint as it would stand in a transcript: after one space, and with no special token.
std::vector<Token> hint_tokens(const WhisperVocabulary& vocabulary, const std::string& text) {
    constexpr const char* kSpace = " \t\r\n";
    const std::size_t first = text.find_first_not_of(kSpace);
    if (first == std::string::npos) return {};
    const std::string trimmed = text.substr(first, text.find_last_not_of(kSpace) + 1 - first);
    std::vector<Token> tokens = vocabulary.tokenizer.encode(" " + trimmed, false);
    std::erase_if(tokens, [&](Token token) { return token >= vocabulary.end_of_text; });
    return tokens;
}

}  // namespace

WhisperVocabulary::WhisperVocabulary(const std::filesystem::path& folder, Tokenizer model_tokenizer,
                                     const ModelInfo& model)
    : tokenizer(std::move(model_tokenizer)), context(model.context) {
    const auto in_range = [&](Token token) { return token >= 0 && static_cast<std::size_t>(token) < model.vocabulary; };
    const auto special = [&](const std::string& name) {
        const std::optional<Token> token = tokenizer.find_token("<|" + name + "|>");
        if (!token || !in_range(*token))
            throw ModelError(folder / "tokenizer.json", "has no token <|" + name + "|> in the model's vocabulary");
        return *token;
    };
    end_of_text = special("endoftext");
    start_of_transcript = special("startoftranscript");
    start_of_previous = special("startofprev");
    no_speech = special(tokenizer.find_token("<|nospeech|>") ? "nospeech" : "nocaptions");
    no_timestamps = special("notimestamps");

    const Json generation = Json::load_if_present(folder / "generation_config.json");
    const Json config = Json::load_if_present(folder / "config.json");
    const auto listed = [&](const char* name) {
        std::vector<Token> tokens = (generation[name].present() ? generation : config)[name].as_list<Token>();
        std::erase_if(tokens, [&](Token token) { return !in_range(token); });
        return tokens;
    };
    suppressed = listed("suppress_tokens");
    suppressed_at_start = listed("begin_suppress_tokens");

    multilingual = generation["is_multilingual"].value_or(model.vocabulary >= kMultilingualVocabulary);
    if (!multilingual) {
        languages = {"en"};
        language_tokens = {0};
        return;
    }
    transcribe = special("transcribe");
    translate = special("translate");
    for (const LanguageName& language : whisper_languages()) {
        const std::string code(language.code);
        if (code != "en" && !tokenizer.find_token("<|" + code + "|>")) continue;
        languages.push_back(code);
        language_tokens.push_back(special(code));
    }
}

std::vector<Token> WhisperVocabulary::prompt(const WhisperGenerationConfig& config, const std::string& language,
                                             bool hints) const {
    // The model was trained with at most half of its context before the transcript.
    const std::size_t room = std::max<std::size_t>(context / 2, 1) - 1;
    std::vector<Token> tokens = hint_tokens(*this, hints ? config.hotwords : "");
    if (tokens.size() > room)
        throw std::invalid_argument("hotwords take " + std::to_string(tokens.size()) + " tokens, and only " +
                                    std::to_string(room) + " fit");
    const std::vector<Token> before = hint_tokens(*this, hints ? config.initial_prompt : "");
    tokens.insert(tokens.end(), before.end() - std::min(before.size(), room - tokens.size()), before.end());
    if (!tokens.empty()) tokens.insert(tokens.begin(), start_of_previous);

    tokens.push_back(start_of_transcript);
    if (multilingual) {
        tokens.push_back(language_tokens.at(std::ranges::find(languages, language) - languages.begin()));
        tokens.push_back(config.task == "translate" ? translate : transcribe);
    }
    tokens.push_back(no_timestamps);
    return tokens;
}

Detection WhisperVocabulary::detection(std::span<const float> logits) const {
    Detection result{std::exp(logits[no_speech] - kernels::log_sum_exp(logits))};
    std::vector<float> scores;
    for (const Token token : language_tokens) scores.push_back(logits[token]);
    const float total = kernels::log_sum_exp(scores);
    for (std::size_t i = 0; i < scores.size(); ++i) result.languages[languages[i]] = std::exp(scores[i] - total);
    return result;
}

}  // namespace vinostream
