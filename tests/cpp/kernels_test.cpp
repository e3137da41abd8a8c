// Every instruction set that can run here, against plain loops in double, at awkward sizes.
#include <algorithm>
#include <cmath>
#include <random>

#include "check.h"
#include "cpu/attention.h"
#include "cpu/dispatch.h"
#include "cpu/narrow_attention.h"
#include "cpu/ridge.h"

using namespace pfnrt::cpu;
using Floats = std::vector<float>;

namespace pfnrt::cpu {
extern const Target emulated_avx512, emulated_avx512_bf16;
}

namespace {

Floats noise(size_t count, float scale = 1) {
  static std::mt19937 random(1);
  Floats values(count);
  for (float& value : values) value = std::normal_distribution<float>(0, scale)(random);
  return values;
}

double tolerance_of(Format format) {
  if (format == Format::float16) return 2e-3;
  if (format == Format::bfloat16) return 2e-2;
  if (format == Format::short_int8) return 1e-1;
  return format == Format::int8 ? 7e-2 : 1e-5;
}

double combine(Format format, double a, double w) {
  if (format == Format::squared_distance) return (a - w) * (a - w);
  return format == Format::absolute_distance ? std::abs(a - w) : a * w;
}

double finished(Finish finish, double value, double before) {
  if (finish == Finish::gelu) return value * (1 + std::erf(value / std::sqrt(2))) / 2;
  if (finish == Finish::exp_of_negative) return std::exp(-value);
  return finish == Finish::accumulate ? before + value : value;
}

// The largest weights, on rows with 1 to 16 equal values in a run. Only rounding may show: a sum
// that saturated or wrapped would be out by far more.
void test_short_sums_at_their_limits(const Target& target) {
  constexpr size_t kDepth = 64, kRows = 32;
  Floats weights(kDepth * 2), rows(kRows * kDepth), out(kRows * 2);
  for (size_t i = 0; i < weights.size(); ++i) weights[i] = i % 2 ? 1 : -1;
  for (size_t r = 0; r < kRows; ++r)
    for (size_t k = 0; k < kDepth; ++k) rows[r * kDepth + k] = k % 16 > r / 2 ? 0 : r % 2 ? 1 : -1;
  const Matrix matrix(target, Format::short_int8, as_is({weights.data(), 2}, kDepth, 2));
  matrix.multiply({rows.data(), kDepth}, kRows, {out.data(), 2});
  for (size_t i = 0; i < out.size(); ++i) {
    const double expected = 4.0 * double(i / 4 + 1) * (i % 2 == i / 2 % 2 ? 1 : -1);
    CHECK(std::abs(out[i] / expected - 1) < 0.02);
  }
}

void test_waves(const Target& target, size_t count) {
  const Floats angles = noise(2 * count, float(count * count) / 100);
  Floats out = angles;
  target.sines_and_cosines(out.data(), count);
  for (size_t i = 0; i < count; ++i) {
    CHECK(std::abs(out[i] - std::sin(double(angles[i]))) < 5e-7);
    CHECK(std::abs(out[count + i] - std::cos(double(angles[i]))) < 5e-7);
  }
}

void test_rms_norm(const Target& target, size_t size) {
  const Floats row = noise(3 * size, 1e-3f), gain = noise(3 * size);
  Floats out(3 * size);
  target.rms_norm(row.data(), 3 * size, size, gain.data(), out.data());
  for (size_t i = 0; i < 3 * size; ++i) {
    double squares = 0;
    for (size_t c = 0; c < size; ++c) squares += std::pow(row[i / size * size + c], 2);
    const double expected = row[i] * gain[i] / std::sqrt(squares / double(size) + 0x1p-23);
    CHECK(std::abs(out[i] - expected) < 1e-5);
  }
}

void test_product(const Target& target, Format format, Finish finish, size_t count, size_t depth,
                  size_t columns) {
  const bool distance = format >= Format::squared_distance;
  const float scale = 1 / std::sqrt(float(depth));
  const Floats rows = noise(count * depth, distance ? scale : 1);
  const Floats weights = noise(depth * columns, scale), bias = noise(columns, distance ? 1e-9f : 1);
  const size_t stride = columns + 1;
  const Floats before = noise(count * stride);
  const Matrix matrix(target, format, as_is({weights.data(), columns}, depth, columns));
  Floats out = before, alone = before;
  matrix.multiply({rows.data(), depth}, count, {out.data(), stride}, finish, bias.data());
  for (size_t r = 0; r < count; ++r) {
    matrix.multiply({&rows[r * depth], depth}, 1, {&alone[r * stride], stride}, finish,
                    bias.data());
    CHECK(out[r * stride + columns] == before[r * stride + columns]);
    for (size_t c = 0; c < columns; ++c) {
      double sum = bias[c];
      for (size_t k = 0; k < depth; ++k)
        sum += combine(format, rows[r * depth + k], weights[k * columns + c]);
      const double expected = finished(finish, sum, before[r * stride + c]);
      CHECK(std::abs(out[r * stride + c] - expected) <= tolerance_of(format) * (1 + std::abs(sum)));
    }
  }
  CHECK(out == alone);  // to the bit: a row's result does not depend on its batch
}

void test_attention(const Target& target, Format format, size_t count, size_t n, size_t size,
                    float sharpness) {
  const Floats queries = noise(count * size, sharpness / std::sqrt(float(size)));
  const Floats keys = noise(n * size), values = noise(n * size);
  const Attention attention(target, format, n, size);
  const Buffer<std::byte> cache(attention.cache_bytes());
  attention.pack({keys.data(), size}, {values.data(), size}, cache.data());
  Floats out(count * size, NAN);
  attention.attend({queries.data(), size}, count, cache.data(), {out.data(), size});
  for (size_t r = 0; r < count; ++r) {
    std::vector<double> weights(n);
    for (size_t i = 0; i < n * size; ++i)
      weights[i / size] += queries[r * size + i % size] * keys[i];
    const double largest = std::ranges::max(weights);
    double total = 0;
    for (double& weight : weights) total += weight = std::exp(weight - largest);
    for (size_t j = 0; j < size; ++j) {
      double expected = 0;
      for (size_t i = 0; i < n; ++i) expected += weights[i] / total * values[i * size + j];
      CHECK(std::abs(out[r * size + j] - expected) <= tolerance_of(format) * sharpness);
    }
  }
}

// The keys come in `parts` caches of equal size.
void test_narrow_attention(const Target& target, Format format, size_t count, Heads heads,
                           size_t parts, float sharpness) {
  const size_t width = heads.count * heads.size, n = parts * heads.keys;
  const Floats queries = noise(count * width, sharpness / std::sqrt(float(heads.size)));
  const Floats pairs = noise(n * 2 * width);
  const NarrowAttention attention(target, format, heads);
  const Buffer<std::byte> cache(attention.cache_bytes());
  std::vector states(count * heads.count, NarrowAttention::kNoKeys);
  Floats out(count * width, parts > 1 ? 0 : NAN), alone(width);
  for (size_t part = 0; part < parts; ++part) {
    attention.pack({&pairs[part * heads.keys * 2 * width], 2 * width}, cache.data());
    attention.attend({queries.data(), width}, count, cache.data(), {out.data(), width},
                     parts > 1 ? states.data() : nullptr);
  }
  for (size_t at = 0; at < count * width; at += heads.size) {
    const size_t channel = at % width;
    std::vector<double> weights(n);
    for (size_t i = 0; i < n; ++i)
      for (size_t c = 0; c < heads.size; ++c)
        weights[i] += queries[at + c] * pairs[i * 2 * width + channel + c];
    const double largest = std::ranges::max(weights);
    double total = 0;
    for (double& weight : weights) total += weight = std::exp2(weight - largest);
    for (size_t c = 0; c < heads.size; ++c) {
      double expected = 0;
      for (size_t i = 0; i < n; ++i)
        expected += weights[i] / total * pairs[(2 * i + 1) * width + channel + c];
      CHECK(std::abs(out[at + c] - expected) <= tolerance_of(format) * sharpness);
    }
  }
  attention.attend({queries.data(), width}, 1, cache.data(), {alone.data(), width});
  CHECK(parts > 1 || std::equal(alone.begin(), alone.end(), out.begin()));
}

void test_rotation_and_gates(const Target& target, size_t width) {
  const Floats before = noise(width), a = noise(width), b = noise(width, 10);
  Floats rotated = before, gated = before;
  target.rotate_pairs(rotated.data(), width, a.data(), b.data());
  target.apply_gates(gated.data(), width, a.data(), b.data());
  for (size_t i = 0; i < width; ++i) {
    CHECK(std::abs(rotated[i] - (before[i] * a[i] + before[i ^ 1] * b[i])) < 1e-5);
    CHECK(std::abs(gated[i] - before[i] * a[i] * (1 + std::tanh(double(b[i])))) < 1e-5);
  }
}

void test_layer_norm(const Target& target, size_t width) {
  const Floats before = noise(width, 3), gain = noise(width), bias = noise(width);
  Floats row = before;
  target.layer_norm(row.data(), width, gain.data(), bias.data(), row.data());
  double mean = 0, variance = 0;
  for (const float value : before) mean += value / double(width);
  for (const float value : before) variance += std::pow(value - mean, 2) / double(width);
  for (size_t i = 0; i < width; ++i)
    CHECK(std::abs(row[i] - (before[i] - mean) / std::sqrt(variance + 1e-5) * gain[i] - bias[i]) <
          1e-5);
}

void test_dot(const Target& target, size_t size) {
  const Floats a = noise(size), b = noise(size);
  double sum = 0;
  for (size_t i = 0; i < size; ++i) sum += double(a[i]) * b[i];
  CHECK(std::abs(target.dot(a.data(), b.data(), size) - sum) < 1e-4);
}

void test_similarities(const Target& target, size_t size, float detail) {
  Floats distances = noise(size, 3);
  const Floats weights = noise(size);
  double sum = 0;
  for (size_t i = 0; i < size; ++i) {
    const double s = std::exp(-(distances[i] = std::abs(distances[i])));
    sum += weights[i] * (s + detail * std::pow(s * s + kSharpenedFloor, 4));
  }
  CHECK(std::abs(target.sum_similarities(distances.data(), weights.data(), size, detail) - sum) <
        1e-4);
}

void test_softening(const Target& target, size_t count, float scale) {
  const Floats before = noise(count + 1, scale);
  Floats out = before;
  target.soften(out.data(), count, out.data());
  for (size_t i = 0; i < count; ++i) {
    float alone;
    target.soften(&before[i], 1, &alone);
    const double expected = 3 * std::asinh(before[i] / 3.0);
    CHECK(alone == out[i] && std::abs(alone - expected) < 5e-7 * (1 + std::abs(expected)));
  }
  CHECK(out[count] == before[count]);
}

void test_blends(const Target& target, size_t width) {
  const Blend blends[] = {{0, 0.25f}, {3, 0}, {3, 1}, {1, 0.6f}};
  const Floats table = noise(5 * width), bias = noise(width), rows = noise(4 * width);
  Floats blended(width), spread = table, expected = table;
  target.blend_rows(table.data(), width, blends, 4, bias.data(), blended.data());
  target.spread_rows(rows.data(), width, blends, 4, spread.data());
  for (size_t i = 0; i < width; ++i) {
    float sum = bias[i];
    for (size_t r = 0; r < 4; ++r) {
      const size_t at = blends[r].row * width + i;
      sum += std::lerp(table[at], table[at + width], blends[r].next);
      expected[at] += (1 - blends[r].next) * rows[r * width + i];
      expected[at + width] += blends[r].next * rows[r * width + i];
    }
    CHECK(std::abs(blended[i] - std::max(sum, 0.0f)) < 1e-5);
  }
  for (size_t i = 0; i < table.size(); ++i) CHECK(std::abs(spread[i] - expected[i]) < 1e-5);
}

void test_counting(const Target& target, size_t count, size_t stride) {
  const Floats drawn = noise(count * stride + kCountedCuts);
  std::vector<double> values(drawn.begin(), drawn.end());
  const std::vector<double> cuts(values.begin(), values.begin() + kCountedCuts);  // so some tie
  values[stride] = NAN;
  size_t totals[kCountedCuts];
  target.count_up_to(values.data(), count, stride, cuts.data(), totals);
  for (size_t k = 0; k < kCountedCuts; ++k) {
    size_t expected = 0;
    for (size_t i = 0; i < count; ++i) expected += values[i * stride] <= cuts[k];
    CHECK(totals[k] == expected);
  }
}

void test_ridge(const Target& target, size_t n) {
  const Floats points = noise(n), targets = noise(n);
  Floats kernel(n * n);
  for (size_t i = 0; i < n * n; ++i) kernel[i] = std::exp(-std::abs(points[i / n] - points[i % n]));
  const auto solve = [&](size_t rows) {
    Floats copy = kernel;
    return solve_ridge(target, {copy.data(), n}, rows, 0.1f, {targets.data(), 1}, 1);
  };
  const auto predict = [&](size_t row, const Floats& duals) {
    double sum = 0;
    for (size_t i = 0; i < duals.size(); ++i) sum += kernel[row * n + i] * duals[i];
    return sum;
  };
  const RidgeSolution all = solve(n);
  for (size_t i = 0; i < n; ++i)
    CHECK(std::abs(predict(i, all.duals) + 0.1 * all.duals[i] - targets[i]) < 1e-3);
  CHECK(std::abs(predict(n - 1, solve(n - 1).duals) - all.left_out[n - 1]) < 1e-3);
}

// The last third of the rows are one group, so a fit to the first rows must give their scores.
void test_weighted_ridge_of_groups(const Target& target, size_t n) {
  const size_t others = n - n / 3;
  const Floats points = noise(n), targets = noise(n);
  Floats kernel(n * n), weights = noise(n);
  for (size_t i = 0; i < n * n; ++i) kernel[i] = std::exp(-std::abs(points[i / n] - points[i % n]));
  for (float& weight : weights) weight = std::exp(weight);
  std::vector<uint32_t> groups(n);
  for (size_t i = 0; i < n; ++i) groups[i] = uint32_t(std::min(i, others));
  const auto solve = [&](size_t rows) {
    Floats copy = kernel;
    return solve_ridge(target, {copy.data(), n}, rows, 0.1f, {targets.data(), 1}, 1,
                       {{weights.data(), rows}, {groups.data(), rows}});
  };
  const Floats duals = solve(others).duals, left_out = solve(n).left_out;
  for (size_t row = 0; row < n; ++row) {
    double score = 0;
    for (size_t i = 0; i < others; ++i) score += kernel[row * n + i] * duals[i];
    const double wanted =
        row < others ? targets[row] - 0.1 / weights[row] * duals[row] : left_out[row];
    CHECK(std::abs(score - wanted) < 2e-3);
  }
}

// With the last row's weight at zero, the duals must give that row its left-out prediction. With
// a small penalty, a smooth curve must be followed.
void test_ridge_on_centres(const Target& target, size_t n, size_t centres) {
  Floats points = noise(n);
  // A few random centres could miss a tail, where no solver could then follow the curve.
  for (size_t j = 0; j < centres; ++j) points[j] = 7 * float(j) / float(centres - 1) - 3.5f;
  Floats kernel(n * centres), targets = noise(n, 0.1f), weights = noise(n, 0.3f);
  for (size_t i = 0; i < kernel.size(); ++i)
    kernel[i] = std::exp(-std::abs(points[i / centres] - points[i % centres]));
  for (size_t i = 0; i < n; ++i) targets[i] += std::sin(points[i]);
  for (float& weight : weights) weight = std::exp(weight);
  const auto solve = [&] {
    Floats copy = kernel;
    return solve_on_centres(target, {copy.data(), centres}, centres, 0.1f, targets, weights);
  };
  const Floats left_out = solve().left_out;
  weights.back() = 0;
  const Floats duals = solve().duals;
  double score = 0, squares = 0;
  for (size_t j = 0; j < centres; ++j) score += kernel[(n - 1) * centres + j] * duals[j];
  for (size_t i = 0; i < n; ++i) squares += std::pow(left_out[i] - std::sin(points[i]), 2);
  CHECK(std::abs(score - left_out.back()) < 1e-3 && std::sqrt(squares / double(n)) < 0.1);
}

void test_target(const Target& target) {
  constexpr size_t kShapes[][3] = {{1, 1, 1},    {2, 3, 65},    {3, 33, 31},
                                   {5, 7, 129},  {13, 130, 33}, {23, 5, 17},
                                   {10, 32, 64}, {7, 2, 10},    {50, 200, 70}};
  for (const auto& [count, depth, columns] : kShapes) {
    for (const Format format : {Format::float32, Format::float16, Format::bfloat16, Format::int8})
      for (const Finish finish : {Finish::store, Finish::accumulate, Finish::gelu})
        test_product(target, format, finish, count, depth, columns);
    for (const Format format : {Format::squared_distance, Format::absolute_distance})
      test_product(target, format, Finish::exp_of_negative, count, depth, columns);
  }
  for (const size_t count : {1, 2, 4, 13})
    for (const Finish finish : {Finish::store, Finish::accumulate, Finish::gelu})
      test_product(target, Format::short_int8, finish, count, 16 * count, 70);
  test_short_sums_at_their_limits(target);
  for (const size_t count : {kWaveGrain, 20 * kWaveGrain}) test_waves(target, count);
  for (const size_t size : {1, 6, 16, 100}) test_rms_norm(target, size);
  for (const Format format : {Format::float32, Format::float16, Format::bfloat16, Format::int8}) {
    test_attention(target, format, 1, 1, 1, 1);
    test_attention(target, format, 49, 257, 24, 1);
    test_attention(target, format, 2, 511, 128, 1);
  }
  test_attention(target, Format::float32, 5, 600, 32, 100);
  for (const Format format : {Format::float32, Format::float16}) {
    test_narrow_attention(target, format, 1, {1, 1, 1}, 1, 1);
    test_narrow_attention(target, format, 19, {3, 16, 24}, 1, 1);
    test_narrow_attention(target, format, 7, {2, 6, 33}, 3, 1);
    test_narrow_attention(target, format, 13, {2, 40, 128}, 2, 1);
  }
  test_narrow_attention(target, Format::float32, 5, {2, 16, 70}, 4, 100);
  for (const size_t width : {2, 38, 128}) test_rotation_and_gates(target, width);
  for (const size_t width : {1, 7, 96, 513}) test_layer_norm(target, width);
  for (const size_t grains : {1, 3, 16}) test_dot(target, grains * kColumnGrain);
  for (const size_t grains : {1, 2, 5})
    for (const float detail : {0.0f, 0.7f})
      test_similarities(target, grains * kColumnGrain, detail);
  for (const size_t count : {0, 3, 16, 101})
    for (const float scale : {1e-3f, 2.0f, 1e4f}) test_softening(target, count, scale);
  for (const size_t grains : {1, 2, 3}) test_blends(target, grains * kColumnGrain);
  for (const size_t count : {0, 1, 67}) test_counting(target, count, 3);
  for (const size_t n : {2, 96, 97, 200}) test_ridge(target, n);
  for (const size_t n : {6, 300}) test_weighted_ridge_of_groups(target, n);
  for (const size_t centres : {32, 128}) test_ridge_on_centres(target, 301, centres);
  std::printf("%s agrees\n", target.name);
}

}  // namespace

int main() {
  for (const Target* target : runnable_targets()) test_target(*target);
#if defined(PFNRT_WITH_EMULATION)
  test_target(emulated_avx512);
  test_target(emulated_avx512_bf16);
#endif
}
