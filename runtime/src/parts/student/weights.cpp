#include "parts/student/weights.h"

#include <algorithm>
#include <cmath>

namespace pfnrt::student {
namespace {

// Sums of weights below this cannot overflow a float through kMostLayers layers.
constexpr float kLargestWeight = 16384;

// The step is a power of two, so that what was read is written again without loss.
void write_rounded(RecordWriter& out, const std::vector<float>& values) {
  float largest = 0x1p-30f;
  for (const float value : values) largest = std::max(largest, std::abs(value));
  const float step = std::exp2(float(std::ilogb(largest * 1.001f) - 14));
  std::vector<int16_t> multiples;
  for (const float value : values) multiples.push_back(int16_t(std::lround(value / step)));
  out(step, multiples);
}

std::vector<float> checked(std::vector<float> values) {
  const auto in_range = [](float value) { return std::abs(value) < kLargestWeight; };
  require(std::ranges::all_of(values, in_range), "a student's weight is out of range");
  return values;
}

std::vector<float> read_rounded(RecordReader& in) {
  const auto step = in.value<float>();
  std::vector<float> values;
  for (const int16_t multiple : in.array<int16_t>()) values.push_back(multiple * step);
  return checked(std::move(values));
}

void check_shapes(const Weights& weights) {
  const size_t width = weights.width();
  require(width > 0 && width <= kMostWidth && width % cpu::kColumnGrain == 0,
          "a student's width cannot be run");
  size_t rows = 0;
  for (const Lookup& lookup : weights.lookups) {
    require(lookup.is_sound(), "a student's lookup is out of order");
    rows += lookup.rows();
  }
  require(weights.table.size() == rows * width, "a student's table does not match its lookups");
  require(!weights.layers.empty() && weights.layers.size() <= kMostLayers,
          "a student's depth cannot be run");
  for (const Layer& layer : weights.layers) {
    const size_t outputs = layer.bias.size();
    const bool joins = &layer == &weights.layers.back() ? outputs > 0 : outputs == width;
    require(joins && layer.weights.size() == outputs * width, "a student's layers do not join");
  }
}

}  // namespace

void Weights::write(RecordWriter& out) const {
  out.array(lookups);
  write_rounded(out, table);
  out.array(bias);
  out.value<uint64_t>(layers.size());
  for (const Layer& layer : layers) {
    write_rounded(out, layer.weights);
    out.array(layer.bias);
  }
}

Weights Weights::read(RecordReader& in) {
  Weights weights;
  weights.lookups = in.array<Lookup>();
  weights.table = read_rounded(in);
  weights.bias = checked(in.array<float>());
  for (auto left = in.value<uint64_t>(); left > 0; --left)
    weights.layers.push_back({read_rounded(in), checked(in.array<float>())});
  check_shapes(weights);
  return weights;
}

}  // namespace pfnrt::student
