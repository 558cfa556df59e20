// A small model drafts tokens and the large one checks several in a step. The reply is the large model's own.

#include <iostream>
#include <vinostream/llm_pipeline.hpp>

int main(int argc, char* argv[]) try {
    if (argc != 4) {
        std::cerr << "Usage: " << argv[0] << " MODEL_FOLDER DRAFT_MODEL_FOLDER PROMPT\n";
        return 2;
    }
    vinostream::LLMPipeline llm(argv[1], {.draft_model = argv[2]});
    vinostream::GenerationConfig config = llm.get_generation_config();
    config.max_new_tokens = 64;

    const vinostream::GenerationResult result =
        llm.generate(argv[3], config, [](const std::string& piece) { std::cout << piece << std::flush; });
    std::cout << '\n';
    std::cerr << "Accepted " << result.perf_metrics.num_accepted_tokens << " of "
              << result.perf_metrics.num_draft_tokens << " drafted tokens\n";
} catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
}
