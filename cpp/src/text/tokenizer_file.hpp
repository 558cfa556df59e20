#pragma once

#include <filesystem>
#include <vector>

#include "core/json.hpp"
#include "text/vocabulary.hpp"

namespace vinostream {

struct Merge {
    std::int32_t left;
    std::int32_t right;
    std::int32_t result;
};

struct TokenizerFile {
    /// All of the file but `model.vocab` and `model.merges`.
    Json settings;
    Vocabulary vocabulary;
    /// In order of priority.
    std::vector<Merge> merges;
    /// Of each token of a Unigram model. Empty for the others.
    std::vector<double> scores;
};

/// "BPE", "Unigram" or "WordPiece". Old files don't say.
std::string model_kind(const TokenizerFile& file);

/// Reads `tokenizer.json`, or else GPT-2's older pair of `vocab.json` and `merges.txt`, which many fine-tuned Whisper
/// models have in its place, or else T5's `spiece.model`.
TokenizerFile read_tokenizer_file(const std::filesystem::path& folder);

std::string read_text_file(const std::filesystem::path& file);

}  // namespace vinostream
