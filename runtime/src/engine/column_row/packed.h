// The network's weights, packed for one instruction set and precision, and the steps that its three
// stages share.
#pragma once

#include <span>

#include "engine/attention.h"
#include "engine/column_row/network.h"

namespace pfnrt::column_row {

using cpu::ConstRows;
using cpu::Finish;
using cpu::Rows;

// Tokens go through a block this many at a time, which keeps them in the second-level cache.
constexpr size_t kTileTokens = 8 * cpu::kRowGrain;

struct Packing {
  const cpu::Target& target;
  cpu::Format precision;
};

class Norm {
 public:
  Norm() = default;
  Norm(const Layer& layer, const cpu::Target& target) : layer_(layer), target_(&target) {}

  // `out` may be `tokens`.
  void apply(ConstRows tokens, size_t count, Rows out) const;
  // The result lies in this thread's memory, until its next call of any norm.
  Rows operator()(ConstRows tokens, size_t count) const;

 private:
  Layer layer_;
  const cpu::Target* target_ = nullptr;
};

struct Block {
  // The query's map is multiplied by `query_scale`. With `rotary_heads`, the channels c and
  // c + size / 2 of each head of queries and keys become neighbours, for Target::rotate_pairs.
  Block(const BlockWeights& weights, Packing packing, float query_scale, size_t rotary_heads = 0);

  // Adds the attention's result to the tokens, and then the feed-forward's.
  void finish(ConstRows mixed, size_t count, Rows tokens,
              const Workers& workers = Workers::serial()) const;

  size_t hidden;
  Norm norm1, norm2;
  Linear query, key_value, output, expand, contract;
};

// See ScalingWeights. It is small and sensitive, so it stays in float32.
class Scaling {
 public:
  Scaling(const ScalingWeights& weights, const cpu::Target& target);

  // For n training rows: each channel's scale, times `factor`.
  std::vector<float> scales(size_t n, float factor) const;
  // queries: count × scales.size(), with no padding.
  void apply(float* queries, size_t count, std::span<const float> scales) const;

 private:
  const cpu::Target& target_;
  size_t width_, hidden_, head_size_;  // the last is 0 without a gate
  Linear length_in_, length_out_, gate_in_, gate_out_;
};

// `label` is a class's code, or in a regression a number.
// It runs for each cell, so it stays out of packed.cpp, which is built for size.
inline void add_label(const Layer& map, bool is_class, float label, float* token) {
  const bool is_code = is_class && label >= 0 && label < float(map.inputs);
  const float* const weight = map.weight + (is_code ? size_t(label) : 0) * map.outputs;
  const float amount = is_class ? 1 : label;
  for (size_t c = 0; c < map.outputs; ++c) token[c] += amount * weight[c] + map.bias[c];
}

struct PackedNetwork {
  struct Column {
    Block summarise, distribute;
    Scaling scaling;
  };
  struct Table {
    Block block;
    Scaling scaling;
  };

  PackedNetwork(const Network& source, Packing form);

  const Network& network;
  const Packing packing;
  Linear embed, gain, offset, head, readout;
  std::vector<Column> column_blocks;
  std::vector<Block> row_blocks;
  std::vector<Table> table_blocks;
};

}  // namespace pfnrt::column_row
