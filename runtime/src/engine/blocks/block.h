// The transformer block that every architecture uses, but for its attention, which a stage runs.
#pragma once

#include <optional>
#include <span>

#include "engine/blocks/layers.h"

namespace pfnrt::native {

struct BlockForm {
  size_t width, heads, hidden;
  bool post_norm = false;  // each norm follows a residual addition
  bool rotary = false;     // queries and keys are laid out for Target::rotate_pairs
  bool base_two = false;   // of the softmax, as cpu::NarrowAttention has it
  bool scaled = false;     // see QueryScaling
  bool gated = false;
  NormKind norm = NormKind::layer;  // with RMS norms, each head's queries and keys get one too
  // Test rows read only the first head's keys and values. Training rows read all.
  bool one_test_head = false;
};

// Attention over n training rows scales each query channel by length(log n), and where it has a
// gate, by 1 + tanh(gate(the head's query)). It is small and sensitive, so it stays in float32.
class QueryScaling {
 public:
  QueryScaling(const Weights& block, const BlockForm& form);

  // Of each channel, with the scale of the scores.
  std::vector<float> scales(size_t n) const;
  // queries: count × width, with no padding.
  void apply(float* queries, size_t count, std::span<const float> scales) const;

 private:
  const cpu::Target* target_;
  BlockForm form_;
  FeedForward length_;
  std::optional<FeedForward> gate_;
};

struct Block {
  Block(const Weights& block, const BlockForm& block_form);

  // What queries, keys and values are made from: the tokens, or their norm in this thread's memory.
  ConstRows attention_inputs(ConstRows tokens, size_t count) const {
    return form.post_norm ? tokens : norm1(tokens, count);
  }
  // Not for a rotary block, whose heads' norms follow the rotation.
  void queries(ConstRows tokens, size_t count, Rows out,
               const Workers& workers = Workers::serial()) const {
    query.apply(attention_inputs(tokens, count), count, out, Finish::store, workers);
    query_norm.apply(out, count, out);
  }
  // Likewise. pairs: count × 2 widths, each token's key and then its value.
  void keys_and_values(ConstRows tokens, size_t count, Rows pairs,
                       const Linear* packed_key_value = nullptr) const {
    (packed_key_value ? *packed_key_value : key_value)
        .apply(attention_inputs(tokens, count), count, pairs);
    key_norm.apply(pairs, count, pairs);
  }
  // Adds the attention's result to the tokens, and then the feed-forward's.
  void finish(ConstRows mixed, size_t count, Rows tokens,
              const Workers& workers = Workers::serial()) const;

  BlockForm form;
  Norm norm1, norm2;
  // The scale of the scores is in `scaling`, or else in `query_norm`, or else in `query`. With
  // `one_test_head`, `key_value` is not packed: an encoding packs its own, and then frees it.
  Linear query, key_value, output;
  Norm query_norm, key_norm;  // of each head
  FeedForward feed_forward;
  std::optional<QueryScaling> scaling;
};

Linear key_value_map(const Weights& block, const BlockForm& form);

// Those named 0, 1, ...
std::vector<Block> read_blocks(const Weights& stage, size_t count, const BlockForm& form);

}  // namespace pfnrt::native
