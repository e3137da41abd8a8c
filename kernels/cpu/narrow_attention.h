// Attention of several narrow heads over few keys: a row's cells, or a column's inducing vectors.
#pragma once

#include "cpu/matrix.h"

namespace pfnrt::cpu {

class NarrowAttention {
 public:
  // The cache is in float32 if `precision` is, and otherwise in float16.
  NarrowAttention(const Target& target, Format precision, Heads heads)
      : kernels_(precision == Format::float32 ? target.heads_float32 : target.heads_float16),
        heads_(heads) {}

  size_t cache_bytes() const { return kernels_.packed_bytes(heads_); }

  // Each row holds a key of all heads, and then its value.
  void pack(ConstRows keys_and_values, std::byte* cache) const {
    const float* const values = keys_and_values.data + heads_.count * heads_.size;
    kernels_.pack(heads_, keys_and_values.data, values, keys_and_values.stride, cache);
  }

  // out = softmax(queries · Kᵀ) · V, in base 2: the caller's scale of the queries includes kLog2e.
  //
  // `states` (count × heads) lets keys come in several caches. They start as kNoKeys with `out` at
  // zero, and after each call `out` is the result for all keys so far.
  void attend(ConstRows queries, size_t count, const std::byte* cache, Rows out,
              SoftmaxState* states = nullptr) const {
    thread_local Buffer<float> scores;
    kernels_.attend(
        {heads_, queries.data, queries.stride, count, cache, states, out.data, out.stride},
        scores.reserve(kRowGrain * (heads_.keys + kColumnGrain)));
  }

  static constexpr SoftmaxState kNoKeys{-3e38f, 0};

 private:
  const HeadKernels& kernels_;
  Heads heads_;
};

}  // namespace pfnrt::cpu
