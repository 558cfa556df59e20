// Prints the three best replies that beam search finds, with their scores.

#include <iostream>
#include <vinostream/llm_pipeline.hpp>

int main(int argc, char* argv[]) try {
    if (argc != 3) {
        std::cerr << "Usage: " << argv[0] << " MODEL_FOLDER PROMPT\n";
        return 2;
    }
    vinostream::LLMPipeline llm(argv[1]);
    vinostream::GenerationConfig config = llm.get_generation_config();
    config.max_new_tokens = 24;
    config.do_sample = false;
    config.num_beams = 4;
    config.num_return_sequences = 3;

    for (const vinostream::GenerationOutput& beam : llm.generate(argv[2], config).sequences)
        std::cout << beam.score << '\t' << beam.text << '\n';
} catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
}
