#pragma once

#include "decoding/request_spec.hpp"
#include "engine/engine.hpp"
#include "vinostream/generation_handle.hpp"
#include "vinostream/scheduler_config.hpp"
#include "vinostream/tokenizer.hpp"

namespace vinostream {

struct ReplyContext;

/// The engine of a model that makes tokens. Its tasks are replies.
class TokenEngine : public Engine {
public:
    /// `draft_model`, if there is one, drafts for every request that has no beams and no prompt lookup.
    TokenEngine(const std::shared_ptr<Model>& model, Tokenizer tokenizer, const SchedulerConfig& config = {},
                const std::shared_ptr<Model>& draft_model = nullptr);

    /// Throws `std::invalid_argument` for a request that makes no sense on this model.
    void validate(const RequestSpec& spec) const;
    /// Validates and queues a request. One that can never fit comes back IGNORED.
    GenerationHandle add(RequestSpec spec);

    const ModelInfo& model_info() const;
    /// The model's description, with the scheduler's settings and the size of the cache.
    Description describe() const;

private:
    TokenEngine(std::shared_ptr<ReplyContext> context, std::shared_ptr<Model> model,
                const std::shared_ptr<Model>& draft_model);

    std::shared_ptr<ReplyContext> context_;
    const bool looks_up_by_default_;
};

}  // namespace vinostream
