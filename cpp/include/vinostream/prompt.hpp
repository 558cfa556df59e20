#pragma once

#include <functional>
#include <string>
#include <variant>
#include <vector>

#include "vinostream/tokenizer.hpp"

namespace vinostream {

/// Text, which goes through the chat template unless the config or the model says otherwise; messages; or token ids.
/// A lone message is like a text, but may have pictures.
using Prompt = std::variant<std::string, std::vector<Message>, std::vector<Token>, Message>;

/// Renders messages as a prompt that ends where the assistant's reply begins.
using ChatFormatter = std::function<std::string(const std::vector<Message>&)>;
/// Renders the model's own template, if it has one, with the config's `tools` and `template_data`.
using ChatTemplate = std::function<std::string(const std::vector<Message>&, const GenerationConfig&)>;

}  // namespace vinostream
