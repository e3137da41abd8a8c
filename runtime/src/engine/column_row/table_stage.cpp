#include "engine/column_row/table_stage.h"

#include <cmath>

namespace pfnrt::column_row {

TableStage::TableStage(const PackedNetwork& weights, ContextShape shape)
    : weights_(weights),
      shape_(shape),
      width_(weights.network.width()),
      heads_(weights.network.sizes.table_heads),
      attention_(weights.packing.target, weights.packing.precision, shape.rows, width_ / heads_) {
  for (const PackedNetwork::Table& block : weights.table_blocks)
    scales_.push_back(block.scaling.scales(shape.rows, 1 / std::sqrt(float(width_ / heads_))));
}

void TableStage::project(size_t block, ConstRows vectors, size_t count, Rows pairs) const {
  const Block& weights = weights_.table_blocks[block].block;
  weights.key_value.apply(weights.norm1(vectors, count), count, pairs);
}

void TableStage::store(size_t block, size_t member, ConstRows pairs, std::byte* context,
                       const Workers& workers) const {
  workers.for_each(heads_, [&](size_t head) {
    const size_t channel = head * (width_ / heads_);
    attention_.pack(pairs.from(0, channel), pairs.from(0, width_ + channel),
                    context + cache_offset(member, block, head));
  });
}

void TableStage::run_block(size_t block, Range range, const std::byte* context, Rows vectors,
                           const Workers& workers) const {
  thread_local cpu::Buffer<float> query_memory, mixed_memory;
  const auto& [weights, scaling] = weights_.table_blocks[block];
  const Rows queries{query_memory.reserve(range.count * width_), width_};
  const Rows mixed = rows_in(mixed_memory, range.count, width_);
  weights.query.apply(weights.norm1(vectors, range.count), range.count, queries, Finish::store,
                      workers);
  scaling.apply(queries.data, range.count, scales_[block]);
  attend_by_member(
      attention_, heads_, range, queries, mixed, workers,
      [&](size_t member, size_t head) { return context + cache_offset(member, block, head); });
  weights.finish(mixed, range.count, vectors, workers);
}

}  // namespace pfnrt::column_row
