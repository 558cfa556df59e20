#include "vinostream/text2image_pipeline.hpp"

#include "diffusion/image_generator.hpp"
#include "diffusion/tasks.hpp"
#include "models/image/registry.hpp"
#include "stream/call.hpp"

namespace vinostream {
namespace {

/// Settling never waits, so it leaves the pictures to `with_images`.
ImageResult undecoded_result(const std::vector<std::string>& warnings, const Settled<DenoisingStep>& settled) {
    const bool has_pictures = settled.status != GenerationStatus::CANCEL && !settled.items.empty();
    return {.steps = settled.items.size(),
            .status = settled.status,
            .warnings = warnings,
            .perf_metrics = settled.perf_metrics,
            .estimate = has_pictures ? settled.items.back().estimate : nullptr};
}

ImageResult with_images(ImageResult result, Timeout timeout) {
    if (result.estimate) result.images = std::exchange(result.estimate, nullptr)->images(timeout);
    return result;
}

ImageHandle start_drawing(const ImageGenerator& generator, const ImageRequest& request, Priority priority) {
    return ImageHandle(generator.draw(request, priority), std::bind_front(undecoded_result, request.warnings),
                       with_images);
}

}  // namespace

template class Handle<DenoisingStep, ImageResult>;

Text2ImagePipeline::Text2ImagePipeline(const std::filesystem::path& folder, const ModelOptions& options)
    : Text2ImagePipeline(std::make_shared<ImageGenerator>(load_diffusion_model(folder, options))) {
    generator_->engine->start();
}

Text2ImagePipeline::Text2ImagePipeline(std::shared_ptr<ImageGenerator> generator) : generator_(std::move(generator)) {}

Text2ImagePipeline::~Text2ImagePipeline() {
    close();
}

ImageResult Text2ImagePipeline::generate(const std::string& prompt, const Config& config,
                                         const ImageStreamer& streamer) {
    return std::move(generate(std::vector{prompt}, config, std::vector{streamer}).front());
}

std::vector<ImageResult> Text2ImagePipeline::generate(const std::vector<std::string>& prompts, const Config& config,
                                                      const std::vector<ImageStreamer>& streamers) {
    const std::vector configs(prompts.size(), config.value_or(get_generation_config()));
    return results_of(generate_batch(prompts, configs, streamers, false));
}

std::vector<Outcome<ImageResult>> Text2ImagePipeline::generate_batch(const std::vector<std::string>& prompts,
                                                                     const std::vector<ImageGenerationConfig>& configs,
                                                                     const std::vector<ImageStreamer>& streamers,
                                                                     bool return_exceptions) {
    const Priority priority = prompts.size() > 1 ? Priority::bulk : Priority::interactive;
    const auto prepare = [&](std::size_t i) {
        require_one_each("generation_config", configs.size(), prompts.size());
        const ImageGenerationConfig config = configs.empty() ? get_generation_config() : configs[i];
        return [&, request = prepare_request(generator_->info, prompts[i], config)] {
            return start_drawing(*generator_, request, priority);
        };
    };
    using ImageCall = BasicCall<ImageHandle, ImageStreamer>;
    const ImageCall call{prompts.size(), prepare, streamers, return_exceptions};
    std::vector<std::shared_ptr<BasicStreamer<DenoisingStep>>> objects;
    for (const ImageStreamer& each : streamers) objects.push_back(each.streamer);
    return RunningCall<ImageCall, BasicStreamer<DenoisingStep>, HandleDelivery<DenoisingStep, ImageResult>>(
               call, std::move(objects))
        .run();
}

ImageStream Text2ImagePipeline::stream(const std::string& prompt, const Config& config) {
    return ImageStream(submit(prompt, config));
}

ImageHandle Text2ImagePipeline::submit(const std::string& prompt, const Config& config) {
    const ImageRequest request = prepare_request(generator_->info, prompt, config.value_or(get_generation_config()));
    return start_drawing(*generator_, request, Priority::interactive);
}

std::vector<std::string> Text2ImagePipeline::check(const std::string& prompt,
                                                   const ImageGenerationConfig& config) const {
    return prepare_request(generator_->info, prompt, config).warnings;
}

ImageGenerationConfig Text2ImagePipeline::get_generation_config() const {
    const std::lock_guard lock(config_mutex_);
    return config_;
}

void Text2ImagePipeline::set_generation_config(const ImageGenerationConfig& config) {
    check("", config);
    const std::lock_guard lock(config_mutex_);
    config_ = config;
}

PipelineMetrics Text2ImagePipeline::get_metrics() const {
    return generator_->engine->metrics();
}

Description Text2ImagePipeline::describe() const {
    return generator_->info.description;
}

void Text2ImagePipeline::close() {
    generator_->engine->close();
}

}  // namespace vinostream
