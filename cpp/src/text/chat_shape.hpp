#pragma once

#include "text/template_probe.hpp"

namespace vinostream {

/// Changes a chat with its roles in any order into one that the template takes, and that has all of its text. A chat
/// that it takes stays as it is.
///
/// Each change depends on a message's neighbours alone, so a chat that grows keeps the start of its prompt, and with it
/// the prefix cache. `continues` says that the last message is the start of the reply.
void shape_chat(std::vector<Message>& messages, const TemplateProbe& probe, bool with_tools, bool continues);

/// Gives a message another text. The caller's own data for the template would bring the old one back.
void rewrite(Message& message, std::string content);

}  // namespace vinostream
