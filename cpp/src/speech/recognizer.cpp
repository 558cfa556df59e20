#include "speech/recognizer.hpp"

#include <algorithm>

#include "speech/languages.hpp"

namespace vinostream {

std::optional<std::size_t> Detection::likeliest_language() const {
    if (languages.empty()) return std::nullopt;
    return static_cast<std::size_t>(std::ranges::max_element(languages) - languages.begin());
}

float Attempt::mean_log_prob() const {
    return mean(log_probs);
}

void Attempt::keep_first(std::size_t count) {
    tokens.resize(count);
    log_probs.resize(count);
}

std::size_t Recognizer::find_language(const std::string& name) const {
    const auto found = std::ranges::find(languages, language_code(name));
    if (found != languages.end()) return static_cast<std::size_t>(found - languages.begin());
    throw std::invalid_argument("language \"" + name + "\" is not one that this model knows" +
                                (multilingual ? "" : ": it is for English only") +
                                ". openai/whisper-large-v3 knows it");
}

}  // namespace vinostream
