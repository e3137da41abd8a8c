#include "engine/column_row/column_stage.h"

namespace pfnrt::native::column_row {
namespace {

constexpr size_t kSummarisedCells = 2 * kTileTokens;  // at a time; a whole number of panels

struct ColumnMemory {
  cpu::Buffer<float> tokens, queries, mixed, keys_and_values, summary;
  cpu::Buffer<std::byte> cache;
};
thread_local ColumnMemory column_memory;

}  // namespace

ColumnStage::ColumnStage(const Layers& layers, ContextShape shape)
    : layers_(layers),
      sizes_(layers.sizes),
      shape_(shape),
      cells_(sizes_.cells(shape.inputs)),
      blocks_(sizes_.column_blocks),
      width_(sizes_.cell_width),
      attention_(*layers.target, layers.precision,
                 {sizes_.column_heads, width_ / sizes_.column_heads, sizes_.inducing}) {
  const size_t count = sizes_.inducing;
  for (const auto& [inducing, block, second_half] : layers.column_blocks) {
    float* const queries = inducing_queries_.emplace_back(count * width_).data();
    block.queries({inducing, width_}, count, {queries, width_});
    block.scaling->apply(queries, count, block.scaling->scales(shape.rows));
  }
}

// The first `tile.count` are set.
std::array<Cell, kTileTokens> ColumnStage::cells_of(const float* rows, Tile tile) const {
  std::array<Cell, kTileTokens> found;
  for (size_t token = 0; token < tile.count; ++token)
    found[token] = {rows + (tile.range.first + tile.row(token)) * shape_.inputs, tile.cell(token)};
  return found;
}

void ColumnStage::start(const float* rows, Tile tile, bool has_labels, Rows tokens) const {
  const auto found = cells_of(rows, tile);
  layers_.cell_encoder->embed({found.data(), tile.count}, sizes_.columns(shape_.inputs), tokens);
  for (size_t token = 0; has_labels && token < tile.count; ++token)
    layers_.cell_label.add(found[token].row[shape_.inputs - 1], tokens[token]);
}

// From all the training rows' tokens in one column, to what its cells attend to.
void ColumnStage::summarise(size_t block, ConstRows tokens, std::byte* cache) const {
  const auto& [inducing, first_half, second_half] = layers_.column_blocks[block];
  const size_t vectors = sizes_.inducing, heads = sizes_.column_heads;
  const Rows pairs =
      rows_in(column_memory.keys_and_values, std::max(kSummarisedCells, vectors), 2 * width_);
  const Rows mixed = rows_in(column_memory.mixed, vectors, width_);
  std::fill_n(mixed.data, vectors * mixed.stride, 0.0f);
  std::vector states(vectors * heads, cpu::NarrowAttention::kNoKeys);
  for (size_t first = 0; first < shape_.rows; first += kSummarisedCells) {
    const size_t count = std::min(kSummarisedCells, shape_.rows - first);
    const cpu::NarrowAttention attention(*layers_.target, cpu::Format::float32,
                                         {heads, width_ / heads, count});
    std::byte* const packed = column_memory.cache.reserve(attention.cache_bytes());
    first_half.keys_and_values(tokens.from(first), count, pairs);
    attention.pack(pairs, packed);
    attention.attend({inducing_queries_[block].data(), width_}, vectors, packed, mixed,
                     states.data());
  }
  const Rows summary = rows_in(column_memory.summary, vectors, width_);
  for (size_t v = 0; v < vectors; ++v) std::copy_n(inducing + v * width_, width_, summary[v]);
  first_half.finish(mixed, vectors, summary);
  second_half.keys_and_values(summary, vectors, pairs);
  attention_.pack(pairs, cache);
}

void ColumnStage::distribute(size_t block, Tile tile, const std::byte* context, Rows tokens) const {
  const Block& weights = layers_.column_blocks[block].distribute;
  const Rows queries = rows_in(column_memory.queries, tile.count, width_);
  const Rows mixed = rows_in(column_memory.mixed, tile.count, width_);
  weights.queries(tokens, tile.count, queries);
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
  layers_.cell_encoder->finish({cells_of(rows, tile).data(), tile.count},
                               sizes_.columns(shape_.inputs), tokens);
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

}  // namespace pfnrt::native::column_row
