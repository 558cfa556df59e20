#pragma once

#include "decoding/reply.hpp"

namespace vinostream {

/// Computes a step of replies as one forward pass, and drafts for them.
class TokenExecutor final : public Executor {
public:
    TokenExecutor(std::shared_ptr<ReplyContext> context, std::shared_ptr<Model> model,
                  std::shared_ptr<Model> draft_model);

    void run(std::span<const Grant> grants) override;
    void speculate(std::span<Grant> decoding, std::size_t spare_units) override;
    void rest() override;
    std::size_t used_blocks() const override;
    void check_invariants(std::span<const std::unique_ptr<Task>> running) const override;

private:
    static void draft_forced(std::span<Grant> decoding, std::size_t& budget);
    void draft(std::span<Grant> decoding, Drafter& drafter, std::size_t& budget);

    std::shared_ptr<ReplyContext> context_;
    std::shared_ptr<Model> model_;
    const std::size_t threads_;
    PromptLookup prompt_lookup_;
    std::unique_ptr<Drafter> model_drafter_;
};

}  // namespace vinostream
