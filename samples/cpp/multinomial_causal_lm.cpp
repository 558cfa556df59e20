// Samples a reply. The same seed gives the same text, whatever else the pipeline is doing.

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
    config.do_sample = true;
    config.temperature = 0.8;
    config.top_p = 0.9;
    config.rng_seed = 42;

    for (const std::string& piece : llm.stream(argv[2], config)) std::cout << piece << std::flush;
    std::cout << '\n';
} catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
}
