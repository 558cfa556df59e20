// Steps the engine by hand. A new request joins at every step, and each reply is printed when it ends.

#include <iostream>
#include <map>
#include <vinostream/continuous_batching_pipeline.hpp>

int main(int argc, char* argv[]) try {
    if (argc < 3) {
        std::cerr << "Usage: " << argv[0] << " MODEL_FOLDER PROMPT...\n";
        return 2;
    }
    vinostream::ContinuousBatchingPipeline pipeline(argv[1]);
    vinostream::GenerationConfig config = pipeline.get_generation_config();
    config.max_new_tokens = 24;

    std::map<int, vinostream::GenerationHandle> handles;
    for (int next = 2; next < argc || !handles.empty(); ++next) {
        if (next < argc) handles.emplace(next, pipeline.add_request(next, argv[next], config));
        pipeline.step();
        std::erase_if(handles, [&](const auto& entry) {
            const auto& [id, handle] = entry;
            if (handle.is_finished()) std::cout << argv[id] << " -> " << handle.result() << '\n';
            return handle.is_finished();
        });
    }
} catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
}
