#include <cstdlib>
#include <stdexcept>
#include <string>

#include "kernels/kernels.hpp"
#include "platform/cpu.hpp"

#ifdef __x86_64__
#include <cpuid.h>
#endif

namespace vinostream::kernels {
namespace {

#ifdef __x86_64__
constexpr const Kernels* kBestFirst[] = {&kAvx512, &kAvxVnni, &kAvx2, &kPortable};
#elif defined(__aarch64__)
constexpr const Kernels* kBestFirst[] = {&kSdot, &kPortable};
#else
constexpr const Kernels* kBestFirst[] = {&kPortable};
#endif

const Kernels& choose() {
    const char* variable = std::getenv("VINOSTREAM_ISA");
    const std::string limit = variable && *variable ? variable : kBestFirst[0]->name;
    std::string names;
    bool allowed = false;
    for (const Kernels* kernels : kBestFirst) {
        allowed = allowed || kernels->name == limit;
        if (allowed && cpu_runs(*kernels)) return *kernels;
        names += (names.empty() ? "" : ", ") + std::string(kernels->name);
    }
    throw std::invalid_argument("VINOSTREAM_ISA must be one of " + names + ", not '" + limit + "'");
}

}  // namespace

bool cpu_runs([[maybe_unused]] const Kernels& kernels) {
#ifdef __x86_64__
    if (&kernels == &kAvx2) return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
    if (&kernels == &kAvxVnni) {  // older compilers have no name for it
        unsigned features = 0, unused = 0;
        return cpu_runs(kAvx2) && __get_cpuid_count(7, 1, &features, &unused, &unused, &unused) &&
               features & bit_AVXVNNI;
    }
    if (&kernels == &kAvx512)
        return __builtin_cpu_supports("avx512vnni") && __builtin_cpu_supports("avx512bw") &&
               __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl");
#elif defined(__aarch64__)
    if (&kernels == &kSdot) return cpu_has_sdot();
#endif
    return true;
}

bool cpu_has_amx() {
#ifdef __x86_64__
    constexpr unsigned kAmxInt8 = 1 << 25;
    unsigned features = 0, unused = 0;
    return __get_cpuid_count(7, 0, &unused, &unused, &unused, &features) && features & kAmxInt8;
#else
    return false;
#endif
}

const Kernels& active() {
    static const Kernels& kernels = choose();
    return kernels;
}

}  // namespace vinostream::kernels
