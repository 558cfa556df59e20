#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "vinostream/generation_config.hpp"

namespace vinostream {

/// A guess at how one sequence goes on.
struct Draft {
    std::span<const Token> known;
    /// The sequence's cache blocks, with room for the guess.
    std::span<const std::uint32_t> blocks;
    const GenerationConfig* config = nullptr;
    std::size_t limit = 0;
    /// The drafter's answer: up to `limit` tokens.
    std::vector<Token> tokens;
};

/// Guesses tokens, which the model then checks in one step. A guess stands only if it is the very token that the
/// request picks there, with its own random numbers. So a drafter can change the speed and nothing else.
class Drafter {
public:
    virtual ~Drafter() = default;

    virtual void propose(std::span<Draft> drafts) = 0;
    /// The time that it takes to guess a token, in steps of the model.
    virtual double cost() const = 0;
};

/// Finds the longest earlier match for the end of the text, and guesses that what followed then follows now.
class PromptLookup : public Drafter {
public:
    void propose(std::span<Draft> drafts) override;
    double cost() const override { return 0; }
};

/// Chooses the length of one sequence's drafts from how its earlier ones fared.
class DraftLength {
public:
    /// Called once a step. `token_cost` is what each drafted token adds to the step, as a share of it.
    std::size_t next(std::size_t limit, double token_cost);
    void record(std::size_t drafted, std::size_t accepted);

private:
    /// Fading counts of guesses. They start hopeful, so that a drafter gets its chance.
    double hits_ = 1.5;
    double misses_ = 0.5;
    std::size_t idle_steps_ = 0;
    std::size_t failed_trials_ = 0;
};

}  // namespace vinostream
