#include "parts/forest/forest.h"

#include <algorithm>

#include "cpu/buffer.h"

namespace pfnrt {
namespace {

// A few trees stay in the first-level cache while a block of rows passes through them.
constexpr size_t kBlockRows = 128, kTreesInStep = 8;

uint8_t byte_of(const ForestInput& input, double value) {
  if (std::isnan(value)) return input.gap;
  size_t below = 0;  // a binary search with no branch for the CPU to mispredict
  for (size_t left = input.bins.size(); left > 1; left -= left / 2)
    below += -size_t(input.cuts[below + left / 2 - 1] < value) & left / 2;
  return input.bins[below];
}

}  // namespace

Forest::Forest(ForestFields fields) : fields_(std::move(fields)) {
  for (const ForestInput& input : fields_.inputs)
    require(input.bins.size() == input.cuts.size() + 1, "a tree's input has wrong bins");
  const size_t nodes = fields_.node_lefts.size();
  require(fields_.node_inputs.size() == nodes && fields_.node_cuts.size() == nodes &&
              fields_.tree_outputs.size() == fields_.tree_sizes.size(),
          "the trees' arrays differ in length");
  nodes_.reserve(nodes);
  size_t leaves = 0;
  for (size_t t = 0; t < fields_.tree_sizes.size(); ++t)
    add_tree(fields_.tree_sizes[t], fields_.tree_outputs[t], leaves);
  require(fields_.leaves.size() == leaves, "a tree's leaves have no values");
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
    require(input < fields_.inputs.size(), "a tree reads a missing input");
    if (left == 0) {
      nodes_.push_back({input, UINT8_MAX, n, uint16_t(leaves++ - tree.first_leaf)});
      tree.depth = std::max(tree.depth, depths[n]);
      continue;
    }
    require(left > n && left + 1u < size, "a tree's branch leads nowhere");
    nodes_.push_back({input, fields_.node_cuts[stored], left, 0});
    for (const size_t child : {left + 0, left + 1})
      depths[child] = std::max(depths[child], depths[n] + 1);
  }
  trees_.push_back(tree);
}

// The walks of several trees are independent, so the CPU overlaps their loads.
template <size_t kTrees>
void Forest::walk(const Tree* trees, const uint8_t* bytes, size_t rows, float* scores) const {
  const size_t inputs = fields_.inputs.size(), stride = outputs();
  const Node* roots[kTrees];
  uint32_t depth = 0;
  for (size_t t = 0; t < kTrees; ++t) {
    roots[t] = &nodes_[trees[t].first_node];
    depth = std::max(depth, trees[t].depth);
  }
  for (size_t i = 0; i < rows; ++i, bytes += inputs, scores += stride) {
    uint32_t places[kTrees] = {};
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
}

void Forest::score_block(const Table& features, float* scores) const {
  thread_local cpu::Buffer<uint8_t> memory;
  const size_t inputs = fields_.inputs.size();
  uint8_t* const bytes = memory.reserve(kBlockRows * inputs);
  for (size_t j = 0; j < inputs; ++j) {
    const ForestInput& input = fields_.inputs[j];
    for (size_t i = 0; i < features.rows; ++i)
      bytes[i * inputs + j] = byte_of(input, features.at(i, input.slot));
  }
  for (size_t i = 0; i < features.rows; ++i)
    std::ranges::copy(fields_.base, scores + i * outputs());
  size_t t = 0;
  for (; t + kTreesInStep <= trees_.size(); t += kTreesInStep)
    walk<kTreesInStep>(&trees_[t], bytes, features.rows, scores);
  for (; t < trees_.size(); ++t) walk<1>(&trees_[t], bytes, features.rows, scores);
}

void Forest::score(const Table& features, float* scores, const Workers& workers) const {
  workers.for_ranges(features.rows, 16, kBlockRows, [&](size_t first, size_t count) {
    score_block(features.slice(first, count), scores + first * outputs());
  });
}

std::vector<uint32_t> Forest::slots() const {
  std::vector<uint32_t> read;
  for (const ForestInput& input : fields_.inputs) read.push_back(input.slot);
  return read;
}

void Forest::write(RecordWriter& writer) const {
  writer.value<uint64_t>(fields_.inputs.size());
  for (const ForestInput& input : fields_.inputs) {
    writer.value(input.slot);
    writer.array(input.cuts);
    writer.array(input.bins);
    writer.value(input.gap);
  }
  writer.array(fields_.base);
  writer.array(fields_.tree_sizes);
  writer.array(fields_.tree_outputs);
  writer.array(fields_.node_inputs);
  writer.array(fields_.node_lefts);
  writer.array(fields_.node_cuts);
  writer.array(fields_.leaves);
}

std::shared_ptr<const Part> Forest::read(RecordReader& reader) {
  ForestFields fields;
  for (auto left = reader.value<uint64_t>(); left > 0; --left)
    fields.inputs.push_back({reader.value<uint32_t>(), reader.array<double>(),
                             reader.array<uint8_t>(), reader.value<uint8_t>()});
  fields.base = reader.array<float>();
  fields.tree_sizes = reader.array<uint32_t>();
  fields.tree_outputs = reader.array<uint32_t>();
  fields.node_inputs = reader.array<uint16_t>();
  fields.node_lefts = reader.array<uint16_t>();
  fields.node_cuts = reader.array<uint8_t>();
  fields.leaves = reader.array<float>();
  return std::make_shared<Forest>(std::move(fields));
}

}  // namespace pfnrt
