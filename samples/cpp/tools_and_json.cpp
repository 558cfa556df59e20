// Fills a form as JSON, and then sets a timer through a tool.

#include <iostream>
#include <vinostream/llm_pipeline.hpp>

int main(int argc, char* argv[]) try {
    if (argc != 2) {
        std::cerr << "Usage: " << argv[0] << " MODEL_FOLDER\n";
        return 2;
    }
    vinostream::LLMPipeline llm(argv[1]);

    vinostream::GenerationConfig form = llm.get_generation_config();
    form.json_schema =
        R"({"type": "object", "properties": {"city": {"type": "string", "maxLength": 20}}, "required": ["city"]})";
    std::cout << llm.generate("Name the capital of France as JSON.", form).text << '\n';

    vinostream::GenerationConfig config = llm.get_generation_config();
    config.max_new_tokens = 64;
    config.tools = {{"set_timer", "Starts a timer.", R"({"type": "object", "required": ["minutes"],
        "properties": {"minutes": {"type": "integer", "minimum": 1, "maximum": 60}}})"}};
    config.tool_choice = "required";  // a model of 1B or more calls a tool when it sees fit
    config.parallel_tool_calls = false;

    vinostream::Chat chat = llm.chat();
    chat.generate("Set a timer for 5 minutes.", config);
    for (const vinostream::ToolCall& call : chat.pending_calls()) {
        std::cout << "[a timer of " << call.arguments << "]\n";
        chat.add_result(call, "The timer is running.");
    }
    config.tool_choice = "none";
    std::cout << chat.resume(config).text << '\n';
} catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
}
