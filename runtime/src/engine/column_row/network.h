// The network of TabICL and of TabPFN-3.5, in three stages of pre-norm blocks: down each column,
// across each row's cells, and over the rows of the table. A row's inputs are its columns' values,
// for TabPFN-3.5 also their flags and their ranks, and then its label.
#pragma once

#include "engine/architecture.h"
#include "engine/blocks/block.h"
#include "engine/encoders/cell_encoder.h"
#include "engine/encoders/label_encoder.h"
#include "engine/heads/label_attention.h"

namespace pfnrt::native::column_row {

constexpr std::string_view kName = "column_row";

// docs/maintainers/formats.md says what each is.
struct Sizes {
  size_t cell_width, column_blocks, column_heads, inducing;
  size_t row_blocks, row_heads, summaries;
  size_t table_blocks, table_heads;
  size_t hidden_factor, classes, outputs;
  size_t group_size, cyclic_groups, affine, column_gate, table_gate;
  // TabICL's files end before these.
  size_t rms_norms = 0, label_norms = 0, waves = 0, rank_edges = 0, one_test_head = 0;
  size_t residual_head = 0, decoder_heads = 0, decoder_head_size = 0;

  size_t width() const { return cell_width * summaries; }
  NormKind norm() const { return rms_norms ? NormKind::rms : NormKind::layer; }
  size_t planes() const { return waves ? 3 : 1; }  // a column's value, flag and rank
  size_t columns(size_t inputs) const { return (inputs - 1) / planes(); }
  size_t cells(size_t inputs) const {
    return cpu::divide_up(columns(inputs), cyclic_groups ? 1 : group_size);
  }
};

struct ColumnBlock {
  const float* inducing;  // inducing × cell_width
  Block summarise, distribute;
};

struct Layers {
  Layers(const Weights& weights, const Sizes& s);

  Sizes sizes;
  const cpu::Target* target;
  cpu::Format precision;

  std::unique_ptr<CellEncoder> cell_encoder;
  LabelEncoder cell_label;
  std::vector<ColumnBlock> column_blocks;

  const float* summaries;    // summaries × cell_width
  const float* frequencies;  // one for each pair of a head's channels
  std::vector<Block> row_blocks;
  Norm row_norm;

  LabelEncoder row_label;
  std::vector<Block> table_blocks;
  Norm table_norm;

  // The head gives the outputs. A residual one has a norm, and one of the other two follows it.
  FeedForward head;
  std::optional<Norm> head_norm;
  std::optional<Linear> readout;
  std::optional<LabelAttention> decoder;
};

struct Network : Architecture {
  explicit Network(const Sections& weights);

  std::string_view name() const override { return kName; }
  HeadKind head() const override {
    if (sizes.classes) return HeadKind::class_logits;
    return sizes.residual_head ? HeadKind::bucket_logits : HeadKind::even_quantiles;
  }
  size_t inputs(size_t columns) const override { return columns * sizes.planes() + 1; }
  double context_values(ContextShape shape) const override;
  double products(ContextShape shape) const override;
  std::unique_ptr<Engine> native_engine(std::shared_ptr<const Model> model,
                                        cpu::Format precision) const override;

  Sizes sizes;
};

}  // namespace pfnrt::native::column_row
