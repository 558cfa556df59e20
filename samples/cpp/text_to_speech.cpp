// Speaks standard input as it arrives, printing each word with its times, and saves the sound.

#include <iomanip>
#include <iostream>

#include "vinostream/text2speech_pipeline.hpp"

int main(int argc, char* argv[]) try {
    if (argc != 3) {
        std::cerr << "usage: " << argv[0] << " VOICE_FILE WAV_FILE < TEXT\n";
        return 2;
    }
    vinostream::Text2SpeechPipeline pipeline(argv[1]);
    vinostream::TextFeed text;
    const vinostream::SpeechHandle handle = pipeline.submit(text);
    for (std::string line; std::getline(std::cin, line);) text.write(line + "\n");
    text.close();

    const vinostream::Speech speech = handle.result();
    std::cout << std::fixed << std::setprecision(2);
    for (const vinostream::SpokenWord& word : speech.words)
        std::cout << "[" << word.start << " - " << word.end << "] " << word.text << "\n";
    speech.save(argv[2]);
} catch (const std::exception& error) {
    std::cerr << error.what() << "\n";
    return 1;
}
