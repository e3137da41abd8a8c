// Trees on a block of rows: a vector of rows meets every split of a tree, with no branch or gather.
//
// A tree's leaves are numbered from left to right, and a row's place is the first leaf that it can
// still reach. A split costs two comparisons for each vector, of up to 64 rows.
#pragma once

#include "cpu/simd/elementary.h"

namespace pfnrt::cpu {
namespace {

using Bytes = int8_t __attribute__((vector_size(4 * kLanes)));
constexpr size_t kByteLanes = sizeof(Bytes);

PFNRT_INLINE Bytes repeated(uint32_t four_bytes) { return Bytes(Bits{} + four_bytes); }

PFNRT_INLINE Bytes after_split(Bytes places, Bytes input, Bytes cut, Bytes from, Bytes to) {
#if defined(PFNRT_AVX512) && !defined(PFNRT_INTRINSICS)
  const __mmask64 arrived = _mm512_cmpeq_epi8_mask(__m512i(places), __m512i(from));
  const __mmask64 goes_right = _mm512_mask_cmplt_epi8_mask(arrived, __m512i(cut), __m512i(input));
  return Bytes(_mm512_mask_mov_epi8(__m512i(places), goes_right, __m512i(to)));
#else
  return places ^ ((input > cut) & (places == from) & (from ^ to));
#endif
}

// sums[i] += leaves[places[i]], for kLanes rows.
PFNRT_INLINE void add_leaves(const float* leaves, [[maybe_unused]] size_t count,
                             const uint8_t* places, float* sums) {
#if defined(PFNRT_AVX512) && !defined(PFNRT_INTRINSICS)
  const __m512i wide = _mm512_maskz_cvtepu8_epi32(0xffff, load<__m128i>(places));
  const auto among = [&](const float* some) {
    return _mm512_permutex2var_ps(load<Floats>(some), wide, load<Floats>(some + kLanes));
  };
  Floats found = among(leaves);
  for (size_t first = kLeafGrain; first < count; first += kLeafGrain)
    found = Ints(wide) < int32_t(first) ? found : Floats(among(leaves + first));
#else
  Floats found = {};
#pragma GCC unroll 16
  for (size_t lane = 0; lane < kLanes; ++lane) found[lane] = leaves[places[lane]];
#endif
  store(sums, load<Floats>(sums) + found);
}

template <size_t N>
void add_trees_to_vectors(const Trees& trees, const int8_t* bytes, float* sums) {
  const Split* split = trees.splits;
  const float* leaves = trees.leaves;
  for (size_t t = 0; t < trees.count; ++t) {
    const TreeShape tree = trees.shapes[t];
    Bytes places[N] = {};
    for (const Split* const end = split + tree.leaves - 1; split < end; ++split) {
      const int8_t* const input = bytes + split->input * kTreeRows;
      const Bytes cut = repeated(split->cut), from = repeated(split->from),
                  to = repeated(split->to);
      PFNRT_EACH(v, N)
      places[v] = after_split(places[v], load<Bytes>(input + v * kByteLanes), cut, from, to);
    }
    uint8_t reached[N * kByteLanes];
    PFNRT_EACH(v, N) store(reached + v * kByteLanes, places[v]);
    float* const output = sums + tree.output * kTreeRows;
#pragma GCC unroll 4
    for (size_t row = 0; row < N * kByteLanes; row += kLanes)
      add_leaves(leaves, tree.leaves, reached + row, output + row);
    leaves += tree.leaves;
  }
}

// Three vectors hide each one's wait for its last comparison.
void add_trees(const Trees& trees, const int8_t* bytes, size_t rows, float* sums) {
  static_assert(kTreeRows % (3 * kByteLanes) == 0);
  for (size_t first = 0; first < rows; first += 3 * kByteLanes) {
    if (rows - first > 2 * kByteLanes) {
      add_trees_to_vectors<3>(trees, bytes + first, sums + first);
    } else if (rows - first > kByteLanes) {
      add_trees_to_vectors<2>(trees, bytes + first, sums + first);
    } else {
      add_trees_to_vectors<1>(trees, bytes + first, sums + first);
    }
  }
}

}  // namespace
}  // namespace pfnrt::cpu
