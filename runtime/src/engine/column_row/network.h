// TabICL's network, in three stages of pre-norm blocks: down each column, across each row's cells,
// and over the rows of the table. A row's inputs are its columns' values, and then its label.
#pragma once

#include "engine/architecture.h"
#include "engine/layers.h"

namespace pfnrt::column_row {

constexpr std::string_view kName = "column_row";

// docs/formats.md says what each is.
struct Sizes {
  size_t cell_width, column_blocks, column_heads, inducing;
  size_t row_blocks, row_heads, summaries;
  size_t table_blocks, table_heads;
  size_t hidden_factor, classes, outputs;
  size_t group_size, cyclic_groups, affine, column_gate, table_gate;

  size_t width() const { return cell_width * summaries; }
  size_t cells(size_t columns) const {
    return cyclic_groups ? columns : cpu::divide_up(columns, group_size);
  }
};

struct BlockWeights {
  Layer norm1, query, key, value, output, norm2, expand, contract;
};

// Attention over the n training rows scales each query channel by length(log n), and where it has a
// gate, by 1 + tanh(gate(the head's query)). Each is two maps with a GELU between them.
struct ScalingWeights {
  Layer length_in, length_out, gate_in = {}, gate_out = {};
};

struct ColumnWeights {
  const float* inducing;  // inducing × cell_width
  BlockWeights summarise;
  ScalingWeights scaling;
  BlockWeights distribute;
};

struct TableWeights {
  BlockWeights block;
  ScalingWeights scaling;
};

struct Network : Architecture {
  explicit Network(const Sections& weights);

  std::string_view name() const override { return kName; }
  std::map<std::string, size_t> named_sizes() const override;
  size_t inputs(size_t columns) const override { return columns + 1; }
  size_t outputs() const override { return sizes.outputs; }
  size_t width() const override { return sizes.width(); }
  double context_values(ContextShape shape) const override;
  double products(ContextShape shape) const override;
  std::unique_ptr<Engine> native_engine(std::shared_ptr<const Model> model,
                                        cpu::Format precision) const override;

  Sizes sizes;

  Layer embed, cell_label;
  std::vector<ColumnWeights> column_blocks;
  Layer gain, gain_norm, offset, offset_norm;  // if affine

  const float* summaries;    // summaries × cell_width
  const float* frequencies;  // one for each pair of a head's channels
  std::vector<BlockWeights> row_blocks;
  Layer row_norm;

  Layer row_label;
  std::vector<TableWeights> table_blocks;
  Layer table_norm, head, readout;
};

}  // namespace pfnrt::column_row
