#include "engine/heads/label_attention.h"

#include <cmath>
#include <cstring>

namespace pfnrt::native {

LabelAttention::LabelAttention(const Weights& head, size_t inputs, const BlockForm& form,
                               size_t classes)
    : target_(head.target),
      heads_(form.heads),
      size_(form.width / form.heads),
      classes_(classes),
      query_(head.in_float32() / "query", inputs, form.width),
      key_(head.in_float32() / "key", inputs, form.width),
      scaling_(head, form) {}

size_t LabelAttention::cache_bytes(size_t n) const {
  return heads_ * head_bytes(n) + cpu::padded_stride(n) * sizeof(uint32_t);
}

void LabelAttention::pack(ConstRows keys, ConstRows labels, size_t n, std::byte* cache) const {
  for (size_t head = 0; head < heads_; ++head, cache += head_bytes(n))
    kernels().pack(cpu::transposed(keys.from(0, head * size_), n, size_), cache);
  auto* const kept = static_cast<uint32_t*>(std::memset(cache, 0, cpu::padded_stride(n) * 4));
  for (size_t row = 0; row < n; ++row) kept[row] = uint32_t(std::lround(*labels[row]));
}

// For at most kRowGrain queries of one member.
void LabelAttention::add_weights(ConstRows queries, size_t count, size_t n, const std::byte* cache,
                                 Rows totals) const {
  thread_local cpu::Buffer<float> memory;
  const size_t stride = cpu::padded_stride(n + cpu::kColumnGrain);
  const Rows scores{memory.reserve(cpu::kRowGrain * stride), stride};
  const auto* const labels = reinterpret_cast<const uint32_t*>(cache + heads_ * head_bytes(n));
  for (size_t head = 0; head < heads_; ++head, cache += head_bytes(n)) {
    const cpu::Packed keys{&kernels(), cache, size_, n};
    keys.multiply(queries.from(0, head * size_), count, scores);
    for (size_t r = 0; r < count; ++r) {
      cpu::SoftmaxState state{-3e38f, 0};
      target_->softmax_tile(scores[r], n, state, nullptr, 0);
      const float share = 1 / (state.total * float(heads_));
      for (size_t i = 0; i < n; ++i)  // the labels may come from a file
        totals[r][std::min<size_t>(labels[i], classes_ - 1)] += share * scores[r][i];
    }
  }
}

void LabelAttention::apply(Range range, ConstRows vectors, std::span<const float> scales, size_t n,
                           const std::byte* caches, Rows logits) const {
  constexpr float kLeast = 1e-5f, kAdded = 3e-5f;  // as the network was trained
  thread_local cpu::Buffer<float> memory;
  const Rows queries{rows_in(memory, range.count, heads_ * size_).data, heads_ * size_};
  query_.apply(vectors, range.count, queries);
  scaling_.apply(queries.data, range.count, scales);
  for (size_t r = 0; r < range.count; ++r) std::fill_n(logits[r], classes_, 0.0f);
  for (size_t r = 0, run; r < range.count; r += run) {
    const size_t row = range.first + r, member = row / range.member_rows;
    run = std::min({cpu::kRowGrain, range.count - r, (member + 1) * range.member_rows - row});
    add_weights(queries.from(r), run, n, caches + member * cache_bytes(n), logits.from(r));
  }
  for (size_t r = 0; r < range.count; ++r)
    for (float& logit : std::span(logits[r], classes_))
      logit = std::log(std::max(logit, kLeast) + kAdded);
}

}  // namespace pfnrt::native
