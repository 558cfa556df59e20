#pragma once

#include "diffusion/model.hpp"
#include "vinostream/tokenizer.hpp"

namespace vinostream {

/// As PixArt was trained: in lower case, and cut so that it still ends with T5's end token.
TokenizedPrompt tokenize_caption(const Tokenizer& tokenizer, const std::string& prompt, std::size_t max_tokens);

}  // namespace vinostream
