#include "engine/blocks/layers.h"

namespace pfnrt::native {
namespace {

// The stored channel that comes to place c, when the two halves of each head are interleaved.
size_t paired(size_t c, size_t size) { return c / size * size + c % size / 2 + c % 2 * size / 2; }

// `weight` is inputs × outputs.
cpu::Matrix packed(const Weights& map, ConstRows weight, size_t inputs, size_t outputs) {
  const bool is_short = map.precision == cpu::Format::int8 && inputs % cpu::kShortRun == 0;
  return {*map.target, is_short ? cpu::Format::short_int8 : map.precision,
          cpu::as_is(weight, inputs, outputs)};
}

}  // namespace

Linear::Linear(const Weights& map, size_t inputs, size_t outputs) {
  const ConstRows weight{map.tensor("weight", inputs * outputs), outputs};
  const float* const bias = map.tensor("bias", outputs);
  if (!map.target) return;
  const auto held = map.hold_weight();
  weight_ = packed(map, weight, inputs, outputs);
  bias_.assign(bias, bias + outputs);
}

Linear::Linear(std::initializer_list<Weights> maps, size_t width, float scale,
               size_t rotary_heads) {
  const Weights& first = *maps.begin();
  const size_t outputs = maps.size() * width;
  std::vector<float> joined(first.target ? (width + 1) * outputs : 0);  // the last row is the bias
  for (const Weights& map : maps) {
    const auto held = map.hold_weight();
    const float* const weight = map.tensor("weight", width * width);
    const float* const bias = map.tensor("bias", width);
    const size_t size = rotary_heads && &map == &first ? width / rotary_heads : 0;
    for (size_t row = 0; first.target && row <= width; ++row) {
      const float* const from = row < width ? weight + row * width : bias;
      float* const to = &joined[row * outputs + size_t(&map - &first) * width];
      for (size_t c = 0; c < width; ++c) to[c] = scale * from[size ? paired(c, size) : c];
    }
  }
  if (!first.target) return;
  weight_ = packed(first, {joined.data(), outputs}, width, outputs);
  bias_.assign(joined.end() - ptrdiff_t(outputs), joined.end());
}

void Linear::apply(ConstRows rows, size_t count, Rows out, Finish finish,
                   const Workers& workers) const {
  if (workers.threads() == 1 || weight_.bytes() < kSharedBytes / 2)
    return weight_.multiply(rows, count, out, finish, bias_.data());
  workers.for_ranges(weight_.columns, 2 * cpu::kColumnGrain, 1024, [&](size_t first, size_t size) {
    weight_.slice(first, size).multiply(rows, count, out.from(0, first), finish, &bias_[first]);
  });
}

Norm::Norm(const Weights& norm, size_t heads, size_t size, float scale, bool rotary)
    : target_(norm.target), size_(size) {
  const float* const gain = norm.tensor("weight", size);
  for (size_t c = 0; c < heads * size; ++c)
    gains_.push_back(scale * gain[(rotary ? paired(c, size) : c) % size]);
}

Norm::Norm(const Weights& norm, size_t width, NormKind kind) : Norm(norm, 1, width, 1, false) {
  if (kind == NormKind::layer) bias_ = norm.tensor("bias", width);
}

void Norm::apply(ConstRows tokens, size_t count, Rows out) const {
  for (size_t r = 0; target_ && r < count; ++r) {
    if (bias_) {
      target_->layer_norm(tokens[r], size_, gains_.data(), bias_, out[r]);
    } else {
      target_->rms_norm(tokens[r], gains_.size(), size_, gains_.data(), out[r]);
    }
  }
}

Rows Norm::operator()(ConstRows tokens, size_t count) const {
  thread_local cpu::Buffer<float> memory;
  const Rows out = rows_in(memory, count, gains_.size());
  apply(tokens, count, out);
  return out;
}

void FeedForward::apply(ConstRows rows, size_t count, Rows out, Finish finish,
                        const Workers& workers) const {
  thread_local cpu::Buffer<float> memory;
  const Rows hidden = rows_in(memory, count, first.outputs());
  first.apply(rows, count, hidden, Finish::gelu, workers);
  second.apply(hidden, count, out, finish, workers);
}

}  // namespace pfnrt::native
