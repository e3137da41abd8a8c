#include "engine/column_row/row_stage.h"

#include <cmath>

namespace pfnrt::native::column_row {
namespace {

struct RowMemory {
  cpu::Buffer<float> queries, keys_and_values, mixed, summaries;
  cpu::Buffer<std::byte> cache;
};
thread_local RowMemory row_memory;

}  // namespace

RowStage::RowStage(const Layers& layers, size_t cells)
    : layers_(layers),
      width_(layers.sizes.cell_width),
      summaries_(layers.sizes.summaries),
      tokens_(summaries_ + cells),
      attention_(*layers.target, cpu::Format::float32,
                 {layers.sizes.row_heads, width_ / layers.sizes.row_heads, tokens_}) {
  const size_t head_size = width_ / layers.sizes.row_heads;
  for (size_t position = 0; position < tokens_; ++position) {
    for (size_t c = 0; c < width_; ++c) {
      const float angle = float(position) * layers.frequencies[c % head_size / 2];
      cosines_.push_back(std::cos(angle));
      sines_.push_back(c % 2 ? std::sin(angle) : -std::sin(angle));
    }
  }
}

void RowStage::run_block(const Block& block, ConstRows tokens, size_t rows, Rows askers,
                         size_t asking) const {
  const Rows pairs = rows_in(row_memory.keys_and_values, rows * tokens_, 2 * width_);
  const Rows queries = rows_in(row_memory.queries, rows * asking, width_);
  const Rows mixed = rows_in(row_memory.mixed, rows * asking, width_);
  std::byte* const cache = row_memory.cache.reserve(attention_.cache_bytes());
  Rows normed = block.norm1(tokens, rows * tokens_);
  block.key_value.apply(normed, rows * tokens_, pairs);
  if (asking < tokens_) normed = block.norm1(askers, rows * asking);
  block.query.apply(normed, rows * asking, queries);

  const auto rotate = [&](Rows of_row, size_t count, const Norm& head_norm) {
    for (size_t at = 0; at < count; ++at)
      layers_.target->rotate_pairs(of_row[at], width_, &cosines_[at * width_],
                                   &sines_[at * width_]);
    head_norm.apply(of_row, count, of_row);
  };
  for (size_t row = 0; row < rows; ++row) {
    rotate(pairs.from(row * tokens_), tokens_, block.key_norm);
    rotate(queries.from(row * asking), asking, block.query_norm);
    attention_.pack(pairs.from(row * tokens_), cache);
    attention_.attend(queries.from(row * asking), asking, cache, mixed.from(row * asking));
  }
  block.finish(mixed, rows * asking, askers);
}

void RowStage::summarise(Rows tokens, size_t rows, Rows vectors, const Workers& workers) const {
  workers.for_ranges(
      rows, 1, cpu::divide_up(kTileTokens, tokens_), [&](size_t first, size_t count) {
        const Rows part = tokens.from(first * tokens_);
        const auto summary = [&](size_t i) {
          return part[i / summaries_ * tokens_ + i % summaries_];
        };
        for (size_t i = 0; i < count * summaries_; ++i)
          std::copy_n(layers_.summaries + i % summaries_ * width_, width_, summary(i));
        for (size_t b = 0; b + 1 < layers_.row_blocks.size(); ++b)
          run_block(layers_.row_blocks[b], part, count, part, tokens_);

        // Nothing reads the cells after the last block, so only the summaries go through it.
        const Rows last = rows_in(row_memory.summaries, count * summaries_, width_);
        for (size_t i = 0; i < count * summaries_; ++i) std::copy_n(summary(i), width_, last[i]);
        run_block(layers_.row_blocks.back(), part, count, last, summaries_);
        for (size_t row = 0; row < count; ++row)
          layers_.row_norm.apply(last.from(row * summaries_), summaries_,
                                 {vectors[first + row], width_});
      });
}

}  // namespace pfnrt::native::column_row
