#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace vinostream::parakeet {

/// Phrases to expect. Texts are compared as `fold` gives them, with the space before their first word.
class Hotwords {
public:
    /// Commas or line breaks part the phrases. Each longer word is one too, since half of a name is better than none.
    explicit Hotwords(std::string_view list);

    bool empty() const { return phrases_.empty(); }
    bool has(const std::string& text) const;
    bool has_one_starting(const std::string& text) const;

private:
    std::vector<std::string> phrases_;  ///< sorted
};

/// Without the case of ASCII letters, which the model then chooses.
std::string fold(std::string_view text);
/// Whether text that starts so goes on with the word before it.
bool continues_word(std::string_view text);

}  // namespace vinostream::parakeet
