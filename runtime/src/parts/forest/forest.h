// Boosted trees, as a part of a fit. pfnrt.fitting.trees grows them.
#pragma once

#include "fit/part.h"

namespace pfnrt {

// How one slot of a feature row becomes the byte that trees compare. A slot may feed several.
struct ForestInput {
  uint32_t slot;
  std::vector<double> cuts;   // ascending
  std::vector<uint8_t> bins;  // bins[i] is the byte of a value that has i cuts below it
  uint8_t gap;                // the byte of NaN
};

// The trees as they are stored. Nodes and leaves follow one another, tree by tree.
struct ForestFields {
  std::vector<ForestInput> inputs;
  std::vector<float> base;                         // the outputs before any tree
  std::vector<uint32_t> tree_sizes, tree_outputs;  // a tree adds to one output
  // A row whose byte is above a node's cut goes to the node after `left`. A leaf's `left` is 0.
  std::vector<uint16_t> node_inputs, node_lefts;
  std::vector<uint8_t> node_cuts;
  std::vector<float> leaves;
};

class Forest : public Part {
 public:
  // Throws DamagedFile unless every walk ends in a leaf, and every input has its bins.
  explicit Forest(ForestFields fields);
  static std::shared_ptr<const Part> read(RecordReader& reader);

  std::string_view name() const override { return "forest"; }
  size_t outputs() const override { return fields_.base.size(); }
  std::vector<uint32_t> slots() const override;
  void write(RecordWriter& writer) const override;
  void score(const Table& features, float* scores, const Workers& workers) const override;

 private:
  // A leaf leads to itself, so that trees of any depth can be walked in step, without a branch.
  struct Node {
    uint16_t input, cut, left, leaf;
  };
  struct Tree {
    size_t first_node, first_leaf;
    uint32_t output, depth;
  };

  void add_tree(size_t size, uint32_t output, size_t& leaves);
  void score_block(const Table& features, float* scores) const;
  template <size_t kTrees>
  void walk(const Tree* trees, const uint8_t* bytes, size_t rows, float* scores) const;

  ForestFields fields_;
  std::vector<Node> nodes_;
  std::vector<Tree> trees_;
};

}  // namespace pfnrt
