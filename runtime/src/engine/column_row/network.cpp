#include "engine/column_row/network.h"

namespace pfnrt::column_row {
namespace {

constexpr size_t kScalingWidth = 64;
constexpr size_t kLargestSize = 1 << 14;  // so that no product of sizes overflows
constexpr size_t kLargestGroup = 32;      // a cyclic group's last column is 2^(size - 1) away

// In their stored order.
constexpr std::pair<const char*, size_t Sizes::*> kStoredSizes[] = {
    {"cell_width", &Sizes::cell_width},
    {"column_blocks", &Sizes::column_blocks},
    {"column_heads", &Sizes::column_heads},
    {"inducing", &Sizes::inducing},
    {"row_blocks", &Sizes::row_blocks},
    {"row_heads", &Sizes::row_heads},
    {"summaries", &Sizes::summaries},
    {"table_blocks", &Sizes::table_blocks},
    {"table_heads", &Sizes::table_heads},
    {"hidden_factor", &Sizes::hidden_factor},
    {"classes", &Sizes::classes},
    {"outputs", &Sizes::outputs},
    {"group_size", &Sizes::group_size},
    {"cyclic_groups", &Sizes::cyclic_groups},
    {"affine", &Sizes::affine},
    {"column_gate", &Sizes::column_gate},
    {"table_gate", &Sizes::table_gate}};

Sizes read_sizes(RecordReader record) {
  Sizes s;
  for (const auto& [name, size] : kStoredSizes) {
    s.*size = record.value<uint32_t>();
    require(s.*size <= kLargestSize, "its sizes make no network");
  }
  const size_t smallest = std::min({s.cell_width, s.column_blocks, s.column_heads, s.inducing,
                                    s.row_blocks, s.row_heads, s.summaries, s.table_blocks,
                                    s.table_heads, s.hidden_factor, s.outputs, s.group_size});
  require(smallest > 0 && s.cell_width % s.column_heads == 0 &&
              s.cell_width % (2 * s.row_heads) == 0 && s.width() % s.table_heads == 0 &&
              s.width() <= kLargestSize && s.group_size <= (s.affine ? 1 : kLargestGroup),
          "its sizes make no network");
  return s;
}

}  // namespace

Network::Network(const Sections& weights)
    : sizes(read_sizes(RecordReader(weights.at("sizes").view()))) {
  const auto layer = [&](const std::string& name, size_t from, size_t to) {
    return Layer::find(weights, name, from, to);
  };
  const auto block = [&](const std::string& name, size_t w) -> BlockWeights {
    const size_t hidden = sizes.hidden_factor * w;
    return {layer(name + "norm1", 1, w),       layer(name + "query", w, w),
            layer(name + "key", w, w),         layer(name + "value", w, w),
            layer(name + "output", w, w),      layer(name + "norm2", 1, w),
            layer(name + "expand", w, hidden), layer(name + "contract", hidden, w)};
  };
  const auto scaling = [&](const std::string& name, size_t w, size_t heads, bool has_gate) {
    ScalingWeights found{layer(name + "length_in", 1, kScalingWidth),
                         layer(name + "length_out", kScalingWidth, w)};
    if (has_gate) {
      found.gate_in = layer(name + "gate_in", w / heads, kScalingWidth);
      found.gate_out = layer(name + "gate_out", kScalingWidth, w / heads);
    }
    return found;
  };
  const size_t cell = sizes.cell_width, row = sizes.width();
  const size_t labels = std::max<size_t>(sizes.classes, 1);

  embed = layer("cells.embed", sizes.group_size, cell);
  cell_label = layer("cells.label", labels, cell);
  for (size_t i = 0; i < sizes.column_blocks; ++i) {
    const std::string name = "columns." + std::to_string(i) + ".";
    column_blocks.push_back(
        {find_tensor(weights, name + "inducing", sizes.inducing * cell),
         block(name + "summarise.", cell),
         scaling(name + "summarise.", cell, sizes.column_heads, sizes.column_gate),
         block(name + "distribute.", cell)});
  }
  if (sizes.affine) {
    gain = layer("cells.gain", cell, cell);
    gain_norm = layer("cells.gain_norm", 1, cell);
    offset = layer("cells.offset", cell, cell);
    offset_norm = layer("cells.offset_norm", 1, cell);
  }

  summaries = find_tensor(weights, "rows.summaries", row);
  frequencies = find_tensor(weights, "rows.frequencies", cell / sizes.row_heads / 2);
  for (size_t i = 0; i < sizes.row_blocks; ++i)
    row_blocks.push_back(block("rows." + std::to_string(i) + ".", cell));
  row_norm = layer("rows.norm", 1, cell);

  row_label = layer("table.label", labels, row);
  for (size_t i = 0; i < sizes.table_blocks; ++i) {
    const std::string name = "table." + std::to_string(i) + ".";
    table_blocks.push_back(
        {block(name, row), scaling(name, row, sizes.table_heads, sizes.table_gate)});
  }
  table_norm = layer("table.norm", 1, row);
  head = layer("head", row, 2 * row);
  readout = layer("readout", 2 * row, sizes.outputs);
}

std::map<std::string, size_t> Network::named_sizes() const {
  std::map<std::string, size_t> named = {{"width", sizes.width()}, {"layers", sizes.table_blocks}};
  for (const auto& [name, size] : kStoredSizes) named[name] = sizes.*size;
  return named;
}

double Network::context_values(ContextShape shape) const {
  const double of_a_column = double(sizes.column_blocks * sizes.inducing * sizes.cell_width);
  const double of_a_row = double(sizes.table_blocks * sizes.width());
  return 2 * double(shape.members) *
         (double(sizes.cells(shape.inputs - 1)) * of_a_column + double(shape.rows) * of_a_row);
}

double Network::products(ContextShape shape) const {
  const auto block = [&](size_t width, size_t keys) {
    return 2 * double(width) * double((1 + sizes.hidden_factor) * width + keys);
  };
  const size_t cells = sizes.cells(shape.inputs - 1), cell = sizes.cell_width;
  const double of_a_cell = double(sizes.column_blocks) * block(cell, sizes.inducing) +
                           double(sizes.row_blocks) * block(cell, cell + cells);
  const double of_the_row = double(sizes.table_blocks) * block(sizes.width(), shape.rows);
  return double(shape.members) * (double(cells) * of_a_cell + of_the_row);
}

}  // namespace pfnrt::column_row
