#include <algorithm>
#include <cstdlib>
#include <stdexcept>
#include <string>

#include "kernels/kernels.hpp"

namespace vinostream::kernels {
namespace {

const Kernels& choose() {
    const char* variable = std::getenv("VINOSTREAM_ISA");
    const std::string limit = variable && *variable ? variable : "avx512";
    if (limit != "portable" && limit != "avx2" && limit != "avx512")
        throw std::invalid_argument("VINOSTREAM_ISA must be portable, avx2 or avx512, not '" + limit + "'");
#ifdef __x86_64__
    if (limit == "avx512" && cpu_runs(kAvx512)) return kAvx512;
    if (limit != "portable" && cpu_runs(kAvx2)) return kAvx2;
#endif
    return kPortable;
}

}  // namespace

bool cpu_runs([[maybe_unused]] const Kernels& kernels) {
#ifdef __x86_64__
    if (&kernels == &kAvx2) return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
    if (&kernels == &kAvx512)
        return __builtin_cpu_supports("avx512vnni") && __builtin_cpu_supports("avx512bw") &&
               __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl");
#endif
    return true;
}

const Kernels& active() {
    static const Kernels& kernels = choose();
    return kernels;
}

}  // namespace vinostream::kernels
