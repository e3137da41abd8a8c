#include "fit/reasons.h"

#include "bindings.h"

namespace pfnrt::python {
namespace {

py::array_t<double> explain(const Reasons& self, Doubles array, size_t threads) {
  const Schema& schema = self.fit().schema;
  const Table features = as_table(array);
  if (features.columns != schema.width()) fail("Expected ", schema.width(), " features a row");
  return filled<double>({features.rows, schema.columns().size()}, [&](double* out) {
    self.explain(CodedInput(schema, features), out, interruptible_workers(threads));
  });
}

}  // namespace

void bind_reasons(py::module_& module) {
  py::class_<Reasons>(module, "Reasons")
      .def(py::init<const Fit&>(), py::keep_alive<1, 2>())
      .def_static("can_explain", &Reasons::can_explain)
      .def_property_readonly("base", &Reasons::base)
      .def("explain", explain);
}

}  // namespace pfnrt::python
