#include "cpu/attention.h"

#include <algorithm>
#include <limits>

namespace pfnrt::cpu {
namespace {

constexpr size_t kTileKeys = 256;
constexpr size_t kBlockRows = 4 * kRowGrain;  // 50 KB of scores

}  // namespace

Attention::Attention(const Target& target, Format format, size_t keys, size_t head_size)
    : target_(target), kernels_(kernels_for(target, format)), keys_(keys), head_size_(head_size) {
  for (size_t first = 0; first < keys_; first += kTileKeys) {
    const size_t tile = std::min(kTileKeys, keys_ - first);
    cache_bytes_ += kernels_.packed_bytes(head_size, tile) + kernels_.packed_bytes(tile, head_size);
  }
}

void Attention::pack(ConstRows keys, ConstRows values, std::byte* cache) const {
  for (size_t first = 0; first < keys_; first += kTileKeys) {
    const size_t tile = std::min(kTileKeys, keys_ - first);
    for (const Source& source : {transposed(keys.from(first), tile, head_size_),
                                 as_is(values.from(first), tile, head_size_)}) {
      kernels_.pack(source, cache);
      cache += kernels_.packed_bytes(source.depth, source.columns);
    }
  }
}

void Attention::attend(ConstRows queries, size_t count, const std::byte* cache, Rows out) const {
  for (size_t first = 0; first < count; first += kBlockRows)
    attend_block(queries.from(first), std::min(kBlockRows, count - first), cache, out.from(first));
}

void Attention::attend_block(ConstRows queries, size_t count, const std::byte* cache,
                             Rows out) const {
  constexpr size_t kStride = padded_stride(kTileKeys);
  thread_local Buffer<float> memory;
  const Rows scores{memory.reserve(kBlockRows * kStride), kStride};
  SoftmaxState states[kBlockRows];
  std::fill_n(states, count, SoftmaxState{std::numeric_limits<float>::lowest(), 0});

  for (size_t first = 0; first < keys_; first += kTileKeys) {
    const size_t tile = std::min(kTileKeys, keys_ - first);
    const Packed keys{&kernels_, cache, head_size_, tile};
    const Packed values{&kernels_, cache + keys.bytes(), tile, head_size_};
    cache = values.data + values.bytes();
    keys.multiply(queries, count, scores);
    for (size_t r = 0; r < count; ++r)
      target_.softmax_tile(scores[r], tile, states[r], out[r], head_size_);
    values.multiply(scores, count, out, first == 0 ? Finish::store : Finish::accumulate);
  }
  for (size_t r = 0; r < count; ++r) {
    const float scale = 1 / states[r].total;
    for (size_t i = 0; i < head_size_; ++i) out[r][i] *= scale;
  }
}

}  // namespace pfnrt::cpu
