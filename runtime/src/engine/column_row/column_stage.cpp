#include "engine/column_row/column_stage.h"

#include <cmath>

namespace pfnrt::column_row {
namespace {

constexpr size_t kSummarisedCells = 2 * kTileTokens;  // at a time; a whole number of panels

struct ColumnMemory {
  cpu::Buffer<float> inputs, tokens, queries, mixed, keys_and_values, summary;
  cpu::Buffer<std::byte> cache;
};
thread_local ColumnMemory column_memory;

}  // namespace

ColumnStage::ColumnStage(const PackedNetwork& weights, ContextShape shape)
    : weights_(weights),
      sizes_(weights.network.sizes),
      shape_(shape),
      cells_(sizes_.cells(shape.inputs - 1)),
      blocks_(sizes_.column_blocks),
      width_(sizes_.cell_width),
      attention_(weights.packing.target, weights.packing.precision,
                 {sizes_.column_heads, width_ / sizes_.column_heads, sizes_.inducing}) {
  const float scale = cpu::kLog2e / std::sqrt(float(width_ / sizes_.column_heads));
  for (size_t block = 0; block < blocks_; ++block) {
    const PackedNetwork::Column& column = weights.column_blocks[block];
    const ConstRows inducing{weights.network.column_blocks[block].inducing, width_};
    float* const queries = inducing_queries_.emplace_back(sizes_.inducing * width_).data();
    column.summarise.query.apply(column.summarise.norm1(inducing, sizes_.inducing), sizes_.inducing,
                                 {queries, width_});
    column.scaling.apply(queries, sizes_.inducing, column.scaling.scales(shape.rows, scale));
  }
}

// One of the values that a cell is made from.
float ColumnStage::input(const float* rows, Tile tile, size_t token, size_t place) const {
  const size_t columns = shape_.inputs - 1, cell = tile.cell(token);
  const size_t column = sizes_.cyclic_groups ? (cell + (size_t(1) << place)) % columns
                                             : cell * sizes_.group_size + place;
  return column < columns ? rows[(tile.range.first + tile.row(token)) * shape_.inputs + column] : 0;
}

void ColumnStage::start(const float* rows, Tile tile, bool has_labels, Rows tokens) const {
  const Rows inputs = rows_in(column_memory.inputs, tile.count, sizes_.group_size);
  for (size_t token = 0; token < tile.count; ++token)
    for (size_t place = 0; place < sizes_.group_size; ++place)
      inputs[token][place] = input(rows, tile, token, place);
  weights_.embed.apply(inputs, tile.count, tokens);
  for (size_t token = 0; has_labels && token < tile.count; ++token) {
    const float label = rows[(tile.range.first + tile.row(token) + 1) * shape_.inputs - 1];
    add_label(weights_.network.cell_label, sizes_.classes > 0, label, tokens[token]);
  }
}

// From all the training rows' tokens in one column, to what its cells attend to.
void ColumnStage::summarise(size_t block, ConstRows tokens, std::byte* cache) const {
  const auto& [first_half, second_half, scaling] = weights_.column_blocks[block];
  const size_t vectors = sizes_.inducing, heads = sizes_.column_heads;
  const Rows pairs =
      rows_in(column_memory.keys_and_values, std::max(kSummarisedCells, vectors), 2 * width_);
  const Rows mixed = rows_in(column_memory.mixed, vectors, width_);
  std::fill_n(mixed.data, vectors * mixed.stride, 0.0f);
  std::vector states(vectors * heads, cpu::NarrowAttention::kNoKeys);
  for (size_t first = 0; first < shape_.rows; first += kSummarisedCells) {
    const size_t count = std::min(kSummarisedCells, shape_.rows - first);
    const cpu::NarrowAttention attention(weights_.packing.target, cpu::Format::float32,
                                         {heads, width_ / heads, count});
    std::byte* const packed = column_memory.cache.reserve(attention.cache_bytes());
    first_half.key_value.apply(first_half.norm1(tokens.from(first), count), count, pairs);
    attention.pack(pairs, packed);
    attention.attend({inducing_queries_[block].data(), width_}, vectors, packed, mixed,
                     states.data());
  }
  const Rows summary = rows_in(column_memory.summary, vectors, width_);
  for (size_t v = 0; v < vectors; ++v)
    std::copy_n(weights_.network.column_blocks[block].inducing + v * width_, width_, summary[v]);
  first_half.finish(mixed, vectors, summary);
  second_half.key_value.apply(second_half.norm1(summary, vectors), vectors, pairs);
  attention_.pack(pairs, cache);
}

void ColumnStage::distribute(size_t block, Tile tile, const std::byte* context, Rows tokens) const {
  const Block& weights = weights_.column_blocks[block].distribute;
  const Rows queries = rows_in(column_memory.queries, tile.count, width_);
  const Rows mixed = rows_in(column_memory.mixed, tile.count, width_);
  weights.query.apply(weights.norm1(tokens, tile.count), tile.count, queries);
  // Each run of tokens of one column and one member has a cache of its own.
  const Range& range = tile.range;
  for (size_t token = 0, run; token < tile.count; token += run) {
    const size_t row = tile.row(token), member = (range.first + row) / range.member_rows;
    const size_t member_end = (member + 1) * range.member_rows - range.first;
    run = std::min(std::min(member_end, range.count) - row, tile.count - token);
    attention_.attend(queries.from(token), run,
                      context + cache_offset(member, tile.cell(token), block), mixed.from(token));
  }
  weights.finish(mixed, tile.count, tokens);
}

void ColumnStage::finish(const float* rows, Tile tile, Rows tokens, Cells out) const {
  if (sizes_.affine) {
    const Rows gains = rows_in(column_memory.queries, tile.count, width_);
    const Rows offsets = rows_in(column_memory.mixed, tile.count, width_);
    weights_.gain.apply(tokens, tile.count, gains);
    weights_.offset.apply(tokens, tile.count, offsets);
    Norm(weights_.network.gain_norm, weights_.packing.target).apply(gains, tile.count, gains);
    Norm(weights_.network.offset_norm, weights_.packing.target).apply(offsets, tile.count, tokens);
    for (size_t token = 0; token < tile.count; ++token) {
      const float value = input(rows, tile, token, 0);
      for (size_t c = 0; c < width_; ++c) tokens[token][c] += value * gains[token][c];
    }
  }
  for (size_t token = 0; token < tile.count; ++token)
    std::copy_n(tokens[token], width_, out.at(tile.row(token), tile.cell(token)));
}

void ColumnStage::encode(const float* rows, size_t member, size_t cell, std::byte* context,
                         const Cells* kept) const {
  const size_t n = shape_.rows;
  cpu::Buffer<float> memory;
  const Rows tokens = rows_in(memory, n, width_);
  const auto in_tiles = [&](const auto& step) {
    for (size_t first = 0; first < n; first += kTileTokens)
      step(Tile{{member * n, n, n}, cell * n + first, std::min(kTileTokens, n - first)},
           tokens.from(first));
  };
  in_tiles([&](Tile tile, Rows part) { start(rows, tile, true, part); });
  for (size_t block = 0; block < blocks_; ++block) {
    summarise(block, tokens, context + cache_offset(member, cell, block));
    if (kept || block + 1 < blocks_)
      in_tiles([&](Tile tile, Rows part) { distribute(block, tile, context, part); });
  }
  if (kept) in_tiles([&](Tile tile, Rows part) { finish(rows, tile, part, *kept); });
}

void ColumnStage::embed(const float* rows, Range range, bool has_labels, const std::byte* context,
                        Cells out, const Workers& workers) const {
  workers.for_ranges(cells_ * range.count, cpu::kRowGrain, kTileTokens,
                     [&](size_t first, size_t count) {
                       const Tile tile{range, first, count};
                       const Rows tokens = rows_in(column_memory.tokens, count, width_);
                       start(rows, tile, has_labels, tokens);
                       for (size_t block = 0; block < blocks_; ++block)
                         distribute(block, tile, context, tokens);
                       finish(rows, tile, tokens, out);
                     });
}

}  // namespace pfnrt::column_row
