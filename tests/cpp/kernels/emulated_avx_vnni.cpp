// The AVX-VNNI kernels on SIMDe's intrinsics, so that they are tested on every x86 machine.
#ifdef __x86_64__

#define SIMDE_ENABLE_NATIVE_ALIASES
#define SIMDE_NO_NATIVE
#include <simde/x86/avx2.h>
#include <simde/x86/avx512/dpbusd.h>
#include <simde/x86/f16c.h>
#include <simde/x86/fma.h>

#ifndef _mm256_dpbusd_epi32
#define _mm256_dpbusd_epi32 simde_mm256_dpbusd_epi32
#endif

#define kAvxVnni kEmulatedAvxVnni
#include "kernels/avx_vnni.cpp"

#endif
