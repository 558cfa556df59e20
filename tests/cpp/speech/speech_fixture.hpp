#pragma once

#include <gtest/gtest.h>

#include "speech/fake_speech_model.hpp"

namespace vinostream::testing {

inline std::string without_spaces(std::string text) {
    std::erase(text, ' ');
    return text;
}

/// Letters that the fake model has no trouble with, and a pause after every so many.
inline std::string random_letters(std::size_t count, std::size_t pause_every, unsigned seed) {
    std::minstd_rand random(seed);
    std::string letters;
    for (std::size_t i = 1; i <= count; ++i) {
        letters += static_cast<char>('a' + random() % 9);
        if (i % pause_every == 0) letters += ' ';
    }
    return letters;
}

class Speech : public ::testing::Test {
protected:
    void TearDown() override {
        transcriber_->requests.cancel();
        transcriber_->router->close();
    }

    std::shared_ptr<Transcription> start(std::shared_ptr<AudioSource> source, Pace pace = Pace::kWhole) {
        return transcriber_->transcribe(std::move(source), config_, pace);
    }
    static Transcript finish(const std::shared_ptr<Transcription>& transcription) {
        return transcription->transcript(GenerationHandle(transcription->channel()).result());
    }
    std::string text_of(std::string_view letters, Pace pace = Pace::kWhole) {
        return without_spaces(finish(start(make_audio_source(speak(letters)), pace)).text);
    }

    std::shared_ptr<FakeSpeechModel> model_ = std::make_shared<FakeSpeechModel>();
    std::shared_ptr<Transcriber> transcriber_ = FakeSpeechModel::transcriber(model_);
    WhisperGenerationConfig config_{.word_timestamps = true};
};

}  // namespace vinostream::testing
