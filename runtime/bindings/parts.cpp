// The forest, and the student with its trainer and its reasons.
#include "bindings.h"
#include "fit/reasons.h"
#include "parts/forest/forest.h"
#include "parts/student/trainer.h"

namespace pfnrt::python {
namespace {

using student::Lookup;
using student::Trainer;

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
      std::move(inputs),
      ForestFields{copied(base), copied(tree_sizes), copied(tree_outputs), copied(node_inputs),
                   copied(node_lefts), copied(node_cuts), copied(leaves)});
}

py::array_t<float> as_matrix(const std::vector<float>& values, size_t width) {
  return py::array_t<float>({values.size() / width, width}, values.data());
}

// Each matrix with its bias: first the table, and then the layers.
py::list matrices_of(const Student& self) {
  const student::Weights& weights = self.weights();
  py::list matrices;
  const auto add = [&](const std::vector<float>& matrix, const std::vector<float>& bias) {
    matrices.append(
        py::make_tuple(as_matrix(matrix, weights.width()), as_matrix(bias, bias.size())));
  };
  add(weights.table, weights.bias);
  for (const student::Layer& layer : weights.layers) add(layer.weights, layer.bias);
  return matrices;
}

py::array_t<float> student_scores(const Student& self, Doubles array) {
  const Table features = as_table(array);
  if (!all_below(self.slots(), features.columns))
    fail("The student reads more features than these");
  py::array_t<float> result({features.rows, self.outputs()});
  self.score(features, result.mutable_data(), Workers::serial());
  return result;
}

std::unique_ptr<Trainer> start_training(std::vector<Lookup> lookups, Doubles features,
                                        const Vector<float>& targets, bool are_probabilities,
                                        size_t width, size_t hidden_layers, size_t steps,
                                        size_t batch, uint64_t seed, std::vector<float> directions,
                                        std::vector<float> output_signs) {
  const auto loss = are_probabilities ? student::Loss::cross_entropy : student::Loss::huber;
  return std::make_unique<Trainer>(
      std::move(lookups), as_table(features), copied(targets), loss,
      student::Plan{width, hidden_layers, steps, batch, seed, directions, output_signs});
}

void advance_training(Trainer& self, size_t steps, size_t threads) {
  self.advance(steps, interruptible_workers(threads));
}

std::shared_ptr<Student> finish_training(const Trainer& self, const Vector<float>& scales,
                                         const Vector<float>& shifts) {
  return std::make_shared<Student>(self.weights(as_span(scales), as_span(shifts)));
}

py::array_t<double> explain(const Reasons& self, Doubles array, size_t threads) {
  const Schema& schema = self.fit().schema;
  const Table features = as_table(array, schema.width());
  return filled<double>({features.rows, schema.columns().size()}, [&](double* out) {
    self.explain(CodedInput(schema, features), out, interruptible_workers(threads));
  });
}

}  // namespace

void bind_parts(py::module_& module) {
  module.def("make_forest", make_forest, "inputs"_a, "base"_a, "tree_sizes"_a, "tree_outputs"_a,
             "node_inputs"_a, "node_lefts"_a, "node_cuts"_a, "leaves"_a);
  py::class_<Lookup>(module, "Lookup")
      .def(py::init<uint32_t, std::vector<double>, std::vector<uint32_t>>())
      .def_readonly("slot", &Lookup::slot)
      .def_readonly("knots", &Lookup::knots)
      .def_readonly("level_rows", &Lookup::level_rows)
      .def_property_readonly("rows", &Lookup::rows);
  py::class_<Student, Part, std::shared_ptr<Student>>(module, "Student")
      .def("lookups", [](const Student& self) { return self.weights().lookups; })
      .def("scores", student_scores)
      .def("matrices", matrices_of);
  py::class_<Trainer>(module, "StudentTrainer")
      .def(py::init(&start_training))
      .def("advance", advance_training, WithoutGil())
      .def("finish", finish_training);
  py::class_<Reasons>(module, "Reasons")
      .def(py::init<const Fit&>(), py::keep_alive<1, 2>())
      .def_static("can_explain", &Reasons::can_explain)
      .def_property_readonly("base", &Reasons::base)
      .def("explain", explain);
}

}  // namespace pfnrt::python
