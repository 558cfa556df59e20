#include <algorithm>
#include <cstdlib>
#include <stdexcept>

#include "models/families.hpp"
#include "models/speech/whisper_network.hpp"
#include "models/speech/whisper_window.hpp"

namespace vinostream {
namespace {

/// The heads whose attention follows the audio, numbered through all layers. A model that names none gets an even
/// sample of its upper half.
std::vector<std::size_t> read_alignment_heads(const Json& generation_config, const WhisperNetwork::Stack& stack) {
    constexpr std::size_t kSampled = 24;
    std::vector<std::size_t> heads;
    for (const Json& entry : generation_config["alignment_heads"].elements()) {
        const auto pair = entry.as_list<std::size_t>();
        if (pair.size() != 2) entry.fail("must be a layer and a head");
        // Distilled models inherit entries for layers that they no longer have.
        if (pair[0] < stack.layers && pair[1] < stack.heads) heads.push_back(pair[0] * stack.heads + pair[1]);
    }
    if (heads.empty()) {
        const std::size_t first = stack.layers / 2 * stack.heads, end = stack.layers * stack.heads;
        for (std::size_t head = first; head < end; head += kernels::divide_up(end - first, kSampled))
            heads.push_back(head);
    }
    std::ranges::sort(heads);
    heads.erase(std::unique(heads.begin(), heads.end()), heads.end());
    return heads;
}

/// What stands in for the silence that pads a window to the 30 s that Whisper was trained on.
enum class Padding {
    Full,
    /// The sizes up to small were measured to do as well on 15 s. Far less makes them loop.
    Halved,
    /// Larger ones keep the whole silence, but as every few of its positions, each weighing as much as those it
    /// replaces.
    Thinned,
};

/// A single word, which has no context to go by, was measured to be misheard more often in a thinned window.
constexpr std::size_t kLeastThinnedFrames = 200;

Padding choose_padding(const Backend& backend, std::size_t width) {
    constexpr std::size_t kWidthOfSmall = 768;
    const char* full = std::getenv("VINOSTREAM_FULL_WINDOW");
    if (backend.exact() || (full && std::string_view(full) == "1")) return Padding::Full;
    if (width <= kWidthOfSmall) return Padding::Halved;
    return backend.fused() ? Padding::Thinned : Padding::Full;
}

class Whisper final : public SpeechModel {
public:
    Whisper(const Json& config, const Json& generation_config, std::shared_ptr<Backend> backend)
        : backend_(std::move(backend)),
          network_(config, backend_->checkpoint()),
          alignment_heads_(read_alignment_heads(generation_config, network_.decoding)),
          padding_(choose_padding(*backend_, network_.width)),
          decoder_(backend_,
                   network_.decoder([this](auto& layer, auto& queries) { return attend_to_audio(layer, queries); })),
          info_(decoder_.info()) {
        if (network_.audio_positions != positions_.capacity)
            config["max_source_positions"].fail("must be " + std::to_string(positions_.capacity));
        build_encoder();
        build_projection();
        info_.description["encoder_device"] = backend_->device();
        info_.description["shortest_audio_context"] = static_cast<double>(padded_frames(kLeastThinnedFrames)) / 100;
    }

    const ModelInfo& info() const override { return info_; }
    PerKind<std::size_t> block_bytes(std::size_t block_size) const override { return decoder_.block_bytes(block_size); }
    void reserve_cache(const PerKind<std::size_t>& blocks, std::size_t block_size) override {
        decoder_.reserve_cache(blocks, block_size);
    }
    void copy_block(CacheKind kind, BlockId from, BlockId to) override { decoder_.copy_block(kind, from, to); }
    void discard_block(CacheKind kind, BlockId block) override { decoder_.discard_block(kind, block); }

    Logits forward(std::span<const Chunk> chunks) override {
        for (const Chunk& chunk : chunks)
            if (chunk.conditioning->needs_encoding()) encode(static_cast<WhisperWindow&>(*chunk.conditioning));
        return decoder_.forward(chunks);
    }

    std::size_t mel_bins() const override { return network_.mel_bins; }
    std::size_t alignment_heads() const override { return alignment_heads_.size(); }

    std::size_t padded_frames(std::size_t frames) const override {
        constexpr std::size_t kSilence = 200;  // tells the model that the speech has ended
        constexpr std::size_t kStep = 2 * kernels::kGroupColumns, kLeastUnthinned = 6 * kStep;
        if (padding_ == Padding::Halved)
            return std::clamp(kernels::round_up(frames + kSilence, kStep), kWindowFrames / 2, kWindowFrames);
        if (padding_ == Padding::Full || frames < kLeastThinnedFrames) return kWindowFrames;
        return std::clamp(kernels::round_up(frames + kSilence / 4, kStep), kLeastUnthinned, kWindowFrames);
    }

    std::shared_ptr<AudioWindow> make_window(std::vector<float> features) const override {
        const std::size_t positions = features.size() / (2 * mel_bins());
        if (positions == 0 || positions > positions_.capacity || features.size() % (2 * mel_bins()))
            throw std::invalid_argument("a window needs an even number of frames, up to " +
                                        std::to_string(kWindowFrames));
        const WhisperWindow::Sizes sizes{head_shape(positions), network_.decoding.layers * network_.decoding.heads,
                                         alignment_heads(), network_.text_positions};
        return std::make_shared<WhisperWindow>(std::move(features), sizes, backend_->exact());
    }

private:
    std::size_t head_dim() const { return network_.width / network_.decoding.heads; }

    kernels::HeadShape head_shape(std::size_t positions) const {
        constexpr std::size_t kThinning = 4;
        const std::size_t missing = positions_.capacity - positions, kept = kernels::divide_up(missing, kThinning);
        if (padding_ != Padding::Thinned || missing == 0 || positions % kernels::kGroupColumns)
            return {head_dim(), positions};
        return {head_dim(), positions + kept, {positions, static_cast<float>(missing) / static_cast<float>(kept)}};
    }

    void build_encoder() {
        encoder_ = backend_->graph_on_device();
        features_ = encoder_->input(frames_, mel_bins());
        embeddings_ = encoder_->input(positions_, network_.width);
        embedding_table_ = backend_->checkpoint().tensor("model.encoder.embed_positions.weight",
                                                         {positions_.capacity, network_.width});
        embedding_table_.read_rows(0, positions_.capacity, encoder_->data(embeddings_));
        encoder_->compile(
            network_.encoder(*encoder_, features_, embeddings_, padding_ == Padding::Thinned ? &tail_ : nullptr));
    }

    /// Continues the window's last frame, which is silent, at positions that are spread evenly up to the last.
    void write_tail(const kernels::Tail& tail) {
        const std::size_t begin = std::min(tail.begin, positions_.count), kept = positions_.count - begin;
        float *features = encoder_->data(features_), *embeddings = encoder_->data(embeddings_);
        for (std::size_t frame = 2 * begin; frame < frames_.count; ++frame)
            std::copy_n(features + (frame - 1) * mel_bins(), mel_bins(), features + frame * mel_bins());
        if (in_order_ < begin)  // an earlier tail lay where this window has speech
            embedding_table_.read_rows(in_order_, begin - in_order_, embeddings + in_order_ * network_.width);
        in_order_ = begin;
        for (std::size_t i = 0; i < kept; ++i)
            embedding_table_.read_rows(begin + (i + 1) * (positions_.capacity - begin) / kept - 1, 1,
                                       embeddings + (begin + i) * network_.width);
        tail_ = tail;
    }

    /// Packs each decoder layer's keys and values into the window. The layers are chained, so that only one of them
    /// is ever held as floats.
    void build_projection() {
        projection_ = backend_->graph_on_cpu();
        audio_ = projection_->input(positions_, network_.width);
        Value done = audio_;
        for (std::size_t layer = 0; layer < network_.decoding.layers; ++layer) {
            const Value projected = network_.cross_keys_and_values(*projection_, audio_, layer);
            done = projection_->op("pack", {done, projected}, positions_, 1, [this, layer](auto in, float*) {
                const std::size_t heads = network_.decoding.heads, width = network_.width;
                parallel_for(backend_->threads(), heads, [&](std::size_t head) {
                    const float* keys = in[1] + head * head_dim();
                    encoding_->attention().pack(keys, keys + width, 2 * width, encoding_->head(layer * heads + head));
                });
            });
        }
        projection_->compile(done);
    }

    void encode(WhisperWindow& window) {
        encoding_ = &window;
        positions_.count = window.positions();
        frames_.count = 2 * window.positions();
        std::ranges::copy(window.features(), encoder_->data(features_));
        if (padding_ == Padding::Thinned) write_tail(window.attention().shape().tail);
        encoder_->run(projection_->data(audio_));
        std::vector<float> unused(positions_.capacity);
        projection_->run(unused.data());
        window.mark_encoded();
    }

    /// Each run attends to its own window, which is what lets windows of different requests share a batch.
    Value attend_to_audio(const DecoderLayer& layer, const Value& queries) {
        const auto kernel = [this, index = layer.index, &runs = layer.pass.runs, &windows = layer.conditionings](
                                auto in, float* out) {
            const std::size_t heads = network_.decoding.heads, width = network_.width;
            parallel_for(backend_->threads(), runs.size() * heads, [&](std::size_t task) {
                const Run& run = runs[task / heads];
                const auto& window = static_cast<const WhisperWindow&>(*windows[task / heads]);
                const std::size_t head = index * heads + task % heads;
                const std::size_t offset = run.first_row * width + task % heads * head_dim();
                // Beams share a window and would overwrite each other, so the first run speaks for it.
                const bool first = std::ranges::find(windows, &window) == windows.begin() + task / heads;
                const std::size_t aligned = std::ranges::find(alignment_heads_, head) - alignment_heads_.begin();
                const bool scored = first && aligned < alignment_heads() && !window.mask();
                window.attention().attend(window.head(head), run.rows, {in[0] + offset, width}, {out + offset, width},
                                          scored ? window.scores(run.position, aligned) : Strided<float>(),
                                          {window.mask(), 0});
            });
        };
        return layer.graph.op("attention to audio", {queries}, *queries.rows, queries.width, kernel);
    }

    std::shared_ptr<Backend> backend_;
    WhisperNetwork network_;
    std::vector<std::size_t> alignment_heads_;
    Padding padding_;
    Decoder decoder_;
    ModelInfo info_;

    Rows frames_{kWindowFrames};
    Rows positions_{kWindowFrames / 2};
    std::unique_ptr<Layers> encoder_;
    std::unique_ptr<Layers> projection_;
    Value features_;
    Value embeddings_;
    Tensor embedding_table_;
    std::size_t in_order_ = positions_.capacity;  ///< rows of the embeddings that are those of their position
    kernels::Tail tail_;
    Value audio_;
    WhisperWindow* encoding_ = nullptr;
};

}  // namespace

std::unique_ptr<SpeechModel> whisper(const Json& config, const Json& generation_config,
                                     std::shared_ptr<Backend> backend) {
    return std::make_unique<Whisper>(config, generation_config, std::move(backend));
}

}  // namespace vinostream
