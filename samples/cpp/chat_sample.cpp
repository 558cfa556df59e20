// A chat on standard input. A reply is stopped after its first sentence, and the chat keeps exactly that.
// A reply to a line that starts with '!' is cancelled there instead, and the chat forgets the turn.

#include <iostream>
#include <vinostream/llm_pipeline.hpp>

int main(int argc, char* argv[]) try {
    if (argc != 2) {
        std::cerr << "Usage: " << argv[0] << " MODEL_FOLDER\n";
        return 2;
    }
    using vinostream::StreamingStatus;
    vinostream::LLMPipeline llm(argv[1]);
    vinostream::GenerationConfig config = llm.get_generation_config();
    config.max_new_tokens = 64;
    vinostream::Chat chat = llm.chat();

    for (std::string line; std::getline(std::cin, line) && !line.empty();) {
        const bool forget = line.starts_with('!');
        chat.generate(line.substr(forget ? 1 : 0), config, [forget](const std::string& piece) {
            std::cout << piece << std::flush;
            if (piece.find_first_of(".!?") == std::string::npos) return StreamingStatus::RUNNING;
            return forget ? StreamingStatus::CANCEL : StreamingStatus::STOP;
        });
        std::cout << "\n[" << chat.history().size() << " messages]\n";
    }
} catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
}
