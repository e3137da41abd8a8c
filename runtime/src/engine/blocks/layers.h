// The smallest pieces of a network, packed for the kernels.
#pragma once

#include <algorithm>

#include "cpu/matrix.h"
#include "engine/blocks/weights.h"
#include "workers.h"

namespace pfnrt::native {

using cpu::ConstRows;
using cpu::Finish;
using cpu::Rows;

// Tokens go through a block this many at a time, which keeps them in the second-level cache.
constexpr size_t kTileTokens = 8 * cpu::kRowGrain;
// An operation on fewer bytes is over before another thread could help.
constexpr size_t kSharedBytes = 512 << 10;

// Rows `first` to `first + count` of a batch in which each member has `member_rows`.
struct Range {
  size_t first, count, member_rows;
};

// It reserves a whole tile at least, so that a warm thread allocates nothing for a longer range.
inline Rows rows_in(cpu::Buffer<float>& memory, size_t count, size_t width) {
  const size_t stride = cpu::padded_stride(width);
  return {memory.reserve(std::max(count, kTileTokens) * stride), stride};
}

class Linear {
 public:
  // Its stored weight is inputs × outputs.
  Linear(const Weights& map, size_t inputs, size_t outputs);
  // Square maps of the same inputs, side by side, times `scale`. With `rotary_heads`, the outputs c
  // and c + size / 2 of each head of the first map become neighbours, for Target::rotate_pairs.
  Linear(std::initializer_list<Weights> maps, size_t width, float scale, size_t rotary_heads);

  size_t outputs() const { return weight_.columns; }
  // The workers share the outputs.
  void apply(ConstRows rows, size_t count, Rows out, Finish finish = Finish::store,
             const Workers& workers = Workers::serial()) const;

 private:
  cpu::Matrix weight_;
  std::vector<float> bias_;
};

enum class NormKind { layer, rms };

class Norm {
 public:
  Norm() = default;  // does nothing
  Norm(const Weights& norm, size_t width, NormKind kind = NormKind::layer);
  // An RMS norm of each head, with one gain for all of them, times `scale`. See Linear for
  // `rotary`.
  Norm(const Weights& norm, size_t heads, size_t size, float scale, bool rotary);

  // `out` may be `tokens`.
  void apply(ConstRows tokens, size_t count, Rows out) const;
  // The result lies in this thread's memory, until its next call of any norm.
  Rows operator()(ConstRows tokens, size_t count) const;

 private:
  const cpu::Target* target_ = nullptr;
  size_t size_ = 0;  // of a head, or the width
  std::vector<float> gains_;
  const float* bias_ = nullptr;
};

// Two maps with a GELU between them.
struct FeedForward {
  void apply(ConstRows rows, size_t count, Rows out, Finish finish = Finish::store,
             const Workers& workers = Workers::serial()) const;

  Linear first, second;
};

}  // namespace pfnrt::native
