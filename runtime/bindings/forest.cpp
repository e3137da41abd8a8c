#include "parts/forest/forest.h"

#include "bindings.h"

namespace pfnrt::python {
namespace {

// One slot with its cuts, or a pair; the bins; and the byte of a gap.
using CutFields = std::pair<uint32_t, Vector<double>>;
using InputFields = std::tuple<std::vector<CutFields>, Vector<uint8_t>, uint8_t>;

std::shared_ptr<Part> make_forest(const std::vector<InputFields>& input_fields,
                                  const Vector<float>& base, const Vector<uint32_t>& tree_sizes,
                                  const Vector<uint32_t>& tree_outputs,
                                  const Vector<uint16_t>& node_inputs,
                                  const Vector<uint16_t>& node_lefts,
                                  const Vector<uint8_t>& node_cuts, const Vector<float>& leaves) {
  std::vector<ForestInput> inputs;
  for (const auto& [sources, bins, gap] : input_fields) {
    const auto cut_slot = [](const CutFields& of) { return CutSlot{of.first, copied(of.second)}; };
    inputs.push_back({cut_slot(sources.at(0)), copied(bins), gap});
    if (sources.size() > 1) inputs.back().partner = cut_slot(sources[1]);
  }
  return std::make_shared<Forest>(
      ForestInputs(std::move(inputs)),
      ForestFields{copied(base), copied(tree_sizes), copied(tree_outputs), copied(node_inputs),
                   copied(node_lefts), copied(node_cuts), copied(leaves)});
}

}  // namespace

void bind_forest(py::module_& module) {
  module.def("make_forest", make_forest, "inputs"_a, "base"_a, "tree_sizes"_a, "tree_outputs"_a,
             "node_inputs"_a, "node_lefts"_a, "node_cuts"_a, "leaves"_a);
}

}  // namespace pfnrt::python
