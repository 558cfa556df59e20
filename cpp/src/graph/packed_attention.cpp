#include "graph/packed_attention.hpp"

#include "kernels/kernels.hpp"
#include "platform/memory.hpp"
#include "platform/work_stealing.hpp"

namespace vinostream {

void PackedAttention::set_bias(std::size_t farthest, const std::function<float(std::size_t, std::size_t)>& bias) {
    farthest_ = farthest;
    biases_.assign(heads, std::vector<float>(2 * farthest + kernels::ShortHead::kKeyStep));
    for (std::size_t head = 0; head < heads; ++head)
        for (std::size_t place = 0; place <= 2 * farthest; ++place) biases_[head][place] = bias(head, place);
}

// Tasks are in the order of the rows, so a thread mostly reads what it has just written.
void PackedAttention::run(const float* qkv, float* out) const {
    std::vector<std::size_t> starts = {0};
    for (const std::size_t length : lengths) starts.push_back(starts.back() + length);
    const std::size_t head_dim = width_ / heads;
    StealingQueue queue(lengths.size() * heads, threads_, 1, heads);
    const auto work = [&](std::size_t seat) {
        thread_local Scratch memory;
        while (const TaskRange run = queue.claim(seat))
            for (std::size_t task = run.begin; task < run.end; ++task) {
                const std::size_t text = task / heads, head = task % heads;
                const float* queries = qkv + starts[text] * 3 * width_ + head * head_dim;
                const kernels::ShortHead shape{head_dim,
                                               lengths[text],
                                               queries,
                                               queries + width_,
                                               queries + 2 * width_,
                                               3 * width_,
                                               biases_.empty() ? nullptr : &biases_[head][farthest_],
                                               !exact_};
                kernels::active().attend_short(shape, memory.at_least<float>(shape.scratch_floats()),
                                               {out + starts[text] * width_ + head * head_dim, width_});
            }
    };
    on_threads(queue.threads(), std::ref(work));
}

}  // namespace vinostream
