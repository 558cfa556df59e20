#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/json.hpp"
#include "vinostream/tokenizer.hpp"

namespace vinostream {

/// The Jinja source of the model's default template, from whichever of its three places has it. Empty if none does.
std::string read_chat_template(const std::filesystem::path& folder, const Json& tokenizer_config);

/// What Jinja would render, if `source` is a template that we recognise. Recognition is by the whole text, since a
/// template that merely looks like a known one may put a single token elsewhere.
std::optional<std::string> format_chat(std::string_view source, const std::vector<Message>& messages,
                                       bool add_generation_prompt);

}  // namespace vinostream
