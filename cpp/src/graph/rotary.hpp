#pragma once

#include <cmath>
#include <vector>

#include "graph/pass.hpp"
#include "kernels/kernels.hpp"

namespace vinostream {

/// Rotary position embedding, of the first `2 * frequencies` dimensions of a head. Layers share one.
class Rotary {
public:
    explicit Rotary(std::vector<float> frequencies, float gain = 1)
        : frequencies_(std::move(frequencies)), gain_(gain) {}

    /// In f32 throughout, as the models were trained.
    static std::vector<float> frequencies(float theta, std::size_t dimensions) {
        std::vector<float> result(dimensions / 2);
        for (std::size_t i = 0; i < result.size(); ++i)
            result[i] = 1 / std::pow(theta, static_cast<float>(2 * i) / static_cast<float>(dimensions));
        return result;
    }

    /// LongRoPE: every position of a sequence that is longer than `length` turns at other frequencies.
    void use_above(std::size_t length, std::vector<float> frequencies) {
        long_above_ = length;
        long_frequencies_ = std::move(frequencies);
    }
    std::size_t long_above() const { return long_above_; }

    void prepare(const Pass& pass) {
        if (prepared_ == pass.number) return;
        prepared_ = pass.number;
        const std::size_t pairs = frequencies_.size();
        turns_.resize(pass.tokens.count * 2 * pairs);
        for (const Run& run : pass.runs) {
            const auto& frequencies = run.is_long && long_above_ ? long_frequencies_ : frequencies_;
            for (std::size_t row = 0; row < run.rows; ++row) {
                float* turn = turns_.data() + (run.first_row + row) * 2 * pairs;
                for (std::size_t i = 0; i < pairs; ++i) {
                    const float angle = static_cast<float>(run.position + row) * frequencies[i];
                    turn[i] = std::cos(angle) * gain_;
                    turn[pairs + i] = std::sin(angle) * gain_;
                }
            }
        }
    }

    void apply(std::size_t row, float* head) const {
        kernels::active().rotate(head, turns_.data() + row * 2 * frequencies_.size(), frequencies_.size());
    }

private:
    std::vector<float> frequencies_;
    std::vector<float> long_frequencies_;
    std::size_t long_above_ = 0;
    float gain_;
    std::vector<float> turns_;  ///< cosines, then sines, for each row of the pass
    std::uint64_t prepared_ = 0;
};

}  // namespace vinostream
