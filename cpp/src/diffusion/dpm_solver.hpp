#pragma once

#include "core/json.hpp"
#include "diffusion/solver.hpp"

namespace vinostream {

/// DPM-Solver++ (Lu et al., 2022), from the config of diffusers' `DPMSolverMultistepScheduler`.
NoiseSchedule dpm_solver(const Json& config);

}  // namespace vinostream
