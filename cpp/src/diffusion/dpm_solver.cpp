#include "diffusion/dpm_solver.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <stdexcept>

namespace vinostream {
namespace {

constexpr std::string_view kSolverDefaults = R"({
    "num_train_timesteps": 1000, "beta_start": 0.0001, "beta_end": 0.02, "beta_schedule": "linear", "solver_order": 2,
    "prediction_type": "epsilon", "algorithm_type": "dpmsolver++", "solver_type": "midpoint", "steps_offset": 0,
    "lower_order_final": true, "final_sigmas_type": "zero", "timestep_spacing": "linspace"})";

std::string one_of(const Json& field, const std::vector<std::string>& names) {
    auto name = field.as<std::string>();
    if (std::ranges::count(names, name)) return name;
    std::string listed;
    for (const std::string& each : names) listed += (listed.empty() ? "" : ", ") + each;
    field.fail("is " + field.dump() + ", which is not supported. These are: " + listed);
}

std::vector<double> read_betas(const Json& config) {
    if (config["trained_betas"].present()) return config["trained_betas"].as_list<double>();
    const std::string kind = one_of(config["beta_schedule"], {"linear", "scaled_linear", "squaredcos_cap_v2"});
    const auto first = config["beta_start"].as<double>(), last = config["beta_end"].as<double>();
    std::vector<double> betas(config["num_train_timesteps"].dimension(100'000));
    const auto count = static_cast<double>(betas.size());
    const auto signal = [&](double t) {
        return std::pow(std::cos((t / count + 0.008) / 1.008 * std::numbers::pi / 2), 2);
    };
    for (double t = 0; double& beta : betas) {
        const double share = t / (count - 1);
        if (kind == "linear")
            beta = std::lerp(first, last, share);
        else if (kind == "scaled_linear")
            beta = std::pow(std::lerp(std::sqrt(first), std::sqrt(last), share), 2);
        else
            beta = std::min(1 - signal(t + 1) / signal(t), 0.999);
        ++t;
    }
    return betas;
}

/// A sample is `alpha * (clean + sigma * noise)`.
struct NoiseLevel {
    double timestep;
    double sigma;

    double alpha() const { return 1 / std::hypot(sigma, 1); }
};

class DpmSolver {
public:
    explicit DpmSolver(const Json& config)
        : order_(config["solver_order"].dimension(SolverStep::kMaxOrder)),
          offset_(config["steps_offset"].as<double>()),
          prediction_(one_of(config["prediction_type"], {"epsilon", "v_prediction", "sample"})),
          spacing_(one_of(config["timestep_spacing"], {"linspace", "leading", "trailing"})),
          is_stochastic_(one_of(config["algorithm_type"], {"dpmsolver++", "sde-dpmsolver++"}) != "dpmsolver++"),
          is_heun_(one_of(config["solver_type"], {"midpoint", "heun"}) == "heun"),
          ends_clean_(one_of(config["final_sigmas_type"], {"zero", "sigma_min"}) == "zero"),
          ends_with_euler_(ends_clean_ || config["euler_at_final"].value_or(false)),
          lowers_final_order_(config["lower_order_final"].as<bool>()),
          is_karras_(config["use_karras_sigmas"].value_or(false)),
          is_lu_(config["use_lu_lambdas"].value_or(false)),
          is_exponential_(config["use_exponential_sigmas"].value_or(false)),
          rounds_timesteps_((is_karras_ || is_lu_) &&
                            config["beta_schedule"].as<std::string>() != "squaredcos_cap_v2") {
        for (const char* name : {"thresholding", "use_beta_sigmas", "use_flow_sigmas", "rescale_betas_zero_snr"})
            if (config[name].value_or(false)) config[name].fail("is true, which is not supported");
        for (double signal = 1; const double beta : read_betas(config)) {
            signal *= 1 - beta;
            sigmas_.push_back(std::sqrt(1 / signal - 1));
            if (!(beta > 0 && std::isfinite(sigmas_.back()))) config.fail("has betas that are not between 0 and 1");
        }
        const double largest = std::exp(-config["lambda_min_clipped"].value_or<double>(-INFINITY));
        usable_ = std::ranges::upper_bound(sigmas_, largest) - sigmas_.begin();
        if (usable_ < 2) config.fail("leaves fewer than two timesteps");
    }

    std::vector<SolverStep> operator()(std::size_t steps) const {
        if (steps >= usable_)
            throw std::invalid_argument("num_inference_steps must be at most " + std::to_string(usable_ - 1));
        std::vector<NoiseLevel> levels;
        for (std::size_t i = 0; i < steps; ++i)
            levels.push_back(level(static_cast<double>(i), static_cast<double>(steps)));
        levels.push_back({0, ends_clean_ ? 0 : sigmas_[0]});

        std::vector<SolverStep> plan;
        for (std::size_t i = 0; i < steps; ++i) {
            // Higher orders are unstable at the end of a short schedule.
            const std::size_t left = steps - i;
            const bool tapers = (lowers_final_order_ && steps < 15) || (left == 1 && ends_with_euler_);
            plan.push_back(step(&levels[i], std::min({order_, i + 1, tapers ? left : order_})));
        }
        return plan;
    }

private:
    NoiseLevel level(double index, double steps) const {
        if (is_karras_ || is_lu_ || is_exponential_) {
            const double share = steps > 1 ? index / (steps - 1) : 0, high = sigmas_.back(), low = sigmas_[0];
            const double sigma = is_karras_
                                     ? std::pow(std::lerp(std::pow(high, 1 / 7.), std::pow(low, 1 / 7.), share), 7)
                                     : high * std::pow(low / high, share);
            return {rounds_timesteps_ ? std::nearbyint(timestep_of(sigma)) : std::floor(timestep_of(sigma) + 1e-6),
                    sigma};
        }
        const auto usable = static_cast<double>(usable_), trained = static_cast<double>(sigmas_.size());
        const double timestep = spacing_ == "linspace"  ? std::nearbyint((steps - index) * ((usable - 1) / steps))
                                : spacing_ == "leading" ? (steps - index) * std::floor(usable / (steps + 1)) + offset_
                                                        : std::nearbyint(usable - index * (trained / steps)) - 1;
        return {timestep, sigmas_[static_cast<std::size_t>(std::clamp(timestep, 0., trained - 1))]};
    }

    double timestep_of(double sigma) const {
        const auto above = std::upper_bound(sigmas_.begin() + 1, sigmas_.end() - 1, sigma);
        const double share = std::log(sigma / above[-1]) / std::log(above[0] / above[-1]);
        return static_cast<double>(above - sigmas_.begin() - 1) + std::clamp(share, 0., 1.);
    }

    /// From `at[0]` to `at[1]`. The linear part of the equation is solved exactly, and the estimate is extrapolated in
    /// the logarithm of the signal-to-noise ratio, from those at `at[0]`, `at[-1]` and `at[-2]`.
    SolverStep step(const NoiseLevel* at, std::size_t order) const {
        const double alpha = at->alpha(), sigma = at->sigma, next_alpha = at[1].alpha();
        SolverStep step{static_cast<float>(at->timestep), 0, 1};
        if (prediction_ == "epsilon") step = {step.timestep, 1 / alpha, -sigma};
        if (prediction_ == "v_prediction") step = {step.timestep, alpha, -sigma * alpha};

        const double rate = is_stochastic_ ? 2 : 1, decay = std::pow(at[1].sigma / sigma, rate);
        step.kept = next_alpha / alpha * decay;
        step.estimates[0] = next_alpha * (1 - decay);
        if (is_stochastic_) step.noise = next_alpha * at[1].sigma * std::sqrt(std::max(1 - decay, 0.));
        if (order == 1 || decay > 1 - 1e-9 || at[-1].sigma == sigma) return step;

        const auto length = [&](int from) { return rate * std::log(at[from].sigma / at[from + 1].sigma); };
        const auto add_difference = [&](std::size_t age, double weight) {
            step.estimates[age] += next_alpha * weight;
            step.estimates[age + 1] -= next_alpha * weight;
        };
        const double h = length(0), r0 = length(-1) / h, slope = 1 - (1 - decay) / h;
        if (order == 2 || length(-2) == 0) {
            add_difference(0, (is_heun_ ? slope : (1 - decay) / 2) / r0);
        } else {
            const double r1 = length(-2) / h;
            // As diffusers weighs the second derivative in each of its two algorithms.
            const double curvature = is_stochastic_ ? -slope / h - 0.5 : 0.5 - slope / h;
            const double bend = (slope * r0 + curvature) / (r0 + r1);
            add_difference(0, (slope + bend) / r0);
            add_difference(1, -bend / r1);
        }
        return step;
    }

    std::size_t order_;
    double offset_;
    std::string prediction_, spacing_;
    bool is_stochastic_, is_heun_, ends_clean_, ends_with_euler_, lowers_final_order_;
    bool is_karras_, is_lu_, is_exponential_, rounds_timesteps_;
    /// Of the timesteps in training, and how many of them are not too noisy to start from.
    std::vector<double> sigmas_;
    std::size_t usable_;
};

}  // namespace

NoiseSchedule dpm_solver(const Json& config) {
    return DpmSolver(config.with_defaults(kSolverDefaults));
}

}  // namespace vinostream
