#include "engine/blocks/table_stage.h"

namespace pfnrt::native {

TableStage::TableStage(std::span<const Block> blocks, const cpu::Target& target,
                       cpu::Format precision, ContextShape shape)
    : blocks_(blocks),
      shape_(shape),
      width_(blocks[0].form.width),
      heads_(blocks[0].form.heads),
      attention_(target, precision, shape.rows, width_ / heads_) {
  for (const Block& block : blocks)
    if (block.scaling) scales_.push_back(block.scaling->scales(shape.rows));
}

// The workers share the members' heads.
void TableStage::attend(size_t block, Range range, const std::byte* context, ConstRows queries,
                        Rows mixed, const Workers& workers) const {
  const size_t end = range.first + range.count, first_member = range.first / range.member_rows;
  const size_t tasks = (cpu::divide_up(end, range.member_rows) - first_member) * heads_;
  const bool shared = tasks * attention_.cache_bytes() >= kSharedBytes;
  (shared ? workers : Workers::serial()).for_each(tasks, [&](size_t task) {
    const size_t member = first_member + task / heads_, head = task % heads_;
    const size_t from = std::max(range.first, member * range.member_rows);
    const size_t to = std::min(end, (member + 1) * range.member_rows);
    const size_t row = from - range.first, channel = head * attention_.head_size();
    attention_.attend(queries.from(row, channel), to - from,
                      context + cache_offset(member, block, head), mixed.from(row, channel));
  });
}

void TableStage::run_block(size_t block, Range range, const std::byte* context, Rows vectors,
                           const Workers& workers) const {
  thread_local cpu::Buffer<float> query_memory, mixed_memory;
  const Block& weights = blocks_[block];
  const Rows mixed = rows_in(mixed_memory, range.count, width_);
  Rows queries = rows_in(query_memory, range.count, width_);
  if (weights.scaling) queries.stride = width_;  // it takes no padding
  weights.query.apply(weights.attention_inputs(vectors, range.count), range.count, queries,
                      Finish::store, workers);
  if (weights.scaling) weights.scaling->apply(queries.data, range.count, scales_[block]);
  attend(block, range, context, queries, mixed, workers);
  weights.finish(mixed, range.count, vectors, workers);
}

}  // namespace pfnrt::native
