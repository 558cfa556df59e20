// Transcribes a 16 kHz WAV file, printing the text as it is made and then each sentence with its times.

#include <iomanip>
#include <iostream>

#include "vinostream/whisper_pipeline.hpp"

int main(int argc, char* argv[]) try {
    if (argc != 3) {
        std::cerr << "usage: " << argv[0] << " MODEL_FOLDER WAV_FILE\n";
        return 2;
    }
    vinostream::WhisperPipeline pipeline(argv[1]);
    const auto print = [](const std::string& piece) { std::cout << piece << std::flush; };
    const vinostream::Transcript transcript = pipeline.generate(vinostream::open_wav(argv[2]), {}, print);

    std::cout << "\n\n" << std::fixed << std::setprecision(2);
    for (const vinostream::Segment& segment : transcript.segments)
        std::cout << "[" << segment.start << " - " << segment.end << "]" << segment.text << "\n";
} catch (const std::exception& error) {
    std::cerr << error.what() << "\n";
    return 1;
}
