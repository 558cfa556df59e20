// Measures what this CPU can do at best. Prints bytes read from memory, then 8-bit operations, per second.
#include <immintrin.h>
#include <omp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#if defined(__AVX512VNNI__)
typedef __m512i Vector;
#define DOT(sum, a, b) _mm512_dpbusd_epi32(sum, a, b)
#else
typedef __m256i Vector;
#define DOT(sum, a, b) _mm256_add_epi16(sum, _mm256_maddubs_epi16(a, b))  // the cheapest, never widened
#endif

enum { kBytes = 1 << 30, kStreams = 4, kSkewBytes = 267 * 4096 + 1088, kSums = 10, kSteps = 10000000, kTries = 7 };

static double bytes_per_second(const Vector* memory) {
    // Streams that lie a power of two apart would compete for the same cache sets, at half the rate.
    const long length = (kBytes / kStreams - kSkewBytes) / sizeof(Vector);
    const double start = omp_get_wtime();
#pragma omp parallel
    {
        Vector seen = {0};
#pragma omp for
        for (long i = 0; i < length; ++i)
#pragma GCC unroll 16
            for (int stream = 0; stream < kStreams; ++stream)  // one core needs several streams to fill its queue
                seen |= memory[stream * length + i];
        __asm__ volatile("" : : "x"(seen));
    }
    return 1.0 * kStreams * length * sizeof(Vector) / (omp_get_wtime() - start);
}

static double operations_per_second(void) {
    const double start = omp_get_wtime();
#pragma omp parallel
    {
        Vector sums[kSums] = {{0}}, a = {1}, b = {1};
        for (long step = 0; step < kSteps; ++step)
#pragma GCC unroll 16
            for (int i = 0; i < kSums; ++i) {
                __asm__ volatile("" : "+x"(a), "+x"(sums[i]));  // keeps the product inside the loop
                sums[i] = DOT(sums[i], a, b);
            }
    }
    return 2.0 * sizeof(Vector) * kSums * kSteps * omp_get_max_threads() / (omp_get_wtime() - start);
}

int main(void) {
    Vector* memory = aligned_alloc(2 << 20, kBytes);
    if (!memory) return 1;
    madvise(memory, kBytes, MADV_HUGEPAGE);
    memset(memory, 1, kBytes);
    double bytes = 0, operations = 0;
    for (int i = 0; i < kTries; ++i) {
        const double read = bytes_per_second(memory), done = operations_per_second();
        bytes = read > bytes ? read : bytes;
        operations = done > operations ? done : operations;
    }
    printf("%.0f %.0f\n", bytes, operations);
}
