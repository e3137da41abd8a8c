// Across each row: its summary tokens and its cells attend to each other, with rotary positions,
// and the summaries become the row's vector. It has no context.
#pragma once

#include "cpu/narrow_attention.h"
#include "engine/column_row/network.h"

namespace pfnrt::native::column_row {

class RowStage {
 public:
  RowStage(const Layers& layers, size_t cells);

  size_t tokens() const { return tokens_; }  // of a row: its summaries, and then its cells

  // Overwrites `tokens`, in which the cells are given. The workers share the rows.
  void summarise(Rows tokens, size_t rows, Rows vectors, const Workers& workers) const;

 private:
  // The first `asking` tokens of each row attend to all of its `tokens`, and are changed. They lie
  // side by side in `askers`, which is `tokens` if all ask.
  void run_block(const Block& block, ConstRows tokens, size_t rows, Rows askers,
                 size_t asking) const;

  const Layers& layers_;
  const size_t width_, summaries_, tokens_;
  const cpu::NarrowAttention attention_;
  std::vector<float> cosines_, sines_;  // tokens × width
};

}  // namespace pfnrt::native::column_row
