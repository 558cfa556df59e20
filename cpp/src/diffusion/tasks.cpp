#include "diffusion/tasks.hpp"

#include <algorithm>
#include <cmath>

namespace vinostream {

Drawing::Drawing(const std::shared_ptr<Channel<DenoisingStep>>& channel, Priority priority, ImageRequest spec,
                 const DiffusionInfo& model, std::weak_ptr<Engine> engine)
    : Decoding(channel, priority),
      channel_(*channel),
      spec_(std::move(spec)),
      channels_(model.channels),
      scale_(model.scale),
      patch_(model.patch),
      engine_(std::move(engine)) {
    channel->update_metrics([this](PerfMetrics& metrics) { metrics.num_input_tokens = spec_.prompts[0].size(); });
}

std::vector<Denoiser::Row> Drawing::next_rows() {
    const std::size_t size = channels_ * spec_.extent.area();
    if (!solver_) {  // not before, so that a queue of requests takes no memory
        Noise noise(spec_.seed);
        std::vector<float> start = spec_.latents.empty() ? noise.draw(spec_.images * size) : std::move(spec_.latents);
        solver_.emplace(std::move(start), noise);
        predictions_.resize(rows() * size);
    }
    std::vector<Denoiser::Row> batch;
    for (std::size_t row = 0; row < rows(); ++row)
        batch.push_back({spec_.extent, &solver_->sample()[row % spec_.images * size], spec_.steps[done_].timestep,
                         &texts[row / spec_.images], &predictions_[row * size]});
    return batch;
}

void Drawing::advance(std::size_t) {
    if (canvas || request->has_ended()) return;
    const std::span guided(predictions_.data(), solver_->sample().size());
    for (std::size_t i = guided.size(); i < predictions_.size(); ++i) {
        float& value = guided[i - guided.size()];
        value = predictions_[i] + static_cast<float>(spec_.guidance_scale) * (value - predictions_[i]);
    }
    solver_->advance(spec_.steps[done_++], guided);
    if (!std::ranges::all_of(solver_->sample(), [](float value) { return std::isfinite(value); }))
        throw Error("the picture overflowed in step " + std::to_string(done_) +
                    ": lower guidance_scale, or check the latents");

    const bool is_last = done_ == spec_.steps.size();
    const auto expected =
        std::make_shared<Canvas>(is_last ? solver_->sample() : solver_->estimate(), channels_, spec_.extent, scale_);
    if (is_last) canvas = expected;
    channel_.publish({{done_, spec_.steps.size(), std::make_shared<Estimate>(expected, engine_)}});
}

Handle<std::monostate> Estimate::start_decoding() {
    const std::lock_guard lock(mutex_);
    if (const auto engine = engine_.lock(); engine && !decoding_) {
        const auto channel = std::make_shared<Channel<std::monostate>>();
        engine->add(std::make_unique<Decoding>(channel, Priority::interactive, canvas_));
        decoding_.emplace(channel);
    }
    if (!decoding_) throw Error("the pipeline is closed");
    return *decoding_;
}

const std::vector<Image>& Estimate::images(Timeout timeout) {
    if (!canvas_->is_finished()) start_decoding().result(timeout);
    if (!canvas_->is_finished()) throw Error("the pipeline is closed");
    return canvas_->images();
}

Image DenoisingStep::preview(std::size_t index) const {
    const std::vector<Image>& images = estimate->images();
    if (index >= images.size())
        throw std::out_of_range("there is no picture " + std::to_string(index) + ": the request has " +
                                std::to_string(images.size()) + ", numbered from 0");
    return images[index];
}

}  // namespace vinostream
