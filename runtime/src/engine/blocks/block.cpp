#include "engine/blocks/block.h"

#include <cmath>

namespace pfnrt::native {
namespace {

constexpr size_t kScalingWidth = 64;

float score_scale(const BlockForm& form) {
  return (form.base_two ? cpu::kLog2e : 1) / std::sqrt(float(form.width / form.heads));
}

float query_scale(const BlockForm& form) { return form.scaled ? 1 : score_scale(form); }

FeedForward scaling_maps(const Weights& block, const std::string& name, size_t from, size_t to) {
  return {Linear(block.in_float32() / (name + "_in"), from, kScalingWidth),
          Linear(block.in_float32() / (name + "_out"), kScalingWidth, to)};
}

}  // namespace

QueryScaling::QueryScaling(const Weights& block, const BlockForm& form)
    : target_(block.target), form_(form), length_(scaling_maps(block, "length", 1, form.width)) {
  const size_t head_size = form.width / form.heads;
  if (form.gated) gate_ = scaling_maps(block, "gate", head_size, head_size);
}

std::vector<float> QueryScaling::scales(size_t n) const {
  const auto log_rows = float(std::log(double(n)));
  std::vector<float> found(form_.width);
  length_.apply({&log_rows, 1}, 1, {found.data(), form_.width});
  for (float& scale : found) scale *= score_scale(form_);
  return found;
}

void QueryScaling::apply(float* queries, size_t count, std::span<const float> scales) const {
  constexpr size_t kRows = cpu::kRowGrain;  // with 8 heads, 30 KB of hidden values
  thread_local cpu::Buffer<float> memory;
  const size_t width = form_.width, head_size = width / form_.heads;
  float* const gates = memory.reserve(kRows * width);
  if (!gate_) std::fill_n(gates, kRows * width, 0.0f);
  for (size_t first = 0; first < count; first += kRows, queries += kRows * width) {
    const size_t rows = std::min(kRows, count - first);
    if (gate_) gate_->apply({queries, head_size}, rows * form_.heads, {gates, head_size});
    for (size_t r = 0; r < rows; ++r)
      target_->apply_gates(queries + r * width, width, scales.data(), gates + r * width);
  }
}

Block::Block(const Weights& block, const BlockForm& block_form)
    : form(block_form),
      norm1(block / "norm1", form.width, form.norm),
      norm2(block / "norm2", form.width, form.norm),
      query({block / "query"}, form.width, form.norm == NormKind::rms ? 1 : query_scale(form),
            form.rotary ? form.heads : 0),
      key_value(key_value_map(form.one_test_head ? block.unpacked() : block, form)),
      output(block / "output", form.width, form.width),
      feed_forward{Linear(block / "expand", form.width, form.hidden),
                   Linear(block / "contract", form.hidden, form.width)} {
  if (form.scaled) scaling.emplace(block, form);
  if (form.norm != NormKind::rms) return;
  const size_t size = form.width / form.heads;
  query_norm = {block / "query_norm", form.heads, size, query_scale(form), form.rotary};
  key_norm = {block / "key_norm", form.heads, size, 1, form.rotary};
}

Linear key_value_map(const Weights& block, const BlockForm& form) {
  return {{block / "key", block / "value"}, form.width, 1, form.rotary ? form.heads : 0};
}

void Block::finish(ConstRows mixed, size_t count, Rows tokens, const Workers& workers) const {
  output.apply(mixed, count, tokens, Finish::accumulate, workers);
  if (!form.post_norm)
    return feed_forward.apply(norm2(tokens, count), count, tokens, Finish::accumulate, workers);
  norm1.apply(tokens, count, tokens);
  feed_forward.apply(tokens, count, tokens, Finish::accumulate, workers);
  norm2.apply(tokens, count, tokens);
}

std::vector<Block> read_blocks(const Weights& stage, size_t count, const BlockForm& form) {
  std::vector<Block> blocks;
  for (size_t i = 0; i < count; ++i) blocks.emplace_back(stage / i, form);
  return blocks;
}

}  // namespace pfnrt::native
