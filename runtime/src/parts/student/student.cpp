#include "parts/student/student.h"

#include <algorithm>

#include "cpu/dispatch.h"

namespace pfnrt {
namespace {

constexpr size_t kBlockRows = 4 * cpu::kRowGrain;  // their hidden units stay in the nearest cache
constexpr size_t kTaskRows = 16 * kBlockRows;
// A matrix is padded to a whole panel of columns, so a few outputs are quicker as dot products.
constexpr size_t kFewOutputs = 4;

}  // namespace

Student::Student(student::Weights weights)
    : weights_(std::move(weights)), target_(cpu::select_target()) {
  const size_t width = weights_.width();
  size_t rows = 0;
  for (const student::Lookup& lookup : weights_.lookups) {
    first_rows_.push_back(uint32_t(rows));
    rows += lookup.rows();
  }
  float* const end = std::ranges::copy(weights_.table, table_.reserve((rows + 1) * width)).out;
  std::fill_n(end, width, 0.0f);
  for (const student::Layer& layer : weights_.layers)
    layers_.emplace_back(target_, cpu::Format::float32,
                         cpu::transposed({layer.weights.data(), width}, layer.bias.size(), width));
}

std::vector<uint32_t> Student::slots() const {
  std::vector<uint32_t> read;
  for (const student::Lookup& lookup : weights_.lookups) read.push_back(lookup.slot);
  return read;
}

void Student::add_term(size_t lookup, const Table& features, float* sums) const {
  const size_t width = weights_.width();
  cpu::Blend blend;
  weights_.lookups[lookup].locate(features.slice(0, 1), first_rows_[lookup], {&blend, 1});
  const float* const row = table_.data() + blend.row * width;
  for (size_t i = 0; i < width; ++i) sums[i] += row[i] + blend.next * (row[width + i] - row[i]);
}

void Student::read_out(const float* hidden, size_t rows, float* scores) const {
  const size_t width = weights_.width(), count = outputs();
  const student::Layer& last = weights_.layers.back();
  if (count > kFewOutputs)
    return layers_.back().multiply({hidden, width}, rows, {scores, count}, cpu::Finish::store,
                                   last.bias.data());
  for (size_t i = 0; i < rows; ++i)
    for (size_t c = 0; c < count; ++c)
      scores[i * count + c] =
          last.bias[c] + target_.dot(hidden + i * width, &last.weights[c * width], width);
}

void Student::score_block(const Table& features, float* scores) const {
  thread_local cpu::Buffer<cpu::Blend> blend_memory;
  thread_local cpu::Buffer<float> hidden_memory;
  const size_t rows = features.rows, width = weights_.width(), lookups = weights_.lookups.size();
  const cpu::Strided<cpu::Blend> blends{blend_memory.reserve(kBlockRows * lookups), lookups};
  float* hidden = hidden_memory.reserve(2 * kBlockRows * width);
  float* spare = hidden + rows * width;

  for (size_t j = 0; j < lookups; ++j)
    weights_.lookups[j].locate(features, first_rows_[j], blends.from(0, j));
  for (size_t i = 0; i < rows; ++i)
    target_.blend_rows(table_.data(), width, blends[i], lookups, weights_.bias.data(),
                       hidden + i * width);
  for (size_t l = 0; l + 1 < layers_.size(); ++l) {
    layers_[l].multiply({hidden, width}, rows, {spare, width}, cpu::Finish::store,
                        weights_.layers[l].bias.data());
    for (size_t i = 0; i < rows * width; ++i) spare[i] = std::max(spare[i], 0.0f);
    std::swap(hidden, spare);
  }
  read_out(hidden, rows, scores);
}

void Student::score(const Table& features, float* scores, const Workers& workers) const {
  const auto score_range = [&](size_t first, size_t count) {
    for (size_t i = first; i < first + count; i += kBlockRows)
      score_block(features.slice(i, std::min(kBlockRows, first + count - i)),
                  scores + i * outputs());
  };
  if (features.rows <= kTaskRows) return score_range(0, features.rows);
  workers.for_ranges(features.rows, kBlockRows, kTaskRows, score_range);
}

}  // namespace pfnrt
