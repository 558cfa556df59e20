#include "vinostream/continuous_batching_pipeline.hpp"

#include <map>
#include <stdexcept>

#include "pipelines/text_generator.hpp"
#include "stream/replies.hpp"

namespace vinostream {

struct ContinuousBatchingPipeline::OpenIds {
    std::mutex mutex;
    std::map<std::uint64_t, std::shared_ptr<RequestState>> channels;
};

ContinuousBatchingPipeline::ContinuousBatchingPipeline(std::shared_ptr<TextGenerator> generator)
    : TextPipeline(std::move(generator)), open_ids_(std::make_shared<OpenIds>()) {
    step_ = [engine = &generator_->engine()] { engine->step(); };
}

GenerationHandle ContinuousBatchingPipeline::add_request(std::uint64_t request_id, const Prompt& prompt,
                                                         const std::optional<GenerationConfig>& config) {
    RequestSpec spec = generator_->prepare(prompt, config);
    const std::lock_guard lock(open_ids_->mutex);
    std::erase_if(open_ids_->channels, [](const auto& entry) { return entry.second->has_ended(); });
    if (open_ids_->channels.contains(request_id))
        throw std::invalid_argument("request_id " + std::to_string(request_id) + " belongs to an unfinished request");
    GenerationHandle handle = generator_->engine().add(std::move(spec));
    open_ids_->channels[request_id] = handle.channel();
    return handle;
}

void ContinuousBatchingPipeline::step() {
    step_();
}

bool ContinuousBatchingPipeline::has_non_finished_requests() const {
    return generator_->engine().has_requests();
}

std::vector<GenerationResult> ContinuousBatchingPipeline::generate(const std::vector<Prompt>& prompts,
                                                                   const std::vector<GenerationConfig>& configs,
                                                                   const std::vector<Streamer>& streamers) {
    return results_of(generate_batch(prompts, configs, streamers, false));
}

}  // namespace vinostream
