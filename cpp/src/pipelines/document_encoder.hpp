#pragma once

#include <functional>

#include "models/encoder/sentence_transformers.hpp"
#include "vinostream/retrieval.hpp"

namespace vinostream {

/// Takes texts of any length to an encoder and back: it cuts them into parts that fit, and joins those parts' outputs.
class DocumentEncoder {
public:
    struct Part {
        Floats output;
        /// Of the text's own.
        std::size_t tokens;
    };

    /// How the texts of one request are presented.
    struct Frame {
        /// It goes before every part.
        std::string prompt;
        bool pools_prompt = true;
        /// With this, a text is the second of a pair.
        std::optional<std::string> query;
        std::function<Floats(std::span<const Part>)> join;
    };

    DocumentEncoder(const ModelSource& source, std::unique_ptr<Encoder> encoder, Pooling pooling,
                    const SentenceSettings& settings, const EncoderOptions& options);

    EncodingHandle submit(const std::vector<Text>& texts, const Frame& frame);

    const Tokenizer& tokenizer() const { return tokenizer_; }
    const Description& description() const { return description_; }
    Network& network() { return network_; }

private:
    struct Pieces;
    std::vector<Token> tokens_of(const std::string& text) const;
    Pieces cut(const Text& text, std::size_t index, const Frame& frame, const std::vector<Token>& lead) const;

    const Tokenizer tokenizer_;
    const std::size_t vocabulary_, max_length_;
    const std::string long_texts_;
    const bool lower_case_;
    const std::size_t threads_;
    Description description_;
    Network network_;
};

}  // namespace vinostream
