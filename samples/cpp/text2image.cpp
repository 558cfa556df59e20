// Draws a picture, and writes it as a PPM file.

#include <fstream>
#include <iostream>
#include <vinostream/text2image_pipeline.hpp>

int main(int argc, char* argv[]) try {
    if (argc != 4) {
        std::cerr << "Usage: " << argv[0] << " MODEL_FOLDER PROMPT OUT.ppm\n";
        return 2;
    }
    vinostream::Text2ImagePipeline pipeline(argv[1]);
    const auto show = [](const vinostream::DenoisingStep& item) {
        std::cout << item.step << '/' << item.steps << std::endl;
    };
    const vinostream::ImageResult result = pipeline.generate(argv[2], {}, show);
    for (const std::string& warning : result.warnings) std::cerr << warning << '\n';

    const vinostream::Image& image = result.images[0];
    std::ofstream file(argv[3], std::ios::binary);
    file.exceptions(std::ios::failbit | std::ios::badbit);
    file << "P6 " << image.width << ' ' << image.height << " 255\n";
    file.write(reinterpret_cast<const char*>(image.rgb.data()), std::ssize(image.rgb));
    file.close();
} catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
}
