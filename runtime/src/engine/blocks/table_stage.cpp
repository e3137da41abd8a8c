#include "engine/blocks/table_stage.h"

namespace pfnrt::native {

TableStage::TableStage(std::span<const Block> blocks, const cpu::Target& target,
                       cpu::Format precision, ContextShape shape)
    : blocks_(blocks),
      shape_(shape),
      width_(blocks[0].form.width),
      heads_(blocks[0].form.heads),
      test_heads_(blocks[0].form.one_test_head ? 1 : heads_),
      attention_(target, precision, shape.rows, width_ / heads_) {
  for (const Block& block : blocks)
    if (block.scaling) scales_.push_back(block.scaling->scales(shape.rows));
}

// The workers share the members' key heads. The query heads that share one are so many more rows,
// which read it once.
void TableStage::attend(Range range, const std::byte* caches, size_t key_heads, ConstRows queries,
                        Rows mixed, const Workers& workers) const {
  const size_t end = range.first + range.count, first_member = range.first / range.member_rows;
  const size_t tasks = (cpu::divide_up(end, range.member_rows) - first_member) * key_heads;
  const size_t sharing = heads_ / key_heads;
  const bool shared = tasks * attention_.cache_bytes() >= kSharedBytes;
  (shared ? workers : Workers::serial()).for_each(tasks, [&](size_t task) {
    const size_t member = first_member + task / key_heads, head = task % key_heads;
    const size_t from = std::max(range.first, member * range.member_rows);
    const size_t to = std::min(end, (member + 1) * range.member_rows);
    const size_t row = from - range.first, channel = head * attention_.head_size();
    attention_.attend({queries[row] + channel, queries.stride / sharing}, (to - from) * sharing,
                      caches + cache_offset(member, 0) + head * attention_.cache_bytes(),
                      {mixed[row] + channel, mixed.stride / sharing});
  });
}

void TableStage::run_block(size_t block, Range range, const std::byte* caches, size_t key_heads,
                           Rows vectors, const Workers& workers) const {
  thread_local cpu::Buffer<float> query_memory, mixed_memory;
  const Block& weights = blocks_[block];
  Rows mixed = rows_in(mixed_memory, range.count, width_);
  Rows queries = rows_in(query_memory, range.count, width_);
  if (weights.scaling) queries.stride = width_;  // it takes no padding
  if (key_heads < heads_) mixed.stride = queries.stride = width_;
  weights.queries(vectors, range.count, queries, workers);
  if (weights.scaling) weights.scaling->apply(queries.data, range.count, scales_[block]);
  attend(range, caches, key_heads, queries, mixed, workers);
  weights.finish(mixed, range.count, vectors, workers);
}

}  // namespace pfnrt::native
