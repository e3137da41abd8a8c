#include "parts/forest/forest.h"

#include "bindings.h"

namespace pfnrt::python {
namespace {

using InputFields = std::tuple<uint32_t, Vector<double>, Vector<uint8_t>, uint8_t>;

template <class T>
std::vector<T> copied(const Vector<T>& array) {
  return {array.data(), array.data() + array.size()};
}

std::shared_ptr<Part> make_forest(const std::vector<InputFields>& input_fields,
                                  const Vector<float>& base, const Vector<uint32_t>& tree_sizes,
                                  const Vector<uint32_t>& tree_outputs,
                                  const Vector<uint16_t>& node_inputs,
                                  const Vector<uint16_t>& node_lefts,
                                  const Vector<uint8_t>& node_cuts, const Vector<float>& leaves) {
  std::vector<ForestInput> inputs;
  for (const auto& [slot, cuts, bins, gap] : input_fields)
    inputs.push_back({slot, copied(cuts), copied(bins), gap});
  return std::make_shared<Forest>(
      ForestFields{std::move(inputs), copied(base), copied(tree_sizes), copied(tree_outputs),
                   copied(node_inputs), copied(node_lefts), copied(node_cuts), copied(leaves)});
}

}  // namespace

void bind_forest(py::module_& module) {
  module.def("make_forest", make_forest, "inputs"_a, "base"_a, "tree_sizes"_a, "tree_outputs"_a,
             "node_inputs"_a, "node_lefts"_a, "node_cuts"_a, "leaves"_a);
}

}  // namespace pfnrt::python
