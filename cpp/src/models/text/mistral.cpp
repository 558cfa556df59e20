#include "models/config.hpp"
#include "models/families.hpp"
#include "models/text/llama.hpp"
#include "models/text/rope.hpp"

namespace vinostream {

// Llama with a sliding window.
Architecture mistral(const Json& given, const Checkpoint& checkpoint) {
    const Json config = given.with_defaults(R"({"num_key_value_heads": 8, "sliding_window": 4096})");
    const Llama model(config, checkpoint);
    const auto rotary = read_rotary(config, model.head_dim);
    const auto windows = read_windows(config, model.layers, [](std::size_t) { return true; });
    return model.with_attention([=](std::size_t i) { return Attention{.rotary = rotary, .window = windows[i]}; });
}

}  // namespace vinostream
