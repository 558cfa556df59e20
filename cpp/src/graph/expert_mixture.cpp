#include "graph/expert_mixture.hpp"

#include <cmath>
#include <numeric>

#include "platform/parallel.hpp"

namespace vinostream {
namespace {

using namespace kernels;

/// Calls `visit(row)` for every row, with enough rows to a task to be worth a thread.
template <class Visit>
void for_each_token(std::size_t threads, std::size_t rows, const Visit& visit) {
    constexpr std::size_t kRows = 8;
    parallel_for(threads, divide_up(rows, kRows), [&](std::size_t task) {
        for (std::size_t row = task * kRows; row < std::min(rows, (task + 1) * kRows); ++row) visit(row);
    });
}

float sigmoid(float x) {
    return 1 / (1 + std::exp(-x));
}

FusedLinear pack_router(const Experts& experts, Backend& backend) {
    std::vector<Tensor> tensors = {experts.router.weight};
    if (experts.shared) tensors.push_back(experts.shared->second);
    return {
        experts.router.norm.value_or(experts.norm), {backend.packed(tensors, Format::F32, {})}, Activation::None, {}};
}

}  // namespace

ExpertMixture::ExpertMixture(const Experts& experts, Backend& backend)
    : norm_(experts.norm),
      router_(experts.router),
      scorer_(pack_router(experts, backend)),
      width_(norm_.weight.size()),
      per_token_(router_.chosen + (experts.shared ? 1 : 0)),
      threads_(backend.threads()) {
    const Format format = backend.format(false);
    const auto add = [&](const Expert& expert, std::size_t uses) {
        const auto outer = backend.input_scales({expert.gate, expert.up}, norm_, format);
        const auto inner = backend.input_scales({expert.down}, {}, format);
        const auto pack = [&](const Tensor& tensor, std::span<const float> scales) {
            return FusedLinear::Weights{backend.packed({tensor}, format, scales)};
        };
        networks_.push_back({{{}, pack(expert.gate, outer), experts.activation, pack(expert.up, outer), outer},
                             {{}, pack(expert.down, inner), Activation::None, {}, inner}});
        parameters_ += uses * 3 * expert.gate.rows * width_;
    };
    for (const Expert& expert : experts.routed) add(expert, networks_.empty() ? router_.chosen : 0);
    if (experts.shared) add(experts.shared->first, 1);
}

void ExpertMixture::run(std::size_t rows, const float* x, const float* residual, float* out) {
    if (rows == 0) return;
    thread_local Scratch memory;  // all layers share it
    float* const normed = memory.at_least<float>(rows * ((1 + per_token_) * width_ + networks_.size()));
    float *const answers = normed + rows * width_, *const scores = answers + rows * per_token_ * width_;

    scorer_.run(threads_, rows, x, nullptr, scores);
    choices_.resize(rows * per_token_);
    for_each_token(threads_, rows, [&](std::size_t row) {
        norm_.apply(x + row * width_, normed + row * width_);
        route(scores + row * networks_.size(), &choices_[row * per_token_]);
    });
    group_by_expert(rows);
    run_experts(normed, answers);

    // In the order of a token's own choices, so that its sum doesn't depend on the other tokens.
    for_each_token(threads_, rows, [&](std::size_t row) {
        float* const own = out + row * width_;
        const float* sum = residual ? residual + row * width_ : nullptr;
        for (const Choice& choice : std::span(choices_).subspan(row * per_token_, per_token_)) {
            const float* answer = answers + choice.slot * width_;
            active().blend(answer, choice.weight, sum ? sum : answer, sum ? 1 : 0, width_, own);
            sum = own;
        }
    });
}

void ExpertMixture::route(float* scores, Choice* choices) const {
    const std::size_t count = router_.weight.rows;
    float total = 1;
    if (router_.sigmoid)
        std::transform(scores, scores + count, scores, sigmoid);
    else
        total = active().exp_shifted(scores, count, active().maximum(scores, count), 1, scores);

    thread_local std::vector<float> ranked;
    ranked.assign(scores, scores + count);
    for (std::size_t i = 0; i < router_.biases.size(); ++i) ranked[i] += router_.biases[i];
    float chosen_total = router_.sigmoid ? 1e-6f : 0;  // sigmoids may all be 0
    for (std::size_t i = 0; i < router_.chosen; ++i) {
        const std::size_t best = active().argmax(ranked.data(), count);
        ranked[best] = -INFINITY;
        choices[i] = {best, scores[best]};
        chosen_total += scores[best];
    }
    for (Choice& choice : std::span(choices, router_.chosen)) {
        choice.weight /= router_.normalized ? chosen_total : total;
        if (!router_.scales.empty()) choice.weight *= router_.scales[choice.expert];
    }
    if (per_token_ > router_.chosen) choices[router_.chosen] = {count, sigmoid(scores[count])};
}

/// A counting sort.
void ExpertMixture::group_by_expert(std::size_t rows) {
    first_slots_.assign(networks_.size() + 1, 0);
    for (Choice& choice : choices_) choice.slot = first_slots_[choice.expert + 1]++;
    std::partial_sum(first_slots_.begin(), first_slots_.end(), first_slots_.begin());
    row_of_slot_.resize(rows * per_token_);
    for (std::size_t i = 0; i < choices_.size(); ++i)
        row_of_slot_[choices_[i].slot += first_slots_[choices_[i].expert]] = i / per_token_;
}

// A thread takes whole experts, the busiest first. One that would keep the others waiting is shared by all.
void ExpertMixture::run_experts(const float* normed, float* answers) const {
    constexpr std::size_t kReadingRows = 16, kTasksPerThread = 4;
    const auto cost = [&](std::size_t expert) {
        return std::max(load(expert), kReadingRows) * networks_[expert].up.outputs();
    };
    std::vector<std::size_t> chosen;
    std::size_t total = 0;
    for (std::size_t expert = 0; expert < networks_.size(); ++expert)
        if (load(expert) > 0) total += cost(chosen.emplace_back(expert));
    std::ranges::sort(chosen, std::greater(), cost);

    std::span<const std::size_t> left = chosen;
    for (; !left.empty() && cost(left[0]) * kTasksPerThread * threads_ > total; left = left.subspan(1))
        run_expert(left[0], threads_, normed, answers);
    parallel_for(threads_, left.size(), [&](std::size_t i) { run_expert(left[i], 1, normed, answers); });
}

void ExpertMixture::run_expert(std::size_t expert, std::size_t threads, const float* normed, float* answers) const {
    const auto& [up, down] = networks_[expert];
    const std::size_t first = first_slots_[expert], rows = load(expert);
    thread_local Scratch memory;
    float *const inputs = memory.at_least<float>(rows * (width_ + up.outputs())), *const hidden =
                                                                                      inputs + rows * width_;
    for (std::size_t i = 0; i < rows; ++i)
        std::copy_n(normed + row_of_slot_[first + i] * width_, width_, inputs + i * width_);
    up.run(threads, rows, inputs, nullptr, hidden);
    down.run(threads, rows, hidden, nullptr, answers + first * width_);
}

}  // namespace vinostream
