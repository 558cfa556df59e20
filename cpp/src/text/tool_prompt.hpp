#pragma once

#include <span>

#include "text/call_format.hpp"
#include "text/template_probe.hpp"

namespace vinostream {

/// How the model is asked to write its calls: as its template does, or else as we describe it in the instructions.
CallFormat call_format_of(const TemplateProbe& probe, const Tokenizer& tokenizer);

/// Changes a chat, and the tools of its config, so that the template leaves none of the tools, calls and results out.
/// The calls that stay are followed by a result each, in their order.
void present_tools(std::vector<Message>& messages, GenerationConfig& config, const TemplateProbe& probe,
                   const Tokenizer& tokenizer);

bool has_calls(std::span<const Message> messages);

}  // namespace vinostream
