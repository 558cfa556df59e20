#pragma once

#include <cstddef>
#include <cstdint>

// The part of llguidance's C API that we call. Its wheel has the library and no header.
namespace vinostream::llg {

using Tokenize = std::size_t (*)(const void* user_data, const char* bytes, std::size_t size, std::uint32_t* tokens,
                                 std::size_t capacity);

// A later version may add fields, so both structures end in room for them.

struct TokenizerInit {
    std::uint32_t vocabulary;
    std::uint32_t end_token;
    const std::uint32_t* token_sizes;
    const char* token_bytes;
    const char* tokenizer_json = nullptr;
    bool tokenize_needs_utf8 = true;
    Tokenize tokenize;
    bool tokenize_greedily = false;
    const void* user_data;
    const char* const* slices = nullptr;
    std::uint64_t room[16] = {};
};

struct ConstraintInit {
    const void* tokenizer;
    std::uint32_t buffer_log_level, stderr_log_level;
    bool fast_forward, backtrack;
    std::uint64_t most_items_in_row, other_limits[5];
    bool precompute_large_lexemes, verbose_errors;
    std::uint64_t room[16];
};

/// Each is `llg_` and its name. Tokenizers and matchers are `void`.
struct Api {
    void* (*new_tokenizer)(const TokenizerInit*, char* error, std::size_t capacity);
    void (*free_tokenizer)(void*);
    void (*constraint_init_set_defaults)(ConstraintInit*, const void* tokenizer);
    void* (*new_matcher)(const ConstraintInit*, const char* kind, const char* grammar);
    void* (*clone_matcher)(const void*);
    void (*free_matcher)(void*);
    const char* (*matcher_get_error)(void*);
    std::int32_t (*matcher_consume_tokens)(void*, const std::uint32_t*, std::size_t);
    std::int32_t (*matcher_validate_tokens)(void*, const std::uint32_t*, std::size_t);
    std::int32_t (*matcher_compute_ff_tokens)(void*, std::uint32_t*, std::size_t capacity);
    std::int32_t (*matcher_compute_mask_into)(void*, std::uint32_t*, std::size_t bytes);
    std::size_t (*matcher_get_mask_byte_size)(void*);
    bool (*matcher_is_accepting)(void*);
    bool (*matcher_is_stopped)(const void*);
};

/// From the process if that has the library, as Python's does, or else from `libllguidance.so`. Throws an `Error`.
const Api& api();

}  // namespace vinostream::llg
