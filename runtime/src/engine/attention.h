// Attention of a batch's rows, each over the training rows of its own member.
#pragma once

#include <algorithm>

#include "cpu/attention.h"
#include "engine/layers.h"

namespace pfnrt {

// Rows `first` to `first + count` of a batch in which each member has `member_rows`.
struct Range {
  size_t first, count, member_rows;
};

// `cache_of(member, head)` finds the keys and values. The workers share the members' heads.
void attend_by_member(const cpu::Attention& attention, size_t heads, Range range,
                      cpu::ConstRows queries, cpu::Rows mixed, const Workers& workers,
                      const auto& cache_of) {
  const size_t end = range.first + range.count, first_member = range.first / range.member_rows;
  const size_t tasks = (cpu::divide_up(end, range.member_rows) - first_member) * heads;
  const bool shared = tasks * attention.cache_bytes() >= kSharedBytes;
  (shared ? workers : Workers::serial()).for_each(tasks, [&](size_t task) {
    const size_t member = first_member + task / heads, head = task % heads;
    const size_t from = std::max(range.first, member * range.member_rows);
    const size_t to = std::min(end, (member + 1) * range.member_rows);
    const size_t row = from - range.first, channel = head * attention.head_size();
    attention.attend(queries.from(row, channel), to - from, cache_of(member, head),
                     mixed.from(row, channel));
  });
}

}  // namespace pfnrt
