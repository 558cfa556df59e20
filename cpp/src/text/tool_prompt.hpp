#pragma once

#include <span>

#include "text/call_format.hpp"
#include "vinostream/prompt.hpp"

namespace vinostream {

/// What a chat template does with tools. The rest is done for it, in the text of the messages.
struct ToolSupport {
    /// Nothing if it leaves tools out, or if we cannot read the calls that it asks for.
    std::optional<CallFormat> format;
    bool writes_calls = false, writes_results = false, writes_system = false;

    /// Finds out by trying it on a short chat.
    static ToolSupport probe(const ChatTemplate& chat_template, const Tokenizer& tokenizer);
    CallFormat format_or_fallback() const { return format.value_or(CallFormat::fallback()); }
};

/// Changes a chat, and the tools of its config, so that the template leaves none of the tools, calls and results out.
void present_tools(std::vector<Message>& messages, GenerationConfig& config, const ToolSupport& support);

bool has_calls(std::span<const Message> messages);
/// Nine letters and digits, which is all that Mistral's templates take.
std::string call_id(std::uint64_t bits);

}  // namespace vinostream
