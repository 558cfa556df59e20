#include "text/call_format.hpp"

#include <algorithm>
#include <array>

#include "text/markup.hpp"

namespace vinostream {
namespace {

/// A JSON array of calls.
CallFormat listed(const std::string& tag, const std::string& gap, const std::string& closing_tag) {
    return {{tag}, {tag + gap + R"([{"name": ")"}, R"(", "arguments": )", "}", R"(, {"name": ")", "]" + closing_tag};
}

/// Hermes, Qwen2, Qwen3 and SmolLM3.
CallFormat tagged_json() {
    const std::string head = "<tool_call>\n{\"name\": \"";
    return {{"<tool_call>"}, {head}, R"(", "arguments": )", "}\n</tool_call>", "\n" + head};
}

CallFormat llama3() {
    const std::string tag = "<|python_tag|>", plain = R"({"name": ")", typed = R"({"type": "function", "name": ")";
    return {.openers = {tag, R"({"name":)", R"({"type": "function",)"},
            .heads = {plain, typed, tag + plain, tag + typed},
            .before_arguments = R"(", "parameters": )",
            .end = "}",
            .opens_only_at_start = true};
}

CallFormat mistral(std::string_view prompt) {
    const std::string tag = "[TOOL_CALLS]";
    CallFormat format = prompt.find("[ARGS]") != prompt.npos
                            ? CallFormat{{tag}, {tag}, "[ARGS]", "", tag}
                            : listed(tag, prompt.find(tag + " ") != prompt.npos ? " " : "", "");
    format.needs_short_ids = true;
    return format;
}

CallFormat qwen3_5() {
    const std::string head = "<tool_call>\n<function=";
    return {{"<tool_call>"}, {head}, ">\n", "</function>\n</tool_call>", "\n" + head, "", ArgumentStyle::xml};
}

CallFormat gemma4() {
    const std::string head = "<|tool_call>call:";
    return {{"<|tool_call>"}, {head}, "{", "}<tool_call|>", head, "", ArgumentStyle::gemma, "<|\"|>"};
}

CallFormat lfm2() {
    const std::string tag = "<|tool_call_start|>";
    return {{tag}, {tag + "["}, "(", ")", ", ", "]<|tool_call_end|>", ArgumentStyle::keywords};
}

/// Each word of JSON, and Python's for it.
constexpr std::array<std::array<std::string_view, 2>, 3> kPythonWords{
    {{"true", "True"}, {"false", "False"}, {"null", "None"}}};

std::string_view translated(std::string_view value, bool to_python) {
    for (const auto& words : kPythonWords)
        if (value == words[!to_python]) return words[to_python];
    return value;
}

/// Reads from the front of some bytes. Once they have run out, every read gives nothing.
class CallReader {
public:
    explicit CallReader(std::string_view bytes) : rest(bytes) {}

    bool accept(std::string_view text) {
        if (has_run_out || !rest.starts_with(text)) return false;
        rest.remove_prefix(text.size());
        return true;
    }
    void expect(std::string_view text) { has_run_out = !accept(text); }
    void skip(std::string_view bytes) { take(std::min(rest.find_first_not_of(bytes), rest.size())); }

    std::string_view until(std::string_view delimiter) {
        const std::string_view text = take(rest.find(delimiter));
        expect(delimiter);
        return text;
    }

    std::string_view byte() { return take(rest.empty() ? rest.npos : 1); }

    /// A string, object or array of JSON, or a number or word.
    std::string_view value() {
        if (rest.find_first_of("\"[{") != 0) return take(rest.find_first_of(",)]} \n"));
        std::size_t depth = 0;
        bool in_string = false;
        for (std::size_t i = 0; i < rest.size(); ++i) {
            if (rest[i] == '"') in_string = !in_string;
            if (in_string && rest[i] == '\\') ++i;
            if (in_string) continue;
            depth += (rest[i] == '[' || rest[i] == '{') - (rest[i] == ']' || rest[i] == '}');
            if (depth == 0) return take(i + 1);
        }
        return take(rest.npos);
    }

    std::string_view rest;
    bool has_run_out = false;

private:
    std::string_view take(std::size_t size) {
        has_run_out |= size == rest.npos;
        if (has_run_out) return {};
        const std::string_view text = rest.substr(0, size);
        rest.remove_prefix(size);
        return text;
    }
};

void add_member(std::string& object, std::string_view key, std::string_view value) {
    object.append(object.size() > 1 ? ", " : "").append(markup::json_string(key)).append(": ").append(value);
}

/// After its opening quote.
std::string read_single_quoted(CallReader& reader) {
    constexpr std::string_view kLetters = "nrt", kMeanings = "\n\r\t";
    std::string text;
    while (!reader.has_run_out && !reader.accept("'")) {
        const bool is_escaped = reader.accept("\\");
        const std::string_view byte = reader.byte();
        const std::size_t letter = is_escaped ? kLetters.find(byte) : kLetters.npos;
        text += letter == kLetters.npos ? byte : kMeanings.substr(letter, 1);
    }
    return markup::json_string(text);
}

/// A value in Python's spelling or in JSON's, as JSON.
std::string read_python(CallReader& reader) {
    std::string json;
    std::size_t depth = 0;
    do {
        if (reader.accept("'")) {
            json += read_single_quoted(reader);
        } else if (reader.rest.substr(0, 1).find_first_of("[]{},: ") == 0) {
            json += reader.byte();
            depth += (json.back() == '[' || json.back() == '{') - (json.back() == ']' || json.back() == '}');
        } else {
            json += translated(reader.value(), false);
        }
    } while (depth > 0 && !reader.has_run_out);
    return json;
}

std::string read_keywords(CallReader& reader) {
    std::string object = "{";
    for (; !reader.has_run_out && !reader.rest.starts_with(')'); reader.accept(", ")) {
        const std::string_view key = reader.until("=");
        add_member(object, key, read_python(reader));
    }
    return object + "}";
}

std::string read_xml(CallReader& reader, const std::string& tool, const BareStrings& bare_strings) {
    std::string object = "{";
    for (; reader.accept(kParameterStart); reader.expect("\n")) {
        const std::string key(reader.until(">\n"));
        const std::string_view text = reader.until(kParameterEnd), value = translated(text, false);
        const auto bare = bare_strings.find({tool, key});
        const bool is_string = bare != bare_strings.end() && !(bare->second && value == "null");
        add_member(object, key, is_string ? markup::json_string(text) : value);
    }
    return object + "}";
}

/// Stops before the brace that closes the arguments.
std::string read_gemma(CallReader& reader, std::string_view quote) {
    std::string json = "{", open = "{";
    bool wants_key = true;
    while (!reader.has_run_out && !(open.size() == 1 && reader.rest.starts_with('}'))) {
        const std::string_view next = reader.rest.substr(0, 1);
        if (reader.accept("}") || reader.accept("]")) {
            json += next;
            open.pop_back();
            wants_key = false;
        } else if (std::exchange(wants_key, false)) {
            json += markup::json_string(reader.until(":")) + ": ";
        } else if (reader.accept(",")) {
            json += ", ";
            wants_key = open.back() == '{';
        } else if (reader.accept("{") || reader.accept("[")) {
            json += next;
            open += next;
            wants_key = next == "{";
        } else if (reader.accept(quote)) {
            json += markup::json_string(reader.until(quote));
        } else {
            json += reader.value();
        }
    }
    return json + "}";
}

std::string as_keywords(std::string_view object) {
    constexpr std::string_view kSpace = " \t\r\n";
    CallReader reader(object);
    std::string keywords;
    for (reader.until("\""); !reader.has_run_out; reader.until("\"")) {
        keywords.append(keywords.empty() ? "" : ", ").append(reader.until("\"")).append("=");
        reader.until(":");
        reader.skip(kSpace);
        keywords += translated(reader.value(), true);
    }
    return keywords;
}

}  // namespace

CallFormat CallFormat::fallback() {
    return listed("<tool_call>", "", "</tool_call>");
}

std::optional<CallFormat> CallFormat::detect(std::string_view prompt, const Tokenizer& tokenizer) {
    const auto has = [&](std::string_view text) { return prompt.find(text) != prompt.npos; };
    if (has("<|tool_call>call:")) return gemma4();
    if (has("<tool_call>\n<function=")) return qwen3_5();
    if (has("[TOOL_CALLS]")) return mistral(prompt);
    if (has("<tool_call>\n{\"name\"")) return tagged_json();
    if (has("<|start_header_id|>ipython")) return llama3();
    if (tokenizer.find_token("<|tool_call_start|>")) return lfm2();  // some of its templates write no calls
    return std::nullopt;
}

CallFormat CallFormat::as_markup(const Tokenizer& tokenizer) const {
    CallFormat format = *this;
    for (std::vector<std::string>* texts : {&format.openers, &format.heads})
        for (std::string& text : *texts) text = markup::of_text(tokenizer, text);
    for (std::string* text : {&format.before_arguments, &format.end, &format.between, &format.tail, &format.quote})
        *text = markup::of_text(tokenizer, *text);
    return format;
}

std::string CallFormat::write(std::span<const ToolCall> calls) const {
    std::string text;
    for (const ToolCall& call : calls)
        text += (text.empty() ? heads[0] : between) + call.name + before_arguments +
                (style == ArgumentStyle::keywords ? as_keywords(call.arguments) : call.arguments) + end;
    return text + tail;
}

std::string call_id(std::uint64_t bits) {
    constexpr std::string_view kAlphabet = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789";
    std::string id;
    for (; id.size() < kCallIdSize; bits /= kAlphabet.size()) id += kAlphabet[bits % kAlphabet.size()];
    return id;
}

std::optional<ToolCall> take_call(std::string_view& bytes, bool is_first, const CallFormat& format,
                                  const BareStrings& bare_strings) {
    CallReader reader(bytes);
    const auto accept = [&](const std::string& head) { return reader.accept(head); };
    if (is_first ? std::ranges::none_of(format.heads, accept) : format.between.empty() || !accept(format.between))
        return std::nullopt;

    ToolCall call{.name = std::string(reader.until(format.before_arguments))};
    switch (format.style) {
        case ArgumentStyle::json:
            call.arguments = reader.value();
            break;
        case ArgumentStyle::keywords:
            call.arguments = read_keywords(reader);
            break;
        case ArgumentStyle::xml:
            call.arguments = read_xml(reader, call.name, bare_strings);
            break;
        case ArgumentStyle::gemma:
            call.arguments = read_gemma(reader, format.quote);
            break;
    }
    if (!reader.accept(format.end)) return std::nullopt;
    bytes = reader.rest;
    return call;
}

}  // namespace vinostream
