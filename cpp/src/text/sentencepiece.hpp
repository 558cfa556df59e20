#pragma once

#include "text/tokenizer_file.hpp"

namespace vinostream {

/// `config` is tokenizer_config.json.
bool is_t5_tokenizer(const Json& config);
/// It drops the spaces around words, as SentencePiece does. transformers uses it whatever `tokenizer.json` says.
Json t5_pre_tokenizer();
/// T5's `spiece.model`, as the `tokenizer.json` that transformers would make of it.
TokenizerFile read_t5_model(const std::filesystem::path& file, const Json& config);

}  // namespace vinostream
