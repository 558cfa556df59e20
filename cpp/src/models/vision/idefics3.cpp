#include <algorithm>
#include <atomic>
#include <stdexcept>
#include <utility>

#include "models/config.hpp"
#include "models/families.hpp"
#include "models/text/llama.hpp"
#include "models/text/rope.hpp"
#include "models/vision/picture_store.hpp"
#include "models/vision/vision_tower.hpp"

namespace vinostream {
namespace {

// Some configs list only what differs from these.
constexpr std::string_view kTextDefaults = R"({
    "model_type": "llama", "vocab_size": 32000, "hidden_size": 4096, "intermediate_size": 11008,
    "num_hidden_layers": 32, "num_attention_heads": 32, "max_position_embeddings": 2048})";

/// Where the tiles of a prompt's pictures stand. Each is a run of placeholder tokens.
class PlacedTiles final : public Conditioning {
public:
    struct Tile {
        std::size_t begin;
        std::size_t end;
        std::shared_ptr<Picture> picture;
        std::size_t index;

        bool is_encoded() const { return !picture->embeddings[index].empty(); }
    };

    explicit PlacedTiles(std::vector<Tile> tiles) : tiles_(std::move(tiles)) {}

    /// Those that end after `position`.
    std::span<const Tile> from(std::size_t position) const {
        return {std::ranges::upper_bound(tiles_, position, {}, &Tile::end), tiles_.end()};
    }

    bool needs_encoding() const override { return !passed && !std::ranges::all_of(tiles_, &Tile::is_encoded); }

    std::uint64_t salt(std::size_t position) const override {
        const auto rest = from(position);
        return rest.empty() || position < rest[0].begin ? 0 : rest[0].picture->fingerprint;
    }

    // A tile takes as long as a whole step should, so a chunk stops short of a second one to encode.
    std::size_t longest_chunk(std::size_t position) const override {
        bool encodes = false;
        for (const Tile& tile : from(position))
            if (!tile.is_encoded() && std::exchange(encodes, true)) return tile.begin - position;
        return SIZE_MAX;
    }

    /// Set once the sequence is beyond all tiles. The prefix cache may have taken it there with none encoded.
    bool passed = false;

private:
    std::vector<Tile> tiles_;
};

/// SmolVLM: a Llama that reads the tiles of a picture as tokens.
class Idefics3 final : public VisionModel {
public:
    Idefics3(const Json& config, const Tiling& tiling, std::shared_ptr<Backend> backend)
        : Idefics3(config, tiling, backend, language_model(config, backend->checkpoint())) {}

    const ModelInfo& info() const override { return info_; }
    PerKind<std::size_t> block_bytes(std::size_t block_size) const override { return decoder_.block_bytes(block_size); }
    void reserve_cache(const PerKind<std::size_t>& blocks, std::size_t size) override {
        decoder_.reserve_cache(blocks, size);
    }
    void copy_block(CacheKind kind, BlockId from, BlockId to) override { decoder_.copy_block(kind, from, to); }
    void discard_block(CacheKind kind, BlockId block) override { decoder_.discard_block(kind, block); }

    Logits forward(std::span<const Chunk> chunks) override { return decoder_.forward(chunks); }

    std::shared_ptr<Picture> prepare(const Image& image) const override { return pictures_.get(image); }

    std::string spell(const Picture& picture) const override {
        const Tiles& tiles = picture.tiles;
        const std::string border = "<fake_token_around_image>";
        std::string placeholders, text;
        for (std::size_t i = 0; i < tower_.tokens_per_tile(); ++i) placeholders += kPictureMark;
        for (std::size_t row = 1; row <= tiles.rows; ++row) {
            for (std::size_t column = 1; column <= tiles.columns; ++column)
                text += border + "<row_" + std::to_string(row) + "_col_" + std::to_string(column) + ">" + placeholders;
            text += row == tiles.rows ? "\n\n" : "\n";
        }
        return text + border + "<global-img>" + placeholders + border;
    }

    std::shared_ptr<Conditioning> condition(std::span<const Token> prompt, const Pictures& pictures) const override {
        std::vector<PlacedTiles::Tile> placed;
        const std::size_t size = tower_.tokens_per_tile();
        std::size_t end = 0;
        for (const auto& picture : pictures) {
            pictures_.require_own(*picture);
            for (std::size_t index = 0; index < picture->embeddings.size(); ++index) {
                const auto run =
                    std::ranges::search_n(prompt.subspan(end), static_cast<std::ptrdiff_t>(size), placeholder_);
                if (run.empty()) throw std::invalid_argument("the prompt lacks the image tokens of a picture");
                end = run.end() - prompt.begin();
                placed.push_back({end - size, end, picture, index});
            }
        }
        if (std::cmp_not_equal(std::ranges::count(prompt, placeholder_), placed.size() * size))
            throw std::invalid_argument("the prompt has image tokens that belong to no picture");
        return placed.empty() ? nullptr : std::make_shared<PlacedTiles>(std::move(placed));
    }

    std::size_t encoded_tiles() const override { return encoded_tiles_; }

private:
    Idefics3(const Json& config, const Tiling& tiling, const std::shared_ptr<Backend>& backend,
             const Architecture& text)
        : placeholder_(config["image_token_id"].value_or<Token>(128257)),
          width_(text.embeddings.input.columns),
          pictures_(tiling),
          decoder_(backend, text),
          tower_(config, *backend, tiling, width_),
          info_(decoder_.info()) {
        info_.description["vision_device"] = backend->device();
    }

    Architecture language_model(const Json& config, const Checkpoint& checkpoint) {
        const Json text = config["text_config"].with_defaults(kTextDefaults);
        if (text["model_type"].as<std::string>() != "llama") refuse_if_set(text["model_type"]);
        Llama model(text, checkpoint);
        model.tied = config["tie_word_embeddings"].value_or(false);
        Architecture architecture = model.with_attention(
            [rotary = read_rotary(text, model.head_dim)](std::size_t) { return Attention{.rotary = rotary}; });
        architecture.model_type = config["model_type"].as<std::string>();
        architecture.amend_embeddings = [this](const Chunk& chunk, float* rows) { insert_tiles(chunk, rows); };
        return architecture;
    }

    void insert_tiles(const Chunk& chunk, float* rows) {
        if (!chunk.conditioning) return;
        auto& placed = static_cast<PlacedTiles&>(*chunk.conditioning);
        const std::size_t chunk_end = chunk.position + chunk.tokens.size();
        for (const PlacedTiles::Tile& tile : placed.from(chunk.position)) {
            if (tile.begin >= chunk_end) return;
            std::vector<float>& embeddings = tile.picture->embeddings[tile.index];
            if (!tile.is_encoded()) {
                embeddings = tower_.encode(tile.picture->tiles.images[tile.index]);
                tile.picture->tiles.images[tile.index] = {};
                ++encoded_tiles_;
            }
            const std::size_t begin = std::max(tile.begin, chunk.position), end = std::min(tile.end, chunk_end);
            std::copy_n(&embeddings[(begin - tile.begin) * width_], (end - begin) * width_,
                        rows + (begin - chunk.position) * width_);
        }
        placed.passed = true;
    }

    Token placeholder_;
    std::size_t width_;
    mutable PictureStore pictures_;
    Decoder decoder_;
    VisionTower tower_;
    ModelInfo info_;
    std::atomic<std::size_t> encoded_tiles_ = 0;
};

}  // namespace

std::unique_ptr<VisionModel> idefics3(const Json& config, const Tiling& tiling, std::shared_ptr<Backend> backend) {
    return std::make_unique<Idefics3>(config, tiling, std::move(backend));
}

}  // namespace vinostream
