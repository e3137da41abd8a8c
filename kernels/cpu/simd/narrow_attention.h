// Attention with many narrow heads over few keys, in one pass for all heads.
//
// A head of 16 channels is half a panel of the general product, and its three steps there take
// longer to start than to run. Here a tile of queries goes from scores to mixed values while it is
// in the first-level cache. Each head's keys and values are packed as
//   [keys / kPanel][channel][kPanel]      Kᵀ, zero-padded
//   [channel / kValueSpan][key][kValueSpan]         V, likewise
// Every query's sums are taken in the same order whatever its tile.
#pragma once

#include "cpu/simd/matmul.h"

namespace pfnrt::cpu {
namespace {

constexpr size_t kValueVectors = kLanes >= 16 ? 1 : 2, kValueSpan = kValueVectors * kLanes;

size_t key_values(const Heads& heads) { return round_up(heads.keys, kPanel) * heads.size; }

template <class F>
size_t head_bytes(const Heads& heads) {
  const size_t values = key_values(heads) + heads.keys * round_up(heads.size, kValueSpan);
  return round_up(values * sizeof(typename F::Weight), 64);
}

template <class F>
size_t heads_bytes(const Heads& heads) {
  return heads.count * head_bytes<F>(heads);
}

template <class F>
void pack_heads(const Heads& given, const float* keys, const float* values, size_t stride,
                std::byte* packed) {
  const Heads heads = given;
  std::memset(packed, 0, heads_bytes<F>(heads));
  for (size_t head = 0; head < heads.count; ++head, keys += heads.size, values += heads.size) {
    auto* const to = reinterpret_cast<typename F::Weight*>(packed + head * head_bytes<F>(heads));
    for (size_t key = 0; key < heads.keys; ++key) {
      auto* __restrict column = to + key / kPanel * kPanel * heads.size + key % kPanel;
#pragma GCC unroll 4
      for (size_t c = 0; c < heads.size; ++c)
        column[c * kPanel] = F::narrow(keys[key * stride + c]);
      for (size_t first = 0; first < heads.size; first += kValueSpan) {
        auto* __restrict span = to + key_values(heads) + first * heads.keys + key * kValueSpan;
        const float* from = values + key * stride + first;
        if (first + kValueSpan <= heads.size) {
          for (size_t c = 0; c < kValueSpan; ++c) span[c] = F::narrow(from[c]);
        } else {
          for (size_t c = 0; first + c < heads.size; ++c) span[c] = F::narrow(from[c]);
        }
      }
    }
  }
}

// One head, for up to kTileRows queries. Scores lie as [keys / kPanel][query][kPanel], so that
// every address in the inner loops is a constant away from one pointer.
struct HeadTile {
  Heads heads;
  const float* queries;
  size_t query_stride;
  const std::byte* packed;
  float* scores;
  SoftmaxState* states;  // the first query's; the next is heads.count further
  float* out;
  size_t out_stride;
};

template <class F, size_t kRows>
PFNRT_INLINE void score_keys(const HeadTile& tile) {
  const auto* keys = reinterpret_cast<const typename F::Weight*>(tile.packed);
  for (size_t first = 0; first < tile.heads.keys; first += kPanel) {
    Floats sums[kRows][2] = {};
    for (size_t c = 0; c < tile.heads.size; ++c, keys += kPanel) {
      if constexpr (kRows <= kStreamingRows)
        PFNRT_EACH(v, 2) fetch_ahead<F, 1>(keys + v * kLanes, v);
      const Floats low = F::weights(keys), high = F::weights(keys + kLanes);
#pragma GCC unroll 12
      for (size_t r = 0; r < kRows; ++r) {
        const Floats query = splat(tile.queries[r * tile.query_stride + c]);
        sums[r][0] += query * low;
        sums[r][1] += query * high;
      }
    }
    if (first + kPanel > tile.heads.keys) {  // the padding must get no weight
      Floats places;
      for (size_t lane = 0; lane < kLanes; ++lane) places[lane] = float(lane);
      const auto left = float(tile.heads.keys - first);
      const Floats lowest = splat(-__builtin_inff());
#pragma GCC unroll 12
      for (size_t r = 0; r < kRows; ++r) {
        sums[r][0] = places < left ? sums[r][0] : lowest;
        sums[r][1] = places + float(kLanes) < left ? sums[r][1] : lowest;
      }
    }
#pragma GCC unroll 12
    for (size_t r = 0; r < kRows; ++r)
      PFNRT_EACH(v, 2) store(tile.scores + first * kRows + r * kPanel + v * kLanes, sums[r][v]);
  }
}

// Of the new values, and of what earlier keys left in `out`.
struct MixShares {
  float now, before;
};

// Turns the scores of N neighbouring queries, among a tile's `rows`, into weights.
template <size_t N>
PFNRT_INLINE void weigh_keys(const HeadTile& tile, size_t row, size_t rows, MixShares* shares) {
  float* const first = tile.scores + row * kPanel;
  const float* const end = tile.scores + round_up(tile.heads.keys, kPanel) * rows;
  SoftmaxState* const states = tile.states ? tile.states + row * tile.heads.count : nullptr;
  Floats largest[N], totals[N] = {};
  PFNRT_EACH(r, N) largest[r] = splat(states ? states[r * tile.heads.count].largest : -3e38f);
  for (const float* at = first; at < end; at += rows * kPanel) PFNRT_EACH(r, N)
  largest[r] = larger(
      largest[r], larger(load<Floats>(at + r * kPanel), load<Floats>(at + r * kPanel + kLanes)));
  PFNRT_EACH(r, N) largest[r] = splat(largest_of(largest[r]));
  for (float* at = first; at < end; at += rows * kPanel) {
    Floats x[2 * N];
    PFNRT_EACH(v, 2 * N) x[v] = load<Floats>(at + v * kLanes) - largest[v / 2];
    exp2(x);
    PFNRT_EACH(v, 2 * N) store(at + v * kLanes, x[v]);
    PFNRT_EACH(r, N) totals[r] += x[2 * r] + x[2 * r + 1];
  }
  PFNRT_EACH(r, N) {
    float total = sum_of(totals[r]), earlier = 0;
    if (states) {
      SoftmaxState& state = states[r * tile.heads.count];
      Floats decay[] = {state.largest - largest[r]};
      exp2(decay);
      earlier = state.total * decay[0][0];
      state = {largest[r][0], total += earlier};
    }
    shares[row + r] = {1 / total, earlier * (1 / total)};
  }
}

// For a head's last channels, when they do not fill a span.
[[gnu::noinline]] void finish_span(const float* mixed, size_t count, const float* before,
                                   float* out) {
  for (size_t c = 0; c < count; ++c) out[c] = mixed[c] + (before ? *before * out[c] : 0);
}

template <class F, size_t kRows>
PFNRT_INLINE void mix_values(const HeadTile& tile, const MixShares* shares) {
  const auto* values =
      reinterpret_cast<const typename F::Weight*>(tile.packed) + key_values(tile.heads);
  for (size_t channel = 0; channel < tile.heads.size; channel += kValueSpan) {
    Floats sums[kRows][kValueVectors] = {};
    for (size_t first = 0; first < tile.heads.keys; first += kPanel) {
      const float* weights = tile.scores + first * kRows;
      for (size_t left = smaller(kPanel, tile.heads.keys - first); left > 0;
           --left, ++weights, values += kValueSpan) {
        if constexpr (kRows <= kStreamingRows) fetch_ahead<F, 1>(values, 0);
        Floats value[kValueVectors];
        PFNRT_EACH(v, kValueVectors) value[v] = F::weights(values + v * kLanes);
#pragma GCC unroll 12
        for (size_t r = 0; r < kRows; ++r)
          PFNRT_EACH(v, kValueVectors) sums[r][v] += splat(weights[r * kPanel]) * value[v];
      }
    }
    const size_t count = smaller(kValueSpan, tile.heads.size - channel);
#pragma GCC unroll 12
    for (size_t r = 0; r < kRows; ++r) {
      float* const out = tile.out + r * tile.out_stride + channel;
      if (count == kValueSpan) {
        PFNRT_EACH(v, kValueVectors) {
          const Floats earlier =
              tile.states ? load<Floats>(out + v * kLanes) * shares[r].before : Floats{};
          store(out + v * kLanes, sums[r][v] * shares[r].now + earlier);
        }
      } else {
        float mixed[kValueSpan];
        PFNRT_EACH(v, kValueVectors) store(mixed + v * kLanes, sums[r][v] * shares[r].now);
        finish_span(mixed, count, tile.states ? &shares[r].before : nullptr, out);
      }
    }
  }
}

// A tile has kTileRows queries, or 4, 2 or 1 of those that are left. Returns how many it took.
template <class F, size_t kRows = kTileRows>
[[gnu::noinline]] size_t attend_tile(const HeadTile& given, size_t left) {
  if constexpr (kRows > 1) {
    if (left < kRows) return attend_tile<F, (kRows > 4 ? 4 : kRows / 2)>(given, left);
  }
  constexpr size_t kTogether = kRows > 1 ? 2 : 1;
  const HeadTile tile = given;  // a copy, which stores cannot alias
  MixShares shares[kRows];
  score_keys<F, kRows>(tile);
  for (size_t r = 0; r < kRows; r += kTogether) weigh_keys<kTogether>(tile, r, kRows, shares);
  mix_values<F, kRows>(tile, shares);
  return kRows;
}

template <class F>
void attend_heads(const HeadsQuery& query, float* scratch) {
  const Heads& heads = query.heads;
  for (size_t head = 0; head < heads.count; ++head) {
    for (size_t row = 0; row < query.count;) {
      const HeadTile tile{heads,
                          query.queries + row * query.query_stride + head * heads.size,
                          query.query_stride,
                          query.packed + head * head_bytes<F>(heads),
                          scratch,
                          query.states ? query.states + row * heads.count + head : nullptr,
                          query.out + row * query.out_stride + head * heads.size,
                          query.out_stride};
      row += attend_tile<F>(tile, query.count - row);
    }
  }
}

}  // namespace
}  // namespace pfnrt::cpu
