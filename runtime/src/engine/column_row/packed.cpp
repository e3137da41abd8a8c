#include "engine/column_row/packed.h"

#include <cmath>

namespace pfnrt::column_row {
namespace {

// Several maps of the same inputs as one. The outputs of the first may be paired: see Block.
Linear side_by_side(std::initializer_list<Layer> layers, size_t rotary_heads, Packing packing,
                    float scale = 1) {
  const size_t inputs = layers.begin()->inputs, width = layers.begin()->outputs;
  const size_t outputs = layers.size() * width;
  std::vector<float> joined((inputs + 1) * outputs);  // the bias is its last row
  for (size_t row = 0; row <= inputs; ++row) {
    float* to = &joined[row * outputs];
    for (const Layer& layer : layers) {
      const float* const from = row < inputs ? layer.weight + row * width : layer.bias;
      std::copy_n(from, width, to);
      if (rotary_heads && &layer == layers.begin()) {
        const size_t size = width / rotary_heads;
        for (size_t c = 0; c < width; ++c)
          to[c] = from[c / size * size + c % size / 2 + c % 2 * size / 2];
      }
      to += width;
    }
  }
  return {{joined.data(), &joined[inputs * outputs], inputs, outputs},
          packing.target,
          packing.precision,
          scale};
}

}  // namespace

void Norm::apply(ConstRows tokens, size_t count, Rows out) const {
  for (size_t r = 0; r < count; ++r)
    target_->layer_norm(tokens[r], layer_.outputs, layer_.weight, layer_.bias, out[r]);
}

Rows Norm::operator()(ConstRows tokens, size_t count) const {
  thread_local cpu::Buffer<float> memory;
  const Rows out = rows_in(memory, count, layer_.outputs);
  apply(tokens, count, out);
  return out;
}

Block::Block(const BlockWeights& weights, Packing packing, float query_scale, size_t rotary_heads)
    : hidden(weights.expand.outputs),
      norm1(weights.norm1, packing.target),
      norm2(weights.norm2, packing.target),
      query(side_by_side({weights.query}, rotary_heads, packing, query_scale)),
      key_value(side_by_side({weights.key, weights.value}, rotary_heads, packing)),
      output(weights.output, packing.target, packing.precision),
      expand(weights.expand, packing.target, packing.precision),
      contract(weights.contract, packing.target, packing.precision) {}

void Block::finish(ConstRows mixed, size_t count, Rows tokens, const Workers& workers) const {
  thread_local cpu::Buffer<float> memory;
  const Rows expanded = rows_in(memory, count, hidden);
  output.apply(mixed, count, tokens, Finish::accumulate, workers);
  expand.apply(norm2(tokens, count), count, expanded, Finish::gelu, workers);
  contract.apply(expanded, count, tokens, Finish::accumulate, workers);
}

Scaling::Scaling(const ScalingWeights& weights, const cpu::Target& target)
    : target_(target),
      width_(weights.length_out.outputs),
      hidden_(weights.length_in.outputs),
      head_size_(weights.gate_in.inputs),
      length_in_(weights.length_in, target, cpu::Format::float32),
      length_out_(weights.length_out, target, cpu::Format::float32) {
  if (head_size_ == 0) return;
  gate_in_ = {weights.gate_in, target, cpu::Format::float32};
  gate_out_ = {weights.gate_out, target, cpu::Format::float32};
}

std::vector<float> Scaling::scales(size_t n, float factor) const {
  const auto log_rows = float(std::log(double(n)));
  std::vector<float> hidden(hidden_), found(width_);
  length_in_.apply({&log_rows, 1}, 1, {hidden.data(), hidden_}, Finish::gelu);
  length_out_.apply({hidden.data(), hidden_}, 1, {found.data(), width_});
  for (float& scale : found) scale *= factor;
  return found;
}

void Scaling::apply(float* queries, size_t count, std::span<const float> scales) const {
  constexpr size_t kRows = cpu::kRowGrain;  // with 8 heads, 24 KB of hidden values
  thread_local cpu::Buffer<float> hidden_memory, gate_memory;
  float* const gates = gate_memory.reserve(kRows * width_);
  if (head_size_ == 0) std::fill_n(gates, kRows * width_, 0.0f);
  for (size_t first = 0; first < count; first += kRows, queries += kRows * width_) {
    const size_t rows = std::min(kRows, count - first);
    if (head_size_ > 0) {
      const size_t heads = rows * width_ / head_size_;
      const Rows hidden{hidden_memory.reserve(heads * hidden_), hidden_};
      gate_in_.apply({queries, head_size_}, heads, hidden, Finish::gelu);
      gate_out_.apply(hidden, heads, {gates, head_size_});
    }
    for (size_t r = 0; r < rows; ++r)
      target_.apply_gates(queries + r * width_, width_, scales.data(), gates + r * width_);
  }
}

// The first and last maps are small and sensitive, so they stay in float32.
PackedNetwork::PackedNetwork(const Network& source, Packing form)
    : network(source),
      packing(form),
      embed(network.embed, packing.target, cpu::Format::float32),
      head(network.head, packing.target, packing.precision),
      readout(network.readout, packing.target, cpu::Format::float32) {
  const Sizes& sizes = network.sizes;
  const auto narrow_scale = [&](size_t heads) {
    return cpu::kLog2e / std::sqrt(float(sizes.cell_width / heads));
  };
  if (sizes.affine) {
    gain = {network.gain, packing.target, cpu::Format::float32};
    offset = {network.offset, packing.target, cpu::Format::float32};
  }
  for (const ColumnWeights& weights : network.column_blocks)
    column_blocks.push_back({{weights.summarise, packing, 1},
                             {weights.distribute, packing, narrow_scale(sizes.column_heads)},
                             {weights.scaling, packing.target}});
  for (const BlockWeights& weights : network.row_blocks)
    row_blocks.emplace_back(weights, packing, narrow_scale(sizes.row_heads), sizes.row_heads);
  for (const TableWeights& weights : network.table_blocks)
    table_blocks.push_back({{weights.block, packing, 1}, {weights.scaling, packing.target}});
}

}  // namespace pfnrt::column_row
