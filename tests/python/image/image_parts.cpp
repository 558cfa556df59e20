// Runs the text encoder or the VAE's decoder alone, for Python's tests of them on real weights.
//
//   image_parts encode FOLDER WEIGHTS  < a line of token ids for each prompt      > floats
//   image_parts decode FOLDER WEIGHTS  < the height, the width, and the latent    > floats

#include <iostream>
#include <iterator>
#include <sstream>

#include "models/image/t5.hpp"
#include "models/image/vae.hpp"

int main(int argc, char* argv[]) {
    using namespace vinostream;
    if (argc != 4) return 2;
    const std::filesystem::path folder = argv[2];
    const Json config = Json::load(folder / "config.json");
    const ModelOptions options = resolve({.weights = argv[3]});
    const auto never = [] { return false; };
    const auto write = [](const std::vector<float>& values) {
        std::cout.write(reinterpret_cast<const char*>(values.data()), std::ssize(values) * 4);
    };

    if (argv[1] == std::string("decode")) {
        Extent extent;
        std::cin >> extent.height >> extent.width;
        const std::vector<float> latent(std::istream_iterator<float>(std::cin), {});
        write(VaeDecoder(config, Checkpoint(folder, "diffusion_pytorch_model"), options).decode(extent, latent, never));
        return 0;
    }
    std::vector<std::vector<Token>> prompts;
    for (std::string line; std::getline(std::cin, line);) {
        std::istringstream ids(line);
        prompts.emplace_back(std::istream_iterator<Token>(ids), std::istream_iterator<Token>());
    }
    for (const TextEmbedding& text : T5Encoder(config, Checkpoint(folder), options).encode(prompts, never))
        write(text.values);
}
