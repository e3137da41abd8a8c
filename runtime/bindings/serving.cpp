// A fit's decision, its summary, and the drift from that.
#include "bindings.h"
#include "drift/monitor.h"
#include "fit/decision.h"

namespace pfnrt::python {
namespace {

py::array_t<int64_t> choose(const Decision& decision, const Vector<float>& probabilities) {
  if (probabilities.ndim() != 2) fail("Expected a row of probabilities for each label");
  const auto rows = size_t(probabilities.shape(0)), classes = size_t(probabilities.shape(1));
  if (classes < 2 || decision.positive >= classes) fail("Expected a probability for each class");
  py::array_t<int64_t> codes(probabilities.shape(0));
  int64_t* const out = codes.mutable_data();
  for (size_t i = 0; i < rows; ++i)
    out[i] = decision.choose({probabilities.data() + i * classes, classes});
  return codes;
}

}  // namespace

void bind_serving(py::module_& module) {
  py::class_<Decision>(module, "Decision")
      .def(py::init<uint32_t, bool, std::optional<double>>(), "positive"_a = 0,
           "is_named"_a = false, "threshold"_a = py::none())
      .def_readonly("positive", &Decision::positive)
      .def_readonly("is_named", &Decision::is_named)
      .def_readonly("threshold", &Decision::threshold)
      .def("choose", choose);
  module.def("rarest_class",
             [](const Vector<double>& totals) { return rarest_class(as_span(totals)); });
  py::class_<ColumnSummary>(module, "ColumnSummary")
      .def_readonly("column", &ColumnSummary::column)
      .def_readonly("cuts", &ColumnSummary::cuts)
      .def_readonly("level_bins", &ColumnSummary::level_bins)
      .def_readonly("counts", &ColumnSummary::counts);
  py::class_<Summary, std::shared_ptr<Summary>>(module, "Summary")
      .def_readonly("rows", &Summary::rows)
      .def_readonly("independent_rows", &Summary::independent_rows)
      .def_readonly("columns", &Summary::columns);
  py::class_<Drift>(module, "Drift")
      .def_readonly("column", &Drift::column)
      .def_readonly("rows", &Drift::rows)
      .def_readonly("distance", &Drift::distance)
      .def_readonly("recent_distance", &Drift::recent_distance)
      .def_readonly("moved", &Drift::moved)
      .def_readonly("counts", &Drift::counts)
      .def_readonly("gaps", &Drift::gaps)
      .def_readonly("training_gaps", &Drift::training_gaps)
      .def_readonly("out_of_range", &Drift::out_of_range)
      .def_readonly("unseen", &Drift::unseen)
      .def_readonly("output", &Drift::output)
      .def_readonly("mean", &Drift::mean)
      .def_readonly("training_mean", &Drift::training_mean);
}

}  // namespace pfnrt::python
