#include "parts/forest/forest.h"

#include <algorithm>

#include "cpu/buffer.h"

namespace pfnrt {
namespace {

constexpr size_t kTreesInStep = 8;
constexpr size_t kMostWalkedRows = 8;  // the kernel's smallest step costs as much as these

constexpr uint32_t four_times(uint8_t byte) { return byte * 0x01010101u; }

}  // namespace

Forest::Forest(std::vector<ForestInput> inputs, ForestFields fields)
    : inputs_(std::move(inputs)), fields_(std::move(fields)) {
  for (size_t j = 0; j < inputs_.size(); ++j) {
    auto& [source, bins, gap, partner, repeats_source] = inputs_[j];
    require(bins.size() == source.places() * (partner ? partner->places() : 1),
            "a tree's input has wrong bins");
    repeats_source = j > 0 && source == inputs_[j - 1].source;
    has_pairs_ |= partner.has_value();
    slots_.push_back(source.slot);
    if (partner) slots_.push_back(partner->slot);
  }
  const size_t nodes = fields_.node_lefts.size();
  require(fields_.node_inputs.size() == nodes && fields_.node_cuts.size() == nodes &&
              fields_.tree_outputs.size() == fields_.tree_sizes.size(),
          "the trees' arrays differ in length");
  nodes_.reserve(nodes);
  size_t leaves = 0;
  for (size_t t = 0; t < fields_.tree_sizes.size(); ++t)
    add_tree(fields_.tree_sizes[t], fields_.tree_outputs[t], leaves);
  require(fields_.leaves.size() == leaves, "a tree's leaves have no values");
  for (const Tree& tree : trees_) suits_kernel_ = suits_kernel_ && add_to_kernel(tree);
  ordered_leaves_.resize(ordered_leaves_.size() + cpu::kLeafGrain);
}

void Forest::add_tree(size_t size, uint32_t output, size_t& leaves) {
  Tree tree{nodes_.size(), leaves, output, 0};
  require(size > 0 && size <= UINT16_MAX && size <= fields_.node_lefts.size() - tree.first_node,
          "a tree has a wrong number of nodes");
  require(output < outputs(), "a tree adds to a missing output");
  std::vector<uint32_t> depths(size);
  for (uint16_t n = 0; n < size; ++n) {
    const size_t stored = tree.first_node + n;
    const uint16_t input = fields_.node_inputs[stored], left = fields_.node_lefts[stored];
    require(input < inputs_.size(), "a tree reads a missing input");
    if (left == 0) {
      nodes_.push_back({input, INT8_MAX, n, uint16_t(leaves++ - tree.first_leaf)});
      tree.depth = std::max(tree.depth, depths[n]);
      continue;
    }
    require(left > n && left + 1u < size, "a tree's branch leads nowhere");
    nodes_.push_back({input, signed_byte(fields_.node_cuts[stored]), left, 0});
    for (const size_t child : {left + 0, left + 1})
      depths[child] = std::max(depths[child], depths[n] + 1);
  }
  trees_.push_back(tree);
}

// False for a tree of more leaves than a byte can number.
bool Forest::add_to_kernel(const Tree& tree) {
  const size_t first_split = splits_.size(), first_leaf = ordered_leaves_.size();
  const auto next_leaf = [&] { return four_times(uint8_t(ordered_leaves_.size() - first_leaf)); };
  const auto add = [&](const auto& self, size_t place) -> bool {
    const Node& node = nodes_[tree.first_node + place];
    if (node.left == place) {
      ordered_leaves_.push_back(fields_.leaves[tree.first_leaf + node.leaf]);
      return true;
    }
    const size_t split = splits_.size();
    if (split - first_split == UINT8_MAX) return false;
    splits_.push_back({node.input, four_times(uint8_t(node.cut)), next_leaf(), 0});
    if (!self(self, node.left)) return false;
    splits_[split].to = next_leaf();
    return self(self, node.left + 1u);
  };
  if (!add(add, 0)) return false;
  shapes_.push_back({uint32_t(ordered_leaves_.size() - first_leaf), tree.output});
  return true;
}

void Forest::score_by_kernel(const Table& features, float* scores) const {
  thread_local cpu::Buffer<int8_t> byte_memory;
  thread_local cpu::Buffer<float> sum_memory;
  constexpr size_t kRows = cpu::kTreeRows;
  int8_t* const bytes = byte_memory.reserve(inputs_.size() * kRows);
  if (features.rows < kRows) std::fill_n(bytes, inputs_.size() * kRows, 0);
  float* const sums = sum_memory.reserve(outputs() * kRows);
  bin_inputs(inputs_, features, bytes, kRows);
  for (size_t c = 0; c < outputs(); ++c) std::fill_n(sums + c * kRows, kRows, fields_.base[c]);
  const cpu::Trees trees{shapes_.data(), shapes_.size(), splits_.data(), ordered_leaves_.data()};
  target_.add_trees(trees, bytes, features.rows, sums);
  for (size_t c = 0; c < outputs(); ++c)
    for (size_t i = 0; i < features.rows; ++i) scores[i * outputs() + c] = sums[c * kRows + i];
}

// The walks of several trees are independent, so the CPU overlaps their loads.
template <size_t kTrees>
void Forest::walk(const Tree* trees, const int8_t* bytes, float* scores) const {
  const Node* roots[kTrees];
  uint32_t depth = 0, places[kTrees] = {};
  for (size_t t = 0; t < kTrees; ++t) {
    roots[t] = &nodes_[trees[t].first_node];
    depth = std::max(depth, trees[t].depth);
  }
  for (uint32_t step = 0; step < depth; ++step) {
#pragma GCC unroll 8
    for (size_t t = 0; t < kTrees; ++t) {
      const Node& node = roots[t][places[t]];
      places[t] = node.left + uint32_t(bytes[node.input] > node.cut);
    }
  }
#pragma GCC unroll 8
  for (size_t t = 0; t < kTrees; ++t)
    scores[trees[t].output] += fields_.leaves[trees[t].first_leaf + roots[t][places[t]].leaf];
}

void Forest::score_by_walking(const Table& features, float* scores) const {
  thread_local cpu::Buffer<int8_t> memory;
  int8_t* const bytes = memory.reserve(inputs_.size());
  for (size_t i = 0; i < features.rows; ++i, scores += outputs()) {
    bin_inputs(inputs_, features.slice(i, 1), bytes, 1);
    std::ranges::copy(fields_.base, scores);
    size_t t = 0;
    for (; t + kTreesInStep <= trees_.size(); t += kTreesInStep)
      walk<kTreesInStep>(&trees_[t], bytes, scores);
    for (; t < trees_.size(); ++t) walk<1>(&trees_[t], bytes, scores);
  }
}

void Forest::score(const Table& features, float* scores, const Workers& workers) const {
  workers.for_ranges(features.rows, 64, cpu::kTreeRows, [&](size_t first, size_t count) {
    if (suits_kernel_ && count > kMostWalkedRows) {
      score_by_kernel(features.slice(first, count), scores + first * outputs());
    } else {
      score_by_walking(features.slice(first, count), scores + first * outputs());
    }
  });
}

std::shared_ptr<const Part> Forest::read(RecordReader& reader, bool with_pairs) {
  std::vector<ForestInput> inputs;
  for (auto left = reader.value<uint64_t>(); left > 0; --left) {
    ForestInput& input = inputs.emplace_back();
    reader(input.source, input.bins, input.gap);
    if (with_pairs) reader(input.partner);
  }
  return std::make_shared<Forest>(std::move(inputs), reader.value<ForestFields>());
}

void Forest::write(RecordWriter& writer) const {
  writer.value<uint64_t>(inputs_.size());
  for (const ForestInput& input : inputs_) {
    writer(input.source, input.bins, input.gap);
    if (has_pairs_) writer(input.partner);
  }
  writer(fields_);
}

}  // namespace pfnrt
