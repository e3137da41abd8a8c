// What each instruction set's build of simd/target.cpp provides.
//
// Those builds include this header, so it defines no functions: the linker could otherwise keep an
// AVX-512 copy of one for callers on every CPU.
#pragma once

#include <cstddef>

namespace pfnrt::cpu {

using std::size_t;

// How a packed matrix is stored and combined with a row. The distances replace the product a·w
// with (a - w)² or |a - w|, which gives kernel ridge the same tiling as the network.
enum class Format { float32, float16, bfloat16, int8, squared_distance, absolute_distance };
constexpr size_t kFormats = 6;

// What happens to a result after the bias.
enum class Finish { store, accumulate, gelu, exp_of_negative };

// Every target's panel width divides this, so a packed matrix can be cut at its multiples.
constexpr size_t kColumnGrain = 32;
// Every target's tile height divides this.
constexpr size_t kRowGrain = 12;

// Element (k, column) lies at data[k * depth_stride + column * column_stride].
struct Source {
  const float* data;
  size_t depth, columns;
  size_t depth_stride, column_stride;
};

// out (count × columns) = finish(rows (count × depth) · packed (depth × columns) + bias)
struct Product {
  const float* rows;
  size_t row_stride, count;
  const std::byte* packed;
  size_t depth, columns;
  const float* bias;  // or null
  Finish finish;
  float* out;
  size_t out_stride;
};

struct MatrixKernels {
  size_t (*packed_bytes)(size_t depth, size_t columns);
  size_t (*scratch_bytes)(size_t count, size_t depth);
  void (*pack)(const Source& source, std::byte* packed);
  void (*multiply)(const Product& product, std::byte* scratch);
};

// One row's progress through the tiles of an online softmax.
struct SoftmaxState {
  float largest, total;
};

// A point between two neighbouring rows of a table: (1 - next) · row + next · the row after it.
struct Blend {
  unsigned row;
  float next;
};

struct Target {
  const char* name;
  MatrixKernels formats[kFormats];
  float (*dot)(const float* a, const float* b, size_t size);  // a multiple of kColumnGrain
  void (*layer_norm)(float* row, size_t width, const float* gain, const float* bias);
  // Turns one tile of scores into weights, and rescales what earlier tiles added to `mixed`.
  // `scores` must have room up to the next multiple of kColumnGrain.
  void (*softmax_tile)(float* scores, size_t keys, SoftmaxState& state, float* mixed, size_t size);
  // out = max(0, bias + the sum of `count` blends). `width` is a multiple of kColumnGrain.
  void (*blend_rows)(const float* table, size_t width, const Blend* blends, size_t count,
                     const float* bias, float* out);
  // The gradient of a blend: adds each of `count` rows to the two table rows that its blend names.
  void (*spread_rows)(const float* rows, size_t width, const Blend* blends, size_t count,
                      float* table);
};

}  // namespace pfnrt::cpu
