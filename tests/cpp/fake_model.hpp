#pragma once

#include <gtest/gtest.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <functional>
#include <set>

#include "decoding/random.hpp"
#include "decoding/token_engine.hpp"
#include "text/utf8.hpp"
#include "vinostream/streamer.hpp"

namespace vinostream::testing {

using Tokens = std::vector<Token>;

/// Long loops are cut by this much under a sanitizer, which makes them far slower.
#if defined(__SANITIZE_THREAD__) || defined(__SANITIZE_ADDRESS__)
inline constexpr int kSlowdown = 10;
#else
inline constexpr int kSlowdown = 1;
#endif

inline constexpr Token kEos = 256;
/// Tokens 0 to 255 are the bytes. These follow the end token.
inline const std::vector<std::string> kWords = {"ab", "abc", "ca", "x\nUs", "er:y", "\xF0\x9F", "\x99\x82", "a\xC3"};
inline constexpr std::size_t kVocabulary = 265;

inline Token word(const std::string& text) {
    return kEos + 1 + (std::ranges::find(kWords, text) - kWords.begin());
}

inline Tokens bytes(std::string_view text) {
    Tokens tokens;
    for (const unsigned char byte : text) tokens.push_back(byte);
    return tokens;
}

inline const Tokenizer& fake_tokenizer() {
    static const Tokenizer tokenizer = [] {
        std::vector<std::string> names(256);  // as byte-level BPE spells each byte
        for (char32_t byte = 0, spare = 256; byte < 256; ++byte) {
            const bool printable = (byte > 32 && byte < 127) || (byte > 160 && byte != 173);
            if (byte == '"' || byte == '\\') names[byte] = "\\";
            utf8::append(names[byte], printable ? byte : spare++);
        }
        names.emplace_back("<eos>");
        for (const std::string& text : kWords) {
            names.emplace_back();
            for (const Token byte : bytes(text)) names.back() += names[byte];
        }

        const auto folder = std::filesystem::temp_directory_path() / ("vinostream-fake-" + std::to_string(getpid()));
        std::filesystem::create_directories(folder);
        std::ofstream file(folder / "tokenizer.json");
        file << R"({"added_tokens": [{"id": 256, "content": "<eos>", "special": true}],
                    "pre_tokenizer": {"type": "ByteLevel", "add_prefix_space": false}, "decoder": {"type": "ByteLevel"},
                    "model": {"type": "BPE", "merges": [], "vocab": {)";
        for (std::size_t id = 0; id < names.size(); ++id) file << (id ? ", \"" : "\"") << names[id] << "\": " << id;
        file << "}}}" << std::flush;
        const Tokenizer loaded(folder);
        std::filesystem::remove_all(folder);
        return loaded;
    }();
    return tokenizer;
}

/// The kinds of layer that a fake model has.
struct FakeLayers {
    bool full = true;
    std::size_t window = 0;
    /// The size of its state, in slots of keys and values.
    std::size_t state = 0;
};

/// A model whose logits depend on its state and on every cache slot that a sequence attends to, read through its block
/// tables. So a block that is wrongly shared, copied or reused changes the tokens.
class FakeModel : public Model {
public:
    explicit FakeModel(FakeLayers layers = {}) : layers_(layers) { facts.window = layers.window; }

    /// What it says, with characters that span tokens, bytes that form none, and parts of stop strings.
    static inline const Tokens kAlphabet = {'a', 'b', 'c', ' ', 0xA9, 257, 258, 259, 260, 261, 262, 263, 264, kEos};

    ModelInfo facts{
        .vocabulary = kVocabulary, .context = 512, .layers = 8, .has_early_logits = true, .parameters = 100};
    /// How much the whole text counts beside its last token. At 0, every drafter is right.
    float noise = 3;
    /// If it is not empty: the reply to any prompt that ends in '>'.
    Tokens script;
    std::function<void(std::span<const Chunk>)> on_forward;

    const ModelInfo& info() const override { return facts; }
    PerKind<std::size_t> block_bytes(std::size_t block_size) const override {
        const std::size_t bytes = block_size * sizeof(Slot);
        return {{layers_.full ? bytes : 0, layers_.window ? bytes : 0, layers_.state * sizeof(Slot)}};
    }

    void reserve_cache(const PerKind<std::size_t>& blocks, std::size_t block_size) override {
        block_size_ = block_size;
        for (const CacheKind kind : kCacheKinds) cache_[kind].resize(blocks[kind] * slots(kind));
    }

    void copy_block(CacheKind kind, BlockId from, BlockId to) override {
        std::copy_n(block(kind, from), slots(kind), block(kind, to));
    }
    void discard_block(CacheKind kind, BlockId id) override { std::fill_n(block(kind, id), slots(kind), Slot()); }

    Logits forward(std::span<const Chunk> chunks) override {
        if (on_forward) on_forward(chunks);
        logits_.clear();
        for (const Chunk& chunk : chunks) {
            const std::size_t end = chunk.position + chunk.tokens.size();
            if (end > facts.context) throw std::logic_error("past the context");
            std::uint64_t past = chunk.is_long;
            std::size_t reply_start = 0;
            for (std::size_t position = layers_.full ? 0 : chunk.position; position < end; ++position) {
                const bool is_new = position >= chunk.position;
                Slot own{is_new ? chunk.tokens[position - chunk.position] : 0,
                         past + (chunk.conditioning ? chunk.conditioning->salt(position) : 0)};
                if (layers_.full) {
                    Slot& cached = slot(CacheKind::Full, chunk.blocks, position);
                    own = is_new ? cached = own : cached;
                    past = fold(past, own);
                }
                if (own.token == '>') reply_start = position;
                if (!is_new) continue;
                const std::uint64_t seen = past + slide(chunk, position, own) + recur(chunk, position, own);
                if (position + chunk.outputs < end) continue;
                add_row(own.token, seen, position - reply_start);
                for (const std::size_t layer : chunk.early_layers) add_row(own.token, mix(seen, layer), 0);
            }
        }
        return {logits_.data(), kVocabulary, kStride};
    }

private:
    static constexpr std::size_t kStride = kVocabulary + 7;
    struct Slot {
        Token token;
        std::uint64_t context;
    };

    static std::uint64_t fold(std::uint64_t sum, const Slot& slot) {
        return (sum + slot.context) * 0x9E3779B97F4A7C15 + slot.token + 1;
    }

    std::size_t slots(CacheKind kind) const {
        return kind == CacheKind::State ? 1 : kind == CacheKind::Sliding || layers_.full ? block_size_ : 0;
    }
    Slot* block(CacheKind kind, BlockId id) { return slots(kind) ? &cache_[kind].at(id * slots(kind)) : nullptr; }
    Slot& slot(CacheKind kind, std::span<const BlockId> table, std::size_t position) {
        if (position >= table.size() * block_size_) throw std::logic_error("no block");
        return block(kind, table[position / block_size_])[position % block_size_];
    }

    std::uint64_t slide(const Chunk& chunk, std::size_t position, const Slot& own) {
        if (layers_.window == 0) return 0;
        slot(CacheKind::Sliding, chunk.sliding_blocks, position) = {own.token, own.context + position};
        std::uint64_t sum = 0;
        for (std::size_t back = 0; back < std::min(layers_.window, position + 1); ++back)
            sum = fold(sum, slot(CacheKind::Sliding, chunk.sliding_blocks, position - back));
        return sum;
    }

    std::uint64_t recur(const Chunk& chunk, std::size_t position, const Slot& own) {
        if (layers_.state == 0) return 0;
        const auto& [current, lengths, snapshots] = chunk.state;
        Slot& state = *block(CacheKind::State, current);
        state.context = fold(position == 0 ? 7 : state.context, own);
        if (const auto length = std::ranges::find(lengths, position + 1); length != lengths.end())
            *block(CacheKind::State, snapshots[length - lengths.begin()]) = state;
        return state.context;
    }

    static float unit(std::uint64_t bits) { return static_cast<float>(bits >> 40) * 0x1p-24F; }

    void add_row(Token last, std::uint64_t state, std::size_t said) {
        static const std::vector<float> blank(kStride, -30);
        float* const row = &*logits_.insert(logits_.end(), blank.begin(), blank.end());
        if (!script.empty()) {
            row[said < script.size() ? script[said] : kEos] = 0;
            return;
        }
        for (const Token token : kAlphabet)
            row[token] = 6 * unit(mix(last * 1000, token)) + noise * unit(mix(state, token));
        row[kEos] -= 1;
    }

    FakeLayers layers_;
    std::size_t block_size_ = 0;
    PerKind<std::vector<Slot>> cache_;
    std::vector<float> logits_;
};

inline std::shared_ptr<FakeModel> scripted(Tokens script) {
    auto model = std::make_shared<FakeModel>();
    model->script = std::move(script);
    return model;
}

/// Runs an engine that has no thread until it is idle, and checks it after every step.
inline void drain(Engine& engine) {
    while (engine.has_requests()) {
        engine.step();
        engine.check_invariants();
    }
}

/// The reply that a request gets with an engine to itself, and with no drafts.
inline GenerationResult alone(RequestSpec spec, SchedulerConfig scheduler = {.num_kv_blocks = 64},
                              std::size_t long_above = 0, FakeLayers layers = {}) {
    spec.config.prompt_lookup = false;
    spec.use_prefix_cache = false;
    scheduler.max_num_batched_tokens = 512;
    const auto model = std::make_shared<FakeModel>(layers);
    model->facts.long_above = long_above;
    TokenEngine engine(model, fake_tokenizer(), scheduler);
    const GenerationHandle handle = engine.add(std::move(spec));
    while (engine.has_requests()) engine.step();
    return handle.result();
}

/// A streamer that notes all that it is told.
class Recorder : public StreamerBase {
public:
    Tokens tokens;
    int ends = 0;
    std::function<StreamingStatus(std::size_t count)> answer = [](std::size_t) { return StreamingStatus::RUNNING; };

    using StreamerBase::put;
    StreamingStatus put(Token token) override {
        EXPECT_EQ(ends, 0);
        tokens.push_back(token);
        return answer(tokens.size());
    }
    void end() override { ++ends; }
};

/// The message of the `Exception` that `call` throws.
template <class Exception = std::invalid_argument>
std::string message_of(const std::function<void()>& call) {
    try {
        call();
    } catch (const Exception& error) {
        return error.what();
    }
    return "nothing was thrown";
}

#define EXPECT_CONTAINS(text, part) EXPECT_PRED_FORMAT2(::testing::IsSubstring, part, text)

}  // namespace vinostream::testing
