// What each instruction set's build of simd/target.cpp provides.
//
// Those builds include this header, so it defines no functions: the linker could otherwise keep an
// AVX-512 copy of one for callers on every CPU.
#pragma once

#include <cstddef>
#include <cstdint>

namespace pfnrt::cpu {

using std::size_t;

// How a packed matrix is stored and combined with a row. The distances replace the product a·w
// with (a - w)² or |a - w|, which gives kernel ridge the same tiling as the network. short_int8 is
// int8 for depths in whole runs, where rows may be rounded more coarsely to gain speed.
enum class Format {
  float32,
  float16,
  bfloat16,
  int8,
  short_int8,
  squared_distance,
  absolute_distance
};
constexpr size_t kFormats = 7, kShortRun = 16;

// What happens to a result after the bias.
enum class Finish { store, accumulate, gelu, exp_of_negative };

// Every target's panel width divides this, so a packed matrix can be cut at its multiples.
constexpr size_t kColumnGrain = 32;
// Every target's tile height divides this.
constexpr size_t kRowGrain = 12;

// Every target's vector divides this.
constexpr size_t kWaveGrain = 16;

constexpr float kLog2e = 1.44269504f;

// sharpened(s) is (s² + this)⁴: nearly s⁸, but clear of slow denormals.
constexpr float kSharpenedFloor = 1e-3f;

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

// The shape of an attention with narrow heads.
struct Heads {
  size_t count, size, keys;
};

// See NarrowAttention::attend.
struct HeadsQuery {
  Heads heads;
  const float* queries;
  size_t query_stride, count;
  const std::byte* packed;
  SoftmaxState* states;  // or null
  float* out;
  size_t out_stride;
};

struct HeadKernels {
  size_t (*packed_bytes)(const Heads& heads);
  void (*pack)(const Heads& heads, const float* keys, const float* values, size_t stride,
               std::byte* packed);
  void (*attend)(const HeadsQuery& query, float* scratch);
};

// A point between two neighbouring rows of a table: (1 - next) · row + next · the row after it.
struct Blend {
  unsigned row;
  float next;
};

constexpr size_t kCountedCuts = 16;

// The most rows that trees take at once. Leaves may be read this far past a tree's last.
constexpr size_t kTreeRows = 192, kLeafGrain = 32;

// Rows at leaf `from` whose input is above the cut move to leaf `to`, the first on the split's
// right. The last three hold one byte four times, since x86 spreads only such a word as it loads
// it.
struct Split {
  uint32_t input, cut, from, to;
};

struct TreeShape {
  uint32_t leaves, output;  // at most 256 leaves, and one split fewer
};

// Tree by tree: each split before those below it, and its left side before its right.
struct Trees {
  const TreeShape* shapes;
  size_t count;
  const Split* splits;
  const float* leaves;
};

// Asks the operating system, on the first call, to let this process use AMX's tiles.
bool may_use_amx();

struct Target {
  const char* name;
  MatrixKernels formats[kFormats];
  HeadKernels heads_float32, heads_float16;
  float (*dot)(const float* a, const float* b, size_t size);  // a multiple of kColumnGrain
  // The sum of weight · (s + detail · sharpened(s)), where s = exp(-distance). `size` is likewise.
  float (*sum_similarities)(const float* distances, const float* weights, size_t size,
                            float detail);
  // 3 · asinh(value / 3), which leaves small values nearly as they are. `out` may be `values`.
  void (*soften)(const float* values, size_t count, float* out);
  // `out` may be `row`.
  void (*layer_norm)(const float* row, size_t width, const float* gain, const float* bias,
                     float* out);
  // Of each run of `size` values, such as a head. `gain` has the row's width.
  void (*rms_norm)(const float* row, size_t width, size_t size, const float* gain, float* out);
  // Replaces `count` angles, a multiple of kWaveGrain, with their sines and then their cosines.
  void (*sines_and_cosines)(float* angles, size_t count);
  // Turns each pair of neighbours (a, b) into (a, b) · cosines + (b, a) · sines. `width` is even.
  void (*rotate_pairs)(float* row, size_t width, const float* cosines, const float* sines);
  // row *= scales · (1 + tanh(gates))
  void (*apply_gates)(float* row, size_t width, const float* scales, const float* gates);
  // Turns one tile of scores into weights, and rescales what earlier tiles added to `mixed`.
  // `scores` must have room up to the next multiple of kColumnGrain.
  void (*softmax_tile)(float* scores, size_t keys, SoftmaxState& state, float* mixed, size_t size);
  // out = max(0, bias + the sum of `count` blends). `width` is a multiple of kColumnGrain.
  void (*blend_rows)(const float* table, size_t width, const Blend* blends, size_t count,
                     const float* bias, float* out);
  // The gradient of a blend: adds each of `count` rows to the two table rows that its blend names.
  void (*spread_rows)(const float* rows, size_t width, const Blend* blends, size_t count,
                      float* table);
  // For each of kCountedCuts cuts, how many of the values are at most that. A NaN never is.
  void (*count_up_to)(const double* values, size_t count, size_t stride, const double* cuts,
                      size_t* totals);
  // Adds each row's leaves to its sums. `bytes` is inputs × kTreeRows, and `sums` outputs ×
  // kTreeRows.
  void (*add_trees)(const Trees& trees, const int8_t* bytes, size_t rows, float* sums);
};

}  // namespace pfnrt::cpu
