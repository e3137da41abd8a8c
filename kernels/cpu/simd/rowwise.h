// Kernels that work along one row.
#pragma once

#include "cpu/simd/elementary.h"

namespace pfnrt::cpu {
namespace {

constexpr float kLayerNormEpsilon = 1e-5f, kRmsNormEpsilon = 0x1p-23f;

// `term` takes a float or a vector of them.
template <class Term>
PFNRT_INLINE float sum_along(const float* row, size_t width, Term term) {
  Floats even = {}, odd = {};
  size_t i = 0;
  for (; i + 2 * kLanes <= width; i += 2 * kLanes) {
    even += term(load<Floats>(row + i));
    odd += term(load<Floats>(row + i + kLanes));
  }
  float total = sum_of(even + odd);
  for (; i < width; ++i) total += term(row[i]);
  return total;
}

float dot(const float* a, const float* b, size_t size) {
  Floats even = {}, odd = {};
  for (size_t i = 0; i < size; i += 2 * kLanes) {
    even += load<Floats>(a + i) * load<Floats>(b + i);
    odd += load<Floats>(a + i + kLanes) * load<Floats>(b + i + kLanes);
  }
  return sum_of(even + odd);
}

template <size_t N>
PFNRT_INLINE void add_similarities(const float* distances, const float* weights, float detail,
                                   Floats (&sums)[2]) {
  Floats x[N];
  PFNRT_EACH(v, N) x[v] = load<Floats>(distances + v * kLanes) * -kLog2e;
  exp2(x);
  PFNRT_EACH(v, N) {
    const Floats square = x[v] * x[v] + kSharpenedFloor, fourth = square * square;
    if (detail != 0) x[v] += detail * (fourth * fourth);
    sums[v % 2] += x[v] * load<Floats>(weights + v * kLanes);
  }
}

float sum_similarities(const float* distances, const float* weights, size_t size, float detail) {
  Floats sums[2] = {};
  size_t i = 0;
  for (; detail == 0 && i + 2 * kPanel <= size; i += 2 * kPanel)
    add_similarities<4>(distances + i, weights + i, 0, sums);
  for (; i + 2 * kPanel <= size; i += 2 * kPanel)
    add_similarities<4>(distances + i, weights + i, detail, sums);
  if (i < size) add_similarities<2>(distances + i, weights + i, detail, sums);
  return sum_of(sums[0] + sums[1]);
}

PFNRT_INLINE Floats softened(Floats x) {
  const Floats size = magnitude(x) * (1 / 3.f);
  Floats root = size * size + 1;
  for (size_t lane = 0; lane < kLanes; ++lane) root[lane] = __builtin_sqrtf(root[lane]);
  return Floats(Bits(3 * logarithm(size + root)) | (Bits(x) & 0x80000000));
}

void soften(const float* values, size_t count, float* out) {
  size_t i = 0;
  for (; i + kLanes <= count; i += kLanes) store(out + i, softened(load<Floats>(values + i)));
  Floats rest = {};
  std::memcpy(&rest, values + i, (count - i) * sizeof(float));
  rest = softened(rest);
  std::memcpy(out + i, &rest, (count - i) * sizeof(float));
}

void layer_norm(const float* row, size_t width, const float* gain, const float* bias, float* out) {
  const float mean = sum_along(row, width, [](auto x) { return x; }) / float(width);
  const float squares = sum_along(row, width, [mean](auto x) { return (x - mean) * (x - mean); });
  const float scale = 1 / __builtin_sqrtf(squares / float(width) + kLayerNormEpsilon);
  size_t i = 0;
  for (; i + kLanes <= width; i += kLanes)
    store(out + i,
          (load<Floats>(row + i) - mean) * scale * load<Floats>(gain + i) + load<Floats>(bias + i));
  for (; i < width; ++i) out[i] = (row[i] - mean) * scale * gain[i] + bias[i];
}

void rms_norm(const float* row, size_t width, size_t size, const float* gain, float* out) {
  const float share = 1 / float(size);
  for (size_t i = 0; i < width;) {
    const float squares = sum_along(row + i, size, [](auto x) { return x * x; });
    const float scale = 1 / __builtin_sqrtf(squares * share + kRmsNormEpsilon);
    const size_t end = i + size;
    for (; i + kLanes <= end; i += kLanes)
      store(out + i, load<Floats>(row + i) * scale * load<Floats>(gain + i));
    for (; i < end; ++i) out[i] = row[i] * scale * gain[i];
  }
}

// Whole half turns are taken off in three parts, each product being exact for angles up to 25,000.
// What is left goes through Taylor's series, to within 2e-7.
void sines_and_cosines(float* angles, size_t count) {
  constexpr float kHalfTurn[] = {3.140625f, 9.67502594e-4f, 1.50995799e-7f};
  constexpr float kSine[] = {-1 / 39916800.f, 1 / 362880.f, -1 / 5040.f, 1 / 120.f, -1 / 6.f, 1};
  constexpr float kCosine[] = {
      1 / 479001600.f, -1 / 3628800.f, 1 / 40320.f, -1 / 720.f, 1 / 24.f, -1 / 2.f, 1};
  for (size_t i = 0; i < count; i += kLanes) {
    Floats rest = load<Floats>(angles + i), sine[1], cosine[1];
    const Floats rounded = rest * 0.318309886f + kRounder;
    for (const float part : kHalfTurn) rest -= (rounded - kRounder) * part;
    const Floats squares[] = {rest * rest};
    polynomial(kSine, squares, sine);
    polynomial(kCosine, squares, cosine);
    const Bits sign = Bits(rounded) << 31;
    store(angles + i, Bits(sine[0] * rest) ^ sign);
    store(angles + count + i, Bits(cosine[0]) ^ sign);
  }
}

void rotate_pairs(float* row, size_t width, const float* cosines, const float* sines) {
  size_t i = 0;
  for (; i + kLanes <= width; i += kLanes) {
    const auto x = load<Floats>(row + i);
    store(row + i, x * load<Floats>(cosines + i) + exchanged<1>(x) * load<Floats>(sines + i));
  }
  for (; i < width; i += 2) {
    const float a = row[i], b = row[i + 1];
    row[i] = a * cosines[i] + b * sines[i];
    row[i + 1] = b * cosines[i + 1] + a * sines[i + 1];
  }
}

// With e = exp(-2|g|), 1 + tanh(g) is 2 / (1 + e) for a positive g, and e times that otherwise.
PFNRT_INLINE Floats one_plus_tanh(Floats gate) {
  Floats e[] = {magnitude(gate) * (-2 * kLog2e)};
  exp2(e);
  return (gate > 0 ? splat(2) : 2 * e[0]) / (1 + e[0]);
}

void apply_gates(float* row, size_t width, const float* scales, const float* gates) {
  size_t i = 0;
  for (; i + kLanes <= width; i += kLanes)
    store(row + i, load<Floats>(row + i) * load<Floats>(scales + i) *
                       one_plus_tanh(load<Floats>(gates + i)));
  for (; i < width; ++i) row[i] *= scales[i] * one_plus_tanh(splat(gates[i]))[0];
}

void softmax_tile(float* scores, size_t keys, SoftmaxState& state, float* mixed, size_t size) {
  const size_t padded = round_up(keys, 2 * kLanes);
  for (size_t i = keys; i < padded; ++i) scores[i] = -__builtin_inff();

  Floats even = splat(state.largest), odd = even;
  for (size_t i = 0; i < padded; i += 2 * kLanes) {
    even = larger(even, load<Floats>(scores + i));
    odd = larger(odd, load<Floats>(scores + i + kLanes));
  }
  const float largest = largest_of(larger(even, odd));

  Floats total = {};
  map_row(scores, padded, [&](auto& x) {
    for (Floats& vector : x) vector = (vector - largest) * kLog2e;
    exp2(x);
    for (const Floats& vector : x) total += vector;
  });
  if (largest > state.largest && state.total > 0) {
    const float decay = __builtin_expf(larger(state.largest - largest, -60.0f));
    for (size_t i = 0; i < size; ++i) mixed[i] *= decay;
    state.total *= decay;
  }
  state = {largest, state.total + sum_of(total)};
}

}  // namespace
}  // namespace pfnrt::cpu
