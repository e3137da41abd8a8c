#include "task/task.h"

#include "bindings.h"

namespace pfnrt::python {
namespace {

Task make_regression(double centre, double scale, double lowest, double highest, bool quantiles,
                     uint32_t even_quantiles, double mean_unit, double quantile_unit,
                     std::vector<float> borders) {
  return {Task::Kind::regression, {},        centre,        scale, lowest, highest, quantiles,
          even_quantiles,         mean_unit, quantile_unit, {},    {},     borders};
}

Task with_exposure(Task task, double usual, double power, double dispersion,
                   double variance_power) {
  task.exposure = {usual, power, dispersion, variance_power};
  return task;
}

Task with_random_walk(Task task, std::optional<RandomWalk> walk) {
  task.random_walk = walk;
  return task;
}

// From one row's scores.
std::vector<double> quantiles_of(const Task& task, const Vector<float>& scores,
                                 const std::vector<double>& levels) {
  if (size_t(scores.size()) != task.width()) fail("Expected ", task.width(), " scores");
  std::vector<double> quantiles(levels.size());
  task.quantiles(scores.data(), levels, quantiles.data());
  return quantiles;
}

// `rates` has a mean and the quantiles at `levels` for each row.
py::array_t<double> for_exposures(const Task& task, const Vector<double>& rates,
                                  const Vector<double>& exposures,
                                  const std::vector<double>& levels) {
  if (rates.ndim() != 2 || size_t(rates.shape(1)) != 1 + levels.size())
    fail("Expected a mean and the quantiles for each row");
  if (exposures.size() != rates.shape(0))
    fail("X has ", rates.shape(0), " rows, but exposure has ", exposures.size());
  py::array_t<double> answers({rates.shape(0), rates.shape(1)}, rates.data());
  task.apply_exposures(as_span(exposures), levels, answers.mutable_data());
  return answers;
}

}  // namespace

void bind_task(py::module_& module) {
  py::class_<RandomWalk>(module, "RandomWalk")
      .def(py::init<uint32_t, double, double, double>(), "slot"_a, "first"_a, "last"_a, "rate"_a)
      .def_readonly("slot", &RandomWalk::slot);
  py::class_<Task>(module, "Task")
      .def_static("classification",
                  [](std::vector<std::string> classes) { return Task{.classes = classes}; })
      .def_static("regression", make_regression, "centre"_a, "scale"_a, "lowest"_a = -INFINITY,
                  "highest"_a = INFINITY, "has_quantiles"_a = true, "even_quantiles"_a = 0,
                  py::kw_only(), "mean_unit"_a = 0, "quantile_unit"_a = 0, "borders"_a = py::list())
      .def("with_exposure", with_exposure)
      .def("with_random_walk", with_random_walk)
      .def("quantiles", quantiles_of)
      .def_readonly("borders", &Task::borders)
      .def_readonly("random_walk", &Task::random_walk)
      .def("means", py::vectorize([](const Task* self, float score) { return self->mean(&score); }))
      .def("for_exposures", for_exposures)
      .def_property_readonly("exposure",
                             [](const Task& self) {
                               const auto [usual, power, dispersion, variance_power] =
                                   self.exposure;
                               return std::tuple(usual, power, dispersion, variance_power);
                             })
      .def_readonly("mean_unit", &Task::mean_unit)
      .def_readonly("quantile_unit", &Task::quantile_unit)
      .def_property_readonly("quantile_levels", &Task::quantile_levels)
      .def_property_readonly("is_regression", &Task::is_regression)
      .def_property_readonly("width", &Task::width)
      .def_readonly("classes", &Task::classes)
      .def_readonly("centre", &Task::centre)
      .def_readonly("scale", &Task::scale)
      .def_readonly("lowest", &Task::lowest)
      .def_readonly("highest", &Task::highest)
      .def_readonly("has_quantiles", &Task::has_quantiles);
  module.attr("quantile_levels") = Task::kLevels;
}

}  // namespace pfnrt::python
