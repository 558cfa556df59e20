#include "models/text/rope.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "models/config.hpp"

namespace vinostream {
namespace {

constexpr float kTurn = 2 * std::numbers::pi_v<float>;

/// The ways to stretch a rotary embedding over a longer context than it was trained on.
struct Scaling {
    Json config;
    Json rope;
    float theta;
    std::vector<float> frequencies;

    float trained_context() const {
        constexpr std::string_view kField = "original_max_position_embeddings";
        return read_positive(
            first_present(config[kField], first_present(rope[kField], config["max_position_embeddings"])));
    }

    float factor() const {
        if (rope["factor"].present()) return read_positive(rope["factor"]);
        return read_positive(config["max_position_embeddings"]) / trained_context();
    }

    /// Slows each frequency by `factor`, in the share that `slowed(index)` gives.
    template <class Share>
    std::vector<float> blended(Share slowed) const {
        std::vector<float> result = frequencies;
        for (std::size_t i = 0; i < result.size(); ++i) {
            const float share = std::clamp(slowed(i), 0.f, 1.f);
            result[i] = share * result[i] / factor() + (1 - share) * result[i];
        }
        return result;
    }

    Rotary linear() const {
        return Rotary(blended([](std::size_t) { return 1.f; }));
    }

    /// Slows the dimensions that made few turns in training, and leaves those that made many.
    Rotary llama3() const {
        const float few = read_positive(rope["low_freq_factor"]), many = read_positive(rope["high_freq_factor"]);
        if (many < few) rope["high_freq_factor"].fail("must not be below low_freq_factor");
        return Rotary(blended([&](std::size_t i) {
            const float turns = trained_context() * frequencies[i] / kTurn;
            return turns >= many ? 0 : (many - turns) / (many - few);
        }));
    }

    /// The same idea with a ramp over the dimensions' indices, and sharper attention.
    Rotary yarn() const {
        const auto pairs = static_cast<float>(frequencies.size());
        const auto index_making = [&](const Json& field, float fallback) {
            const float turns = field.value_or(0.f) == 0 ? fallback : read_positive(field);
            return pairs * std::log(trained_context() / (turns * kTurn)) / std::log(theta);
        };
        const bool whole = rope["truncate"].value_or(true);
        const float fast = index_making(rope["beta_fast"], 32), slow = index_making(rope["beta_slow"], 1);
        const float low = std::max(whole ? std::floor(fast) : fast, 0.f);
        const float high = std::min(whole ? std::ceil(slow) : slow, 2 * pairs - 1);
        const float ramp = high == low ? 0.001f : high - low;

        const auto gain_at = [&](float weight) { return 1 + 0.1f * weight * std::log(std::max(factor(), 1.f)); };
        const float weight = rope["mscale"].value_or(0.f), all_weight = rope["mscale_all_dim"].value_or(0.f);
        const float gain = weight != 0 && all_weight != 0 ? gain_at(weight) / gain_at(all_weight) : gain_at(1);
        return Rotary(blended([&](std::size_t i) { return (static_cast<float>(i) - low) / ramp; }),
                      rope["attention_factor"].value_or(gain));
    }

    /// A learned factor for each dimension: one set for sequences that fit the trained context, one for the others.
    Rotary longrope() const {
        const auto divided = [&](const Json& field) {
            const std::vector<Json> factors = field.elements();
            if (factors.size() != frequencies.size())
                field.fail("must have " + std::to_string(frequencies.size()) + " entries");
            std::vector<float> result = frequencies;
            for (std::size_t i = 0; i < result.size(); ++i) result[i] /= read_positive(factors[i]);
            return result;
        };
        const float gain = std::sqrt(1 + std::log(std::max(factor(), 1.f)) / std::log(trained_context()));
        Rotary rotary(divided(rope["short_factor"]), rope["attention_factor"].value_or(gain));
        rotary.use_above(static_cast<std::size_t>(trained_context()), divided(rope["long_factor"]));
        return rotary;
    }
};

std::size_t read_rotated_share(const Json& config, const Json& rope, std::size_t head_dim) {
    const Json field = first_present(rope["partial_rotary_factor"], config["partial_rotary_factor"]);
    const double share = field.value_or(1.0);
    if (!(share > 0 && share <= 1)) field.fail("must be above 0 and at most 1");
    return static_cast<std::size_t>(static_cast<double>(head_dim) * share);
}

/// p-RoPE: dimensions pair up over the whole head, and only the fastest pairs turn.
std::vector<float> proportional_frequencies(const Json& config, const Json& rope, float base, std::size_t head_dim) {
    if (head_dim % 2) rope.fail("cannot rotate heads of " + std::to_string(head_dim) + " dimensions, which is odd");
    std::vector<float> frequencies = Rotary::frequencies(base, head_dim);
    const std::size_t turning = read_rotated_share(config, rope, head_dim) / 2;
    const float factor = rope["factor"].present() ? read_positive(rope["factor"]) : 1;
    for (std::size_t i = 0; i < frequencies.size(); ++i) frequencies[i] = i < turning ? frequencies[i] / factor : 0;
    return frequencies;
}

std::size_t read_rotated_dimensions(const Json& config, const Json& rope, std::size_t head_dim) {
    const std::size_t dimensions = read_rotated_share(config, rope, head_dim);
    if (dimensions % 2) config.fail("implies " + std::to_string(dimensions) + " rotated dimensions, which is odd");
    return dimensions;
}

}  // namespace

std::shared_ptr<Rotary> read_rotary(const Json& config, std::size_t head_dim) {
    return read_rotary(config, head_dim, first_present(config["rope_scaling"], config["rope_parameters"]),
                       first_present(config["rope_parameters"]["rope_theta"], config["rope_theta"]));
}

std::shared_ptr<Rotary> read_rotary(const Json& config, std::size_t head_dim, const Json& rope, const Json& theta) {
    refuse_if_set(config["rope_interleaved"]);
    const Json base_field = first_present(rope["rope_theta"], theta);
    const float base = base_field.present() ? read_positive(base_field) : 1e4f;
    const Json type_field = first_present(rope["rope_type"], rope["type"]);
    const auto type = type_field.value_or<std::string>("default");
    if (type == "proportional") return std::make_shared<Rotary>(proportional_frequencies(config, rope, base, head_dim));

    const Scaling scaling{config, rope, base,
                          Rotary::frequencies(base, read_rotated_dimensions(config, rope, head_dim))};
    // Dynamic scaling sets in only beyond `max_position_embeddings`, where the context ends.
    if (type == "default" || type == "dynamic") return std::make_shared<Rotary>(scaling.frequencies);
    if (type == "linear") return std::make_shared<Rotary>(scaling.linear());
    if (type == "llama3") return std::make_shared<Rotary>(scaling.llama3());
    // Phi-3's first configs called LongRoPE "su", and then "yarn".
    if (type == "longrope" || type == "su" || (type == "yarn" && rope["long_factor"].present()))
        return std::make_shared<Rotary>(scaling.longrope());
    if (type == "yarn") return std::make_shared<Rotary>(scaling.yarn());
    type_field.fail("is " + type_field.dump() +
                    ", but only linear, dynamic, llama3, yarn, longrope and proportional are supported");
}

}  // namespace vinostream
