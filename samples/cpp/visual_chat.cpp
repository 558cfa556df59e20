// A chat about pictures. Each line is a turn; the pictures go with the first that is kept.
// A line that starts with "/stop " or "/cancel " is interrupted after five pieces.
//
//     visual_chat MODEL_FOLDER PICTURE.ppm...
//
// To keep the sample free of an image library it reads PPM: `ffmpeg -i photo.jpg photo.ppm` makes one.

#include <fstream>
#include <iostream>
#include <stdexcept>
#include <string>
#include <vinostream/vlm_pipeline.hpp>

namespace vs = vinostream;

vs::Image read_ppm(const std::string& path) {
    std::ifstream file(path, std::ios::binary);
    vs::Image image;
    std::string magic;
    int white = 0;
    file >> magic >> image.width >> image.height >> white;
    if (!file.ignore() || magic != "P6" || white != 255 || std::max(image.width, image.height) > vs::Image::kMaxSide ||
        image.width * image.height > vs::Image::kMaxPixels)
        throw std::runtime_error(path + ": not a binary PPM file of 8 bits and a usual size");
    image.rgb.resize(image.width * image.height * vs::Image::kChannels);
    if (!file.read(reinterpret_cast<char*>(image.rgb.data()), std::ssize(image.rgb)))
        throw std::runtime_error(path + ": the file is cut short");
    return image;
}

vs::StreamingStatus take_interruption(std::string& line) {
    for (const auto& [prefix, status] :
         {std::pair{std::string("/stop "), vs::StreamingStatus::STOP}, {"/cancel ", vs::StreamingStatus::CANCEL}}) {
        if (!line.starts_with(prefix)) continue;
        line.erase(0, prefix.size());
        return status;
    }
    return vs::StreamingStatus::RUNNING;
}

int main(int argc, char* argv[]) try {
    if (argc < 3) throw std::runtime_error("usage: visual_chat MODEL_FOLDER PICTURE.ppm...");
    std::vector<vs::Image> images;
    for (int i = 2; i < argc; ++i) images.push_back(read_ppm(argv[i]));

    vs::VLMPipeline vlm(argv[1]);
    vs::GenerationConfig config = vlm.get_generation_config();
    config.max_new_tokens = 100;
    vs::Chat chat = vlm.chat();

    for (std::string line; std::getline(std::cin, line);) {
        const vs::StreamingStatus interruption = take_interruption(line);
        if (line.empty()) continue;
        const auto print = [interruption, pieces = 0](const std::string& piece) mutable {
            std::cout << piece << std::flush;
            return ++pieces < 5 ? vs::StreamingStatus::RUNNING : interruption;
        };
        const vs::GenerationResult reply = chat.generate(vlm.message(line, images), config, print);
        if (reply.status != vs::GenerationStatus::CANCEL) images.clear();
        std::cout << "\n[" << chat.history().size() << " messages]\n";
    }
} catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
}
