// DoLa prefers the tokens whose probability grows between an early layer and the last.

#include <iostream>
#include <vinostream/llm_pipeline.hpp>

int main(int argc, char* argv[]) try {
    if (argc != 3) {
        std::cerr << "Usage: " << argv[0] << " MODEL_FOLDER PROMPT\n";
        return 2;
    }
    vinostream::LLMPipeline llm(argv[1]);
    vinostream::GenerationConfig config = llm.get_generation_config();
    config.max_new_tokens = 64;
    config.dola_layers = "high";
    config.repetition_penalty = 1.2;

    llm.generate(argv[2], config, [](const std::string& piece) { std::cout << piece << std::flush; });
    std::cout << '\n';
} catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
}
