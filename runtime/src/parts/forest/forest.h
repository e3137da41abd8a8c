// Boosted trees, as a part of a fit. pfnrt.fitting.trees grows them.
#pragma once

#include "cpu/dispatch.h"
#include "fit/part.h"
#include "parts/forest/inputs.h"

namespace pfnrt {

// The trees as they are stored. Nodes and leaves follow one another, tree by tree.
struct ForestFields {
  std::vector<float> base;                         // the outputs before any tree
  std::vector<uint32_t> tree_sizes, tree_outputs;  // a tree adds to one output
  // A row whose byte is above a node's cut goes to the node after `left`. A leaf's `left` is 0.
  std::vector<uint16_t> node_inputs, node_lefts;
  std::vector<uint8_t> node_cuts;
  std::vector<float> leaves;

  void fields(auto& record) {
    record(base, tree_sizes, tree_outputs, node_inputs, node_lefts, node_cuts, leaves);
  }
};

// A few rows walk down the trees, and many go to the SIMD kernel. Both add the same leaves in the
// same order, so a row's result does not depend on its batch.
class Forest : public Part {
 public:
  static constexpr std::string_view kName = "forest", kNameWithPairs = "forest-with-pairs";

  // Throws DamagedFile unless every walk ends in a leaf.
  Forest(std::vector<ForestInput> inputs, ForestFields fields);
  static std::shared_ptr<const Part> read(RecordReader& reader, bool with_pairs);

  std::string_view name() const override { return has_pairs_ ? kNameWithPairs : kName; }
  size_t outputs() const override { return fields_.base.size(); }
  std::vector<uint32_t> slots() const override { return slots_; }
  void write(RecordWriter& writer) const override;
  void score(const Table& features, float* scores, const Workers& workers) const override;

 private:
  // A leaf leads to itself, so that trees of any depth can be walked in step, without a branch.
  struct Node {
    uint16_t input;
    int16_t cut;
    uint16_t left, leaf;
  };
  struct Tree {
    size_t first_node, first_leaf;
    uint32_t output, depth;
  };

  void add_tree(size_t size, uint32_t output, size_t& leaves);
  bool add_to_kernel(const Tree& tree);
  void score_by_kernel(const Table& features, float* scores) const;
  void score_by_walking(const Table& features, float* scores) const;
  template <size_t kTrees>
  void walk(const Tree* trees, const int8_t* bytes, float* scores) const;

  std::vector<ForestInput> inputs_;
  ForestFields fields_;
  std::vector<uint32_t> slots_;
  bool has_pairs_ = false;
  std::vector<Node> nodes_;
  std::vector<Tree> trees_;

  // The trees again, as cpu::Trees.
  const cpu::Target& target_ = cpu::select_target();
  bool suits_kernel_ = true;
  std::vector<cpu::TreeShape> shapes_;
  std::vector<cpu::Split> splits_;
  std::vector<float> ordered_leaves_;
};

}  // namespace pfnrt
