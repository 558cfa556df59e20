#pragma once

#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <fstream>

#include "media/log_mel.hpp"
#include "media/signals.hpp"
#include "models/speech/whisper/recognizer.hpp"
#include "speech/fake_vad.hpp"
#include "speech/transcriber.hpp"

namespace vinostream::testing {

/// A language whose words are the letters from "a" to "l", each spoken as a beep of its own pitch.
inline constexpr Token kLetters = 12;

/// 0.3 s for each letter. A space is a pause of 0.6 s.
inline Samples speak(std::string_view letters) {
    Samples samples;
    for (const char letter : letters) {
        const Samples part =
            letter == ' ' ? silence(0.6) : silence(0.04) + tone(0.22, 400 + 200 * (letter - 'a')) + silence(0.04);
        samples.insert(samples.end(), part.begin(), part.end());
    }
    return samples;
}

/// Understands that language, with Whisper's faults: it is unsure of "j", loops from a "k" on, and ends after an "l".
class FakeSpeechModel : public SpeechModel {
public:
    std::atomic<std::size_t> encodings = 0, attempts = 0, steps = 0;

    const ModelInfo& info() const override { return info_; }
    PerKind<std::size_t> block_bytes(std::size_t block_size) const override { return {{block_size}}; }
    void reserve_cache(const PerKind<std::size_t>&, std::size_t) override {}
    void copy_block(CacheKind, BlockId, BlockId) override {}
    std::size_t mel_bins() const override { return kBins; }
    std::size_t alignment_heads() const override { return 1; }
    std::size_t padded_frames(std::size_t frames) const override { return frames + frames % 2; }

    std::shared_ptr<AudioWindow> make_window(std::vector<float> features) const override {
        const auto window = std::make_shared<Window>();
        window->frames = features.size() / kBins;
        for (std::size_t frame = 0, run = 0; frame < window->frames; ++frame) {
            const float* row = &features[frame * kBins];
            const Token letter =
                std::ranges::max_element(pitches_, {}, [&](std::size_t bin) { return row[bin]; }) - pitches_.begin();
            run = row[pitches_[letter]] > 1 ? run + 1 : 0;
            if (run == 12) window->heard.push_back({letter, frame});
        }
        return window;
    }

    Logits forward(std::span<const Chunk> chunks) override {
        ++steps;
        logits_.clear();
        for (const Chunk& chunk : chunks) {
            Window& window = static_cast<Window&>(*chunk.conditioning);
            encodings += !std::exchange(window.encoded, true);
            const std::size_t end = chunk.position + chunk.tokens.size();
            attempts += chunk.position == 0 && end > 1 && chunk.outputs > 0;
            for (std::size_t position = end - chunk.outputs; position < end; ++position) {
                const Token next = window.beep_at(position).letter;
                logits_.resize(logits_.size() + info_.vocabulary, -30);
                const auto row = logits_.end() - static_cast<std::ptrdiff_t>(info_.vocabulary);
                if (next == 'j' - 'a') std::fill_n(row, kLetters, -0.1F);
                row[next] = 0;
            }
        }
        return {logits_.data(), info_.vocabulary, info_.vocabulary};
    }

    static std::shared_ptr<Transcriber> transcriber(const std::shared_ptr<FakeSpeechModel>& model) {
        const auto folder = std::filesystem::temp_directory_path() / ("vinostream-beeps-" + std::to_string(getpid()));
        std::filesystem::create_directories(folder);
        std::ofstream file(folder / "tokenizer.json");
        file
            << R"({"pre_tokenizer": {"type": "ByteLevel", "add_prefix_space": false}, "decoder": {"type": "ByteLevel"}, "added_tokens": [)";
        Token id = kLetters;
        for (const char* name : {"endoftext", "startoftranscript", "startofprev", "nospeech", "notimestamps"}) {
            file << (id > kLetters ? "," : "") << R"({"special": true, "id": )" << id << R"(, "content": "<|)" << name
                 << "|>\"}";
            ++id;
        }
        file << R"(], "model": {"type": "BPE", "merges": [], "vocab": {)";
        for (id = 0; id < kLetters; ++id)
            file << (id ? ", " : "") << "\"Ġ" << static_cast<char>('a' + id) << "\": " << id;
        file << "}}}" << std::flush;
        auto recognizer = make_whisper_recognizer(model, folder, {.num_kv_blocks = 256});
        std::filesystem::remove_all(folder);
        return std::make_shared<Transcriber>(std::make_shared<ModelRouter>(std::move(recognizer)), make_fake_vad);
    }

private:
    static constexpr std::size_t kBins = 80;

    struct Window : AudioWindow {
        struct Beep {
            Token letter;
            std::size_t frame;
        };

        /// What the model writes after `position`, and where it listens for that.
        Beep beep_at(std::size_t position) const {
            const std::size_t index = std::max<std::size_t>(position, 1) - 1;
            for (std::size_t i = 0; i < heard.size(); ++i) {
                if (i == index || (heard[i].letter == 'k' - 'a')) return heard[i];
                if (heard[i].letter == 'l' - 'a') break;
            }
            return {kLetters, frames - 1};
        }

        bool needs_encoding() const override { return !encoded; }
        std::uint64_t salt(std::size_t) const override { return 0; }
        std::shared_ptr<Conditioning> masked(const std::vector<bool>& hidden) const override {
            const auto part = std::make_shared<Window>();
            part->frames = frames;
            part->encoded = true;
            for (const Beep& beep : heard)
                if (!hidden[beep.frame / 2]) part->heard.push_back(beep);
            return part;
        }
        std::span<const float> alignment_scores(std::size_t position) const override {
            scores.assign(frames / 2, 0);
            const std::size_t centre = beep_at(position).frame / 2;
            for (std::size_t i = centre - std::min<std::size_t>(centre, 5); i < std::min(centre + 6, scores.size());
                 ++i)
                scores[i] = i == centre ? 21 : 20;
            return scores;
        }

        std::vector<Beep> heard;
        std::size_t frames = 0;
        bool encoded = false;
        mutable std::vector<float> scores;
    };

    /// The mel bin of each letter.
    static std::vector<std::size_t> measure_pitches() {
        std::vector<std::size_t> bins;
        for (char letter = 'a'; letter < 'a' + kLetters; ++letter) {
            const std::vector<float> features = LogMel(kBins)(speak({&letter, 1}), 30);
            const float* row = &features[15 * kBins];
            bins.push_back(static_cast<std::size_t>(std::max_element(row, row + kBins) - row));
        }
        return bins;
    }

    const ModelInfo info_{.vocabulary = kLetters + 5, .context = 448, .layers = 1, .parameters = 100};
    const std::vector<std::size_t> pitches_ = measure_pitches();
    std::vector<float> logits_;
};

}  // namespace vinostream::testing
