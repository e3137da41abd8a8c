#include "fit/predictor.h"

#include <pybind11/functional.h>
#include <pybind11/stl/filesystem.h>

#include "python_engine.h"
#include "sources.h"

namespace pfnrt::python {
namespace {

// Dicts, whose keys are the columns' `names`.
class RecordTable : public RawTable {
 public:
  // `check` gets each record that has none of the columns in use, or other keys in place of some.
  RecordTable(const Schema& schema, const py::tuple& names, const py::tuple& records,
              py::handle check)
      : RawTable(records.size()), columns_(schema.columns().size()) {
    if (names.size() != columns_) fail("Expected a name for each column");
    held_.reserve(rows * columns_);
    for (const py::handle record : records) {
      if (!PyDict_Check(record.ptr())) fail("Expected a dict for each record");
      const size_t start = held_.cells.size();
      size_t found = 0;
      for (const uint32_t column : schema.used()) {
        PyObject* const name = PyTuple_GET_ITEM(names.ptr(), column);
        const auto value = py::reinterpret_borrow<py::object>(PyDict_GetItem(record.ptr(), name));
        if (!value) continue;
        held_.cells.resize(start + column);
        held_.append(value, name);
        ++found;
      }
      held_.cells.resize(start + columns_);
      const bool has_others = size_t(PyDict_GET_SIZE(record.ptr())) > found;
      if (found == 0 || (found < schema.used().size() && has_others)) check(record);
    }
  }

  void cells(size_t column, size_t first, size_t count, Cell* out) const override {
    for (size_t i = 0; i < count; ++i) out[i] = held_.cells[(first + i) * columns_ + column];
  }

 private:
  size_t columns_;
  ObjectCells held_;
};

constexpr size_t kFewRows = 8;

bool is_quick(const Predictor& predictor, const Input& input) {
  return !predictor.fit().context && input.rows <= kFewRows;
}

// With no levels, probabilities; otherwise the mean and the quantiles at them.
py::array answer(const Predictor& predictor, const Input& input, const py::object& levels,
                 Rows rows) {
  if (levels.is_none()) {
    const size_t classes = predictor.fit().task.classes.size();
    const auto classify = [&](float* out) { predictor.probabilities(input, out, rows); };
    return filled<float>({input.rows, classes}, classify, is_quick(predictor, input));
  }
  const auto wanted = levels.cast<std::vector<double>>();
  const auto regress = [&](double* out) { predictor.regress(input, wanted, out, rows); };
  return filled<double>({input.rows, 1 + wanted.size()}, regress, is_quick(predictor, input));
}

// None, or a list of the drifts that are new.
py::object alarms_of(const Predictor& predictor) {
  const auto alarms =
      predictor.monitor() ? predictor.monitor()->take_alarms() : std::vector<Drift>();
  return alarms.empty() ? py::none() : py::cast(alarms);
}

py::tuple answer_raw(const Predictor& predictor, const RawTable& table, const py::object& levels,
                     std::span<const Notation> notations = {}) {
  const RawInput input(predictor.fit().schema, table, notations);
  const py::array result = answer(predictor, input, levels, Rows::served);
  return py::make_tuple(result, unseen_of(input), alarms_of(predictor));
}

py::tuple on_records(const Predictor& self, const py::tuple& records, const py::tuple& names,
                     const py::object& check, const py::object& levels) {
  return answer_raw(self, RecordTable(self.fit().schema, names, records, check), levels);
}

py::tuple on_sources(const Predictor& self, const py::list& sources, size_t rows,
                     const py::object& notations, const py::object& levels) {
  const SourceTable table(self.fit().schema, sources, rows);
  return answer_raw(self, table, levels, as_notations(notations));
}

// A matrix of raw numbers: a category is its name, not its code.
py::tuple on_numbers(const Predictor& self, Doubles array, const py::object& levels) {
  const Table table = as_table(array, self.fit().schema.columns().size());
  const auto cell_at = [table](size_t i, size_t j) { return Cell::of_number(table.at(i, j)); };
  return answer_raw(self, CellTable(table.rows, cell_at), levels);
}

py::array on_features(const Predictor& self, Doubles array, const py::object& levels) {
  const Schema& schema = self.fit().schema;
  return answer(self, CodedInput(schema, as_table(array, schema.width())), levels, Rows::probed);
}

// The records' features, and their unseen categories.
py::tuple read_records(const Predictor& self, const py::tuple& records, const py::tuple& names,
                       const py::object& check) {
  const Schema& schema = self.fit().schema;
  const RecordTable table(schema, names, records, check);
  const RawInput input(schema, table);
  const auto read = [&](double* out) { input.read(0, input.rows, out); };
  const py::array features =
      filled<double>({input.rows, schema.width()}, read, input.rows <= kFewRows);
  return py::make_tuple(features, unseen_of(input));
}

// Counts rows towards drift, with what on_features answered for them, and returns the alarms.
py::object count(const Predictor& self, const Vector<double>& features,
                 const Vector<double>& answers) {
  Monitor* const monitor = self.monitor();
  if (!monitor) return py::none();
  const auto rows = size_t(features.shape(0)), stride = size_t(answers.shape(1));
  if (size_t(features.size()) != rows * self.fit().schema.width() ||
      size_t(answers.shape(0)) != rows || stride < self.fit().summary->answers.means.size())
    fail("Expected the features and the answers of the same rows");
  monitor->count(features.data(), rows, answers.data(), stride);
  monitor->end_call();
  return alarms_of(self);
}

py::array_t<float> scores(const Predictor& self, Doubles array) {
  const CodedInput input(self.fit().schema, as_table(array, self.fit().schema.width()));
  const auto score = [&](float* out) { self.scores(input, out); };
  return filled<float>({input.rows, self.fit().task.width()}, score, is_quick(self, input));
}

py::array_t<float> member_scores(const Predictor& self, Doubles array) {
  const Fit& fit = self.fit();
  if (!fit.context) fail("This fit has no network, and so no members");
  const Table features = as_table(array, fit.schema.width());
  return filled<float>({fit.context->members(), features.rows, fit.task.width()}, [&](float* out) {
    fit.context->member_scores(self.engine(), features, out, self.workers());
  });
}

py::array_t<float> embed(const Predictor& self, Doubles array) {
  const Fit& fit = self.fit();
  if (!fit.context)
    fail("This fit has no network, and so no vectors. The model 'compact' always has one");
  const CodedInput input(fit.schema, as_table(array, fit.schema.width()));
  const size_t width = fit.context->model()->architecture->width();
  return filled<float>({input.rows, width}, [&](float* out) { self.embed(input, out); });
}

Predictor summarised(const Predictor& self, Doubles array, std::optional<size_t> groups,
                     const std::optional<Vector<double>>& weights) {
  const Table features = as_table(array, self.fit().schema.width());
  const py::gil_scoped_release released;
  return self.summarised(features, groups, as_span(weights));
}

// `engine` is a Python engine, or the precision of the native one.
std::unique_ptr<Predictor> start(std::shared_ptr<Fit> fit, const py::object& engine, size_t threads,
                                 const Report& report) {
  const bool native = py::isinstance<py::str>(engine);
  const std::string precision = native ? engine.cast<std::string>() : "";
  const auto model = fit->context ? fit->context->model() : nullptr;
  std::shared_ptr<Engine> runner;
  if (model && !native) runner = std::make_shared<PythonEngine>(engine, *model->architecture);
  const py::gil_scoped_release released;
  if (model && native) runner = native_engine(model, precision);
  return std::make_unique<Predictor>(
      fit, runner, interruptible_workers(threads), report ? report : [](double) {});
}

}  // namespace

void bind_predictor(py::module_& module) {
  py::class_<Predictor>(module, "Predictor")
      .def(py::init(&start), "fit"_a, "engine"_a, "threads"_a, "report"_a = py::none())
      .def("save", &Predictor::save, WithoutGil())
      .def("embed", embed)
      .def_property_readonly(
          "fit",
          [](const Predictor& self) { return std::const_pointer_cast<Fit>(self.shared_fit()); })
      .def("with_fit",
           [](const Predictor& self, std::shared_ptr<Fit> fit) { return self.with_fit(fit); })
      .def("summarised", summarised, "features"_a, "groups"_a, "weights"_a = py::none())
      .def("drift", [](const Predictor& self,
                       bool with_recent) { return self.required_monitor().report(with_recent); })
      .def("reset_drift", [](const Predictor& self) { self.required_monitor().reset(); })
      .def("counts", [](const Predictor& self) { return self.required_monitor().counts(); })
      .def("add_counts",
           [](const Predictor& self, const Monitor::Counts& all, const Monitor::Counts& recent) {
             self.required_monitor().add_counts(all, recent);
           })
      .def("count", count)
      .def("read_records", read_records)
      .def("on_records", on_records)
      .def("on_sources", on_sources)
      .def("on_numbers", on_numbers)
      .def("on_features", on_features)
      .def("member_scores", member_scores)
      .def("scores", scores);
}

}  // namespace pfnrt::python
