#include "engine/column_row/network.h"

#include "size_limits.h"

namespace pfnrt::native::column_row {
namespace {

constexpr size_t kLargestGroup = 32;  // a cyclic group's last column is 2^(size - 1) away

BlockForm cell_form(const Sizes& s, size_t heads) {
  return {.width = s.cell_width,
          .heads = heads,
          .hidden = s.hidden_factor * s.cell_width,
          .base_two = true,
          .norm = s.norm()};
}

std::unique_ptr<CellEncoder> read_cell_encoder(const Weights& cells, const Sizes& s) {
  const Grouping grouping{s.group_size, s.cyclic_groups != 0, s.planes()};
  if (s.waves) return fourier_cell_encoder(cells, grouping, s.cell_width, s.waves);
  return linear_cell_encoder(cells, grouping, s.cell_width, s.affine);
}

FeedForward read_head(const Weights& weights, const Sizes& s) {
  if (!s.residual_head) return feed_forward_head(weights, s.width(), 2 * s.width(), s.outputs);
  const size_t hidden = s.hidden_factor * s.width();
  return {Linear(weights / "head.expand", s.width(), hidden),
          Linear(weights / "head.contract", hidden, s.width())};
}

}  // namespace

Layers::Layers(const Weights& weights, const Sizes& s)
    : sizes(s),
      target(weights.target),
      precision(weights.precision),
      cell_encoder(read_cell_encoder(weights / "cells", s)),
      cell_label(weights / "cells", s.classes, s.cell_width, s.label_norms),
      summaries(weights.tensor("rows.summaries", s.width())),
      frequencies(weights.tensor("rows.frequencies", s.cell_width / s.row_heads / 2)),
      row_norm(weights / "rows.norm", s.cell_width, s.norm()),
      row_label(weights / "table", s.classes, s.width(), s.label_norms),
      table_norm(weights / "table.norm", s.width(), s.norm()),
      head(read_head(weights, s)) {
  BlockForm summarise = cell_form(s, s.column_heads), across = cell_form(s, s.row_heads);
  summarise.scaled = true;
  summarise.gated = s.column_gate;
  across.rotary = true;
  for (size_t i = 0; i < s.column_blocks; ++i) {
    const Weights block = weights / "columns" / i;
    column_blocks.push_back({block.tensor("inducing", s.inducing * s.cell_width),
                             Block(block / "summarise", summarise),
                             Block(block / "distribute", cell_form(s, s.column_heads))});
  }
  row_blocks = read_blocks(weights / "rows", s.row_blocks, across);
  const BlockForm over_rows{.width = s.width(),
                            .heads = s.table_heads,
                            .hidden = s.hidden_factor * s.width(),
                            .scaled = true,
                            .gated = s.table_gate != 0,
                            .norm = s.norm(),
                            .one_test_head = s.one_test_head != 0};
  table_blocks = read_blocks(weights / "table", s.table_blocks, over_rows);
  if (!s.residual_head) return;
  head_norm.emplace(weights / "head.norm", s.width(), s.norm());
  if (s.classes) {
    const size_t width = s.decoder_heads * s.decoder_head_size;
    const BlockForm form{.width = width, .heads = s.decoder_heads, .hidden = 0, .gated = true};
    decoder.emplace(weights / "decoder", s.width(), form, s.outputs);
  } else {
    readout.emplace(weights.in_float32() / "readout", s.width(), s.outputs);
  }
}

Network::Network(const Sections& weights) {
  std::string stored(weights.at("sizes").view());
  stored.resize(sizeof(Sizes) / sizeof(size_t) * sizeof(uint32_t));  // later sizes default to 0
  RecordReader record(stored);
  const auto next = [&](const char* size_name) { return read_size(record, size_name); };
  const auto or_zero = [&](const char* size_name) { return read_size(record, size_name, 0); };
  sizes = {next("cell_width"),          next("column_blocks"),
           next("column_heads"),        next("inducing"),
           next("row_blocks"),          next("row_heads"),
           next("summaries"),           next("table_blocks"),
           next("table_heads"),         next("hidden_factor"),
           or_zero("classes"),          next("outputs"),
           next("group_size"),          or_zero("cyclic_groups"),
           or_zero("affine"),           or_zero("column_gate"),
           or_zero("table_gate"),       or_zero("rms_norms"),
           or_zero("label_norms"),      or_zero("waves"),
           or_zero("rank_edges"),       or_zero("one_test_head"),
           or_zero("residual_head"),    or_zero("decoder_heads"),
           or_zero("decoder_head_size")};
  const Sizes& s = sizes;
  require(s.cell_width % s.column_heads == 0 && s.cell_width % (2 * s.row_heads) == 0 &&
              s.width() % s.table_heads == 0 && s.width() <= kNetworkSizeLimit &&
              s.group_size <= (s.affine ? 1 : kLargestGroup) && s.waves % cpu::kWaveGrain == 0 &&
              (s.decoder_heads * s.decoder_head_size > 0) == (s.residual_head && s.classes),
          "its sizes make no network");
  named_sizes_.insert({{"width", s.width()}, {"layers", s.table_blocks}});
  const Layers checked(Weights{weights}, sizes);
}

double Network::context_values(ContextShape shape) const {
  const double of_a_column = double(sizes.column_blocks * sizes.inducing * sizes.cell_width);
  const size_t kept = sizes.width() / (sizes.one_test_head ? sizes.table_heads : 1);
  const double of_a_row =
      double(sizes.table_blocks * kept + sizes.decoder_heads * sizes.decoder_head_size / 2);
  return 2 * double(shape.members) *
         (double(sizes.cells(shape.inputs)) * of_a_column + double(shape.rows) * of_a_row);
}

double Network::products(ContextShape shape) const {
  const auto block = [&](size_t width, size_t keys) {
    return 2 * double(width) * double((1 + sizes.hidden_factor) * width + keys);
  };
  const size_t cells = sizes.cells(shape.inputs), cell = sizes.cell_width;
  const double of_a_cell = double(sizes.column_blocks) * block(cell, sizes.inducing) +
                           double(sizes.row_blocks) * block(cell, cell + cells);
  const double of_the_row = double(sizes.table_blocks) * block(sizes.width(), shape.rows);
  return double(shape.members) * (double(cells) * of_a_cell + of_the_row);
}

}  // namespace pfnrt::native::column_row
