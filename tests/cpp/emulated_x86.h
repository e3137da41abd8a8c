// Takes the place of <immintrin.h>, so that the AVX-512 kernels run on any CPU.
#pragma once

#define SIMDE_ENABLE_NATIVE_ALIASES
#include <simde/x86/avx512.h>
#include <simde/x86/f16c.h>

// What SIMDe 0.7 lacks, or gets wrong. The kernels pass full masks only.
#undef _mm512_madd_epi16
#undef _mm512_maskz_cvtepu16_epi32
#undef _mm512_maskz_cvtph_ps
#define _mm512_madd_epi16 simde_mm512_madd_epi16
#define BY_HALVES(convert, join, widen, halves)        \
  join(widen(convert(_mm256_castsi256_si128(halves))), \
       convert(_mm256_extracti128_si256(halves, 1)), 1)
#define _mm512_maskz_cvtepu16_epi32(mask, halves) \
  BY_HALVES(_mm256_cvtepu16_epi32, _mm512_inserti64x4, _mm512_castsi256_si512, halves)
#define _mm512_maskz_cvtph_ps(mask, halves) \
  BY_HALVES(simde_mm256_cvtph_ps, _mm512_insertf32x8, _mm512_castps256_ps512, halves)
#undef _mm512_maskz_cvtepi32_epi8
#define _mm512_maskz_cvtepi32_epi8(mask, words) \
  __builtin_convertvector(Ints(words), char __attribute__((vector_size(16))))
