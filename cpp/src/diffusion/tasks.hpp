#pragma once

#include <mutex>
#include <variant>

#include "diffusion/canvas.hpp"
#include "diffusion/request.hpp"
#include "engine/engine.hpp"
#include "stream/handle.hpp"

namespace vinostream {

/// A task that decodes a canvas, a tile in each step. That alone is a preview.
class Decoding : public Task {
public:
    Decoding(std::shared_ptr<RequestState> request, Priority priority, std::shared_ptr<Canvas> canvas = nullptr)
        : Task(std::move(request), priority), canvas(std::move(canvas)) {}

    std::size_t demand() const override { return 1; }
    void advance(std::size_t) override {}
    std::optional<RequestStatus> outcome() const override {
        return canvas && canvas->is_finished() ? std::optional(RequestStatus::COMPLETED) : std::nullopt;
    }
    /// Someone waits for a preview, so it queues behind no drawing.
    bool is_decoding() const override { return true; }
    std::size_t width() const override { return 0; }

    std::shared_ptr<Canvas> canvas;
};

/// The task that makes pictures. It has no canvas until it has taken all its denoising steps.
class Drawing final : public Decoding {
public:
    /// The budget of an engine's step, in patches. More rows at once would be no faster, and hold each other up.
    static constexpr std::size_t kStepPatches = 8192;

    Drawing(const std::shared_ptr<Channel<DenoisingStep>>& channel, Priority priority, ImageRequest spec,
            const DiffusionInfo& model, std::weak_ptr<Engine> engine);

    void advance(std::size_t) override;
    bool is_decoding() const override { return false; }
    std::size_t width() const override { return 1; }
    /// However large two requests are, they share a step.
    std::size_t unit_cost() const override { return std::min(rows() * patches(), kStepPatches / 2); }

    const std::vector<std::vector<Token>>& prompts() const { return spec_.prompts; }
    /// Of each row.
    std::size_t patches() const { return spec_.extent.area() / (patch_ * patch_); }
    /// Its rows of the next batch: every picture with the prompt, then every picture with the negative prompt.
    std::vector<Denoiser::Row> next_rows();

    /// One for each prompt, from the first step on.
    std::vector<TextEmbedding> texts;

private:
    std::size_t rows() const { return spec_.images * spec_.prompts.size(); }

    Channel<DenoisingStep>& channel_;
    ImageRequest spec_;
    std::size_t channels_, scale_, patch_;
    std::weak_ptr<Engine> engine_;
    std::optional<Solver> solver_;
    std::vector<float> predictions_;
    std::size_t done_ = 0;
};

/// What one step expects the pictures to be. They are decoded by the engine, once, and only if someone asks.
class Estimate {
public:
    Estimate(std::shared_ptr<Canvas> canvas, std::weak_ptr<Engine> engine)
        : canvas_(std::move(canvas)), engine_(std::move(engine)) {}

    /// Throws `TimeoutError`, and the decoding then goes on for as long as this lives.
    const std::vector<Image>& images(Timeout timeout = {});

private:
    Handle<std::monostate> start_decoding();

    std::shared_ptr<Canvas> canvas_;
    std::weak_ptr<Engine> engine_;
    std::mutex mutex_;
    std::optional<Handle<std::monostate>> decoding_;
};

}  // namespace vinostream
