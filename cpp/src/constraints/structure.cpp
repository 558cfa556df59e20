#include "constraints/structure.hpp"

#include <map>
#include <stdexcept>

#include "constraints/argument_grammar.hpp"
#include "constraints/compiler_thread.hpp"
#include "constraints/lark.hpp"
#include "text/markup.hpp"
#include "text/tool_prompt.hpp"
#include "vinostream/wait.hpp"

namespace vinostream {
namespace {

/// In one reply, so that a model which repeats itself still ends.
constexpr std::size_t kMostCalls = 32;

using Trie = std::shared_ptr<const TokenTrie>;

/// It goes as far as the first mask, which finds a grammar that no text matches. Tools share much, so it remembers.
Schema::Trial trial_with(const Trie& trie) {
    const auto faults = std::make_shared<std::map<std::string, std::optional<std::string>>>();
    return [trie, faults](const std::string& grammar) {
        Interruptible::check();
        const auto [entry, is_new] = faults->try_emplace(grammar);
        try {
            if (is_new) Matcher(trie, grammar).advance({});
        } catch (const std::invalid_argument& error) {
            entry->second = error.what();
        }
        return entry->second;
    };
}

/// Makes what `work` throws a fault of the option with this name.
template <class Work>
auto blaming(const std::string& option, Work work) {
    try {
        return work();
    } catch (const std::invalid_argument& error) {
        throw std::invalid_argument(option + ": " + error.what());
    }
}

Matcher compile_schema(const std::string& text, Grammars& grammars) {
    const Schema schema(text, "json_schema", Schema::Use::answer, trial_with(grammars.trie));
    if (const auto message = schema.report({})) grammars.unenforced.push_back(*message);
    try {
        return blaming("json_schema",
                       [&] { return Matcher(grammars.trie, "start: " + schema.json_rule(schema.root())); });
    } catch (const std::invalid_argument&) {
        schema.require_compiles();
        throw;
    }
}

Matcher compile_regex(const Trie& trie, const std::string& pattern) {
    try {
        return {trie, "start: " + lark_regex(pattern)};
    } catch (const std::invalid_argument& error) {
        std::string_view cause = error.what();  // its line and column are those of our own grammar
        if (const std::size_t start = cause.find("): ", cause.find("): ") + 1);
            cause.starts_with("at 1(") && start != cause.npos)
            cause.remove_prefix(start + 3);
        throw std::invalid_argument(std::string(cause.substr(0, cause.find("\n   1 | "))));
    }
}

void compile_calls(const GenerationConfig& config, Grammars& grammars) {
    const CallFormat& format = *grammars.call_format;
    const bool is_named = config.tool_choice != "auto" && config.tool_choice != "required";
    const Schema::Trial trial = trial_with(grammars.trie);
    ArgumentGrammar arguments(format);
    std::string call, heads;
    for (const Tool& tool : config.tools) {
        const Schema schema(tool.parameters, "tools: the parameters of " + tool.name,
                            tool.strict ? Schema::Use::strict_tool : Schema::Use::tool, trial);
        if (is_named && tool.name != config.tool_choice) continue;
        const ArgumentGrammar::Arguments added = arguments.add(tool.name, schema);
        call += (call.empty() ? "" : " | ") + lark_literal(tool.name + format.before_arguments) + added.rule;
        if (const auto message = schema.report(added.unenforced)) grammars.unenforced.push_back(*message);
    }
    for (const std::string& head : format.heads) heads += (heads.empty() ? "" : "|") + lark_literal(head);
    const bool may_repeat = config.parallel_tool_calls && !is_named && !format.between.empty();
    const std::string more = "(" + lark_literal(format.between) + "call){0," + std::to_string(kMostCalls - 1) + "}";
    const std::string grammar = "start: (" + heads + ") call " + (may_repeat ? more : "") + lark_literal(format.tail) +
                                "\ncall: (" + call + ")" + lark_literal(format.end) + "\n" + arguments.rules;
    grammars.calls = blaming("tools", [&] { return Matcher(grammars.trie, grammar); });
    grammars.calls_are_required = config.tool_choice != "auto";
    grammars.bare_strings = std::move(arguments.bare_strings);
}

void require_small_tools(const std::vector<Tool>& tools) {
    std::size_t size = 0;
    for (const Tool& tool : tools) size += tool.description.size() + tool.parameters.size();
    if (size > kLongestSchema)
        throw std::invalid_argument("tools have " + std::to_string(size) + " bytes, and the limit is " +
                                    std::to_string(kLongestSchema));
}

/// A template may end the prompt with the opening tag, and a message that is continued may have it anywhere.
bool prompt_opens_reasoning(const Tokenizer& tokenizer, const ReasoningTags& tags, std::span<const Token> tokens,
                            std::string_view continued) {
    constexpr std::size_t kTagTokens = 12;
    std::string end;
    for (const Token token : tokens.last(std::min(tokens.size(), kTagTokens + continued.size())))
        end += markup::of_token(tokenizer, token);
    const std::size_t open = end.rfind(tags.open);
    if (open == end.npos || end.find(tags.close, open) != end.npos) return false;
    std::string_view after = std::string_view(end).substr(open + tags.open.size());
    if (after.starts_with(tags.label)) after.remove_prefix(tags.label.size());
    return after.size() <= continued.size() + 2;  // a line break or two
}

}  // namespace

std::shared_ptr<const TokenTrie> StructureCompiler::trie() const {
    const std::lock_guard lock(trie_mutex_);
    if (!trie_) trie_ = std::make_shared<TokenTrie>(tokenizer_, vocabulary_);
    return trie_;
}

Grammars StructureCompiler::compile(const GenerationConfig& config, const std::optional<CallFormat>& format) const {
    const auto other = config.structured_output_config.value_or(StructuredOutputConfig());
    const auto& json_schema = config.json_schema ? config.json_schema : other.json_schema;
    const auto& regex = config.regex ? config.regex : other.regex;
    const auto& grammar = config.grammar ? config.grammar : other.grammar;
    const bool may_call = !config.tools.empty() && config.tool_choice != "none";
    require_small_tools(config.tools);

    Grammars grammars{.answer_is_json = json_schema.has_value()};
    if (format) grammars.call_format = format->as_markup(tokenizer_);
    if (!json_schema && !regex && !grammar && !config.choices && !may_call) return grammars;

    const Trie& trie = grammars.trie = this->trie();
    const std::string option = json_schema      ? "json_schema"
                               : regex          ? "regex"
                               : grammar        ? "grammar"
                               : config.choices ? "choices"
                                                : "tools";
    run_compiler(option, [&] {
        if (json_schema) grammars.answer = compile_schema(*json_schema, grammars);
        blaming(option, [&] {
            if (regex) grammars.answer = compile_regex(trie, *regex);
            if (grammar) grammars.answer = Matcher(trie, lark_of_grammar(*grammar));
            if (config.choices) grammars.answer = Matcher(trie, lark_of_choices(*config.choices));
            if (grammars.answer) grammars.answer->advance({});
        });
        if (may_call) compile_calls(config, grammars);
    });
    return grammars;
}

ReplyStructure StructureCompiler::structure_of(const Grammars& grammars, const GenerationConfig& config,
                                               const Prompt& prompt, std::span<const Token> tokens) const {
    const auto* messages = std::get_if<std::vector<Message>>(&prompt);
    ReplySyntax syntax{.tokenizer = tokenizer_, .bare_strings = grammars.bare_strings};
    if (config.parse_reasoning) {
        syntax.reasoning = ReasoningTags::of(tokenizer_);
        const std::string_view continued =
            config.continue_final_message ? std::string_view(messages->back().content) : "";
        syntax.starts_in_reasoning = prompt_opens_reasoning(tokenizer_, *syntax.reasoning, tokens, continued);
    }
    // A model that is shown no tools may still copy the calls in its history. Those are ruled out.
    if (grammars.calls || (!grammars.answer && messages && has_calls(*messages))) syntax.calls = grammars.call_format;
    if (syntax.calls && grammars.answer) {
        // The answer may hold a tag in a string, or start as Llama's calls do.
        CallFormat& format = *syntax.calls;
        if (std::exchange(format.opens_only_at_start, true)) {
            format.openers.resize(1);
            for (const Tool& tool : config.tools)
                for (const std::string& head : format.heads)
                    format.openers.push_back(head + tool.name + format.before_arguments);
        }
    } else if (syntax.calls) {
        for (const char* tag : {"</tool_call>", "<tool_response>", "</tool_response>"})
            syntax.stray_tags.push_back(markup::of_text(tokenizer_, tag));
    }

    ReplyStructure structure{.is_json = grammars.answer_is_json};
    if (syntax.reasoning || syntax.calls) structure.syntax = std::make_shared<ReplySyntax>(syntax);
    if (grammars.answer || syntax.calls) structure.constraint.emplace(grammars, structure.syntax);
    return structure;
}

}  // namespace vinostream
