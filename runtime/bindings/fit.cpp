#include "fit/fit.h"

#include <pybind11/functional.h>
#include <pybind11/stl/filesystem.h>

#include "bindings.h"
#include "size_limits.h"

namespace pfnrt::python {
namespace {

template <class T>
using Optional = std::optional<Vector<T>>;

// A pointer that may be null is an optional, so that the stub says so.
template <class T>
using Nullable = std::optional<std::shared_ptr<T>>;

template <class T>
Nullable<T> nullable(const std::shared_ptr<const T>& pointer) {
  return pointer ? Nullable<T>(std::const_pointer_cast<T>(pointer)) : std::nullopt;
}

// None when no feature varies. It takes `labels` and `classes`, or `targets`.
Nullable<Context> fit_context(std::shared_ptr<Model> model, const Schema& schema, Doubles features,
                              const Options& options, size_t threads,
                              const Optional<uint32_t>& labels, size_t classes,
                              const Optional<double>& targets, const Optional<double>& hints,
                              const Optional<double>& weights, const Optional<uint32_t>& groups,
                              const Optional<uint32_t>& slots,
                              const std::optional<Amounts>& amounts) {
  const TrainingData data{
      schema,         as_table(features), as_span(labels), classes,        as_span(targets),
      as_span(hints), as_span(weights),   as_span(groups), as_span(slots), amounts};
  const py::gil_scoped_release released;
  return nullable<Context>(Context::fit(model, data, options, interruptible_workers(threads)));
}

Fit make_fit(const Schema& schema, const Task& task, Nullable<Context> context, Nullable<Part> part,
             const Mix& mix, const Vector<double>& background, std::string notes,
             const std::optional<Decision>& decision, const Optional<double>& weights,
             const Optional<float>& training_notes) {
  Fit fit{schema,
          task,
          context.value_or(nullptr),
          part.value_or(nullptr),
          mix,
          copied(background),
          std::move(notes)};
  fit.decision = decision.value_or(Decision::plain(task.classes.size()));
  std::ranges::copy(as_span(weights), std::back_inserter(fit.background_weights));
  std::ranges::copy(as_span(training_notes), std::back_inserter(fit.training_notes));
  fit.settle();
  return fit;
}

Fit replaced(Fit fit, const std::optional<Decision>& decision, std::optional<std::string> notes) {
  if (decision) fit.decision = *decision;
  if (notes) fit.notes = std::move(*notes);
  fit.settle();
  return fit;
}

py::array_t<double> background_of(const Fit& fit) {
  const size_t width = fit.schema.width();
  return py::array_t<double>({fit.background.size() / width, width}, fit.background.data());
}

std::optional<py::array_t<double>> weights_of(const Fit& fit) {
  const std::vector<double>& weights = fit.background_weights;
  if (weights.empty()) return {};
  return py::array_t<double>(py::ssize_t(weights.size()), weights.data());
}

Fit open_bytes(std::string content) {
  const py::gil_scoped_release released;
  return Fit::deserialise(Bytes(content), interruptible_workers(0));
}

}  // namespace

void bind_fit(py::module_& module) {
  py::class_<Options>(module, "Options")
      .def(py::init<size_t, uint64_t, bool, bool, bool, Arrays>(), "members"_a = 0, "seed"_a = 0,
           "class_shifts"_a = true, "feature_shifts"_a = true, "alternates"_a = true,
           "settings"_a = py::dict())
      .def("with_rows",
           [](Options options, size_t rows) {
             options.rows = rows;
             return options;
           })
      .def("with_draws",
           [](Options options, std::vector<Arrays> draws) {
             options.draws = std::move(draws);
             return options;
           })
      .def("with_fitted_gates",
           [](Options options) {
             options.fits_gates = true;
             return options;
           })
      .def_readonly("members", &Options::members)
      .def_readonly("seed", &Options::seed);
  py::class_<Amounts>(module, "Amounts")
      .def(py::init<double, double, double>(), "variance_power"_a, "mean_unit"_a,
           "quantile_unit"_a);
  py::class_<Context, std::shared_ptr<Context>>(module, "Context")
      .def_static("fit", fit_context, "model"_a, "schema"_a, "features"_a, "options"_a, "threads"_a,
                  py::kw_only(), "labels"_a = py::none(), "classes"_a = 0, "targets"_a = py::none(),
                  "hints"_a = py::none(), "weights"_a = py::none(), "groups"_a = py::none(),
                  "slots"_a = py::none(), "amounts"_a = py::none())
      .def_property_readonly(
          "model", [](const Context& self) { return std::const_pointer_cast<Model>(self.model()); })
      .def_property_readonly("features", &Context::slots)
      .def_property_readonly("tree_weight", &Context::tree_weight)
      .def_property_readonly("products", &Context::products)
      .def_property_readonly("members", &Context::members);
  py::class_<Part, std::shared_ptr<Part>>(module, "Part")
      .def_property_readonly("name", &Part::name);
  using Floats = std::vector<float>;
  py::class_<Mix>(module, "Mix")
      .def(py::init<float, float, Floats, Floats, Floats, float, float>(), "network_share"_a,
           "part_share"_a, "offsets"_a, "reliance"_a = Floats(), "prior"_a = Floats(),
           "large_shift"_a = 0, "large_score"_a = 0)
      .def_readonly("network_share", &Mix::network_share)
      .def_readonly("part_share", &Mix::part_share);
  py::class_<Fit, std::shared_ptr<Fit>>(module, "Fit")
      .def(py::init(&make_fit), "schema"_a, "task"_a, "context"_a, "part"_a, "mix"_a,
           "background"_a, "notes"_a, py::kw_only(), "decision"_a = py::none(),
           "background_weights"_a = py::none(), "training_notes"_a = py::none())
      .def_static(
          "load",
          [](const std::filesystem::path& path, size_t threads, const Folders& folders) {
            return Fit::load(path, interruptible_workers(threads), folders);
          },
          "path"_a, "threads"_a = 0, "folders"_a = py::none(), WithoutGil())
      .def(py::pickle([](const Fit& fit) { return py::bytes(fit.serialise()); },
                      [](const py::bytes& state) { return open_bytes(state); }))
      .def("replace", replaced, py::kw_only(), "decision"_a = py::none(), "notes"_a = py::none())
      .def_readonly("decision", &Fit::decision)
      .def_property_readonly("summary", [](const Fit& fit) { return nullable(fit.summary); })
      .def_readonly("schema", &Fit::schema)
      .def_readonly("task", &Fit::task)
      .def_property_readonly("context", [](const Fit& fit) { return nullable(fit.context); })
      .def_property_readonly("part", [](const Fit& fit) { return nullable(fit.part); })
      .def_property_readonly("encoded_precision",
                             [](const Fit& fit) { return fit.encoding.precision; })
      .def_readonly("mix", &Fit::mix)
      .def_property_readonly("background", background_of)
      .def_property_readonly("background_weights", weights_of)
      .def_property_readonly("training_notes",
                             [](const Fit& fit) {
                               return py::array_t<float>(py::ssize_t(fit.training_notes.size()),
                                                         fit.training_notes.data());
                             })
      .def_readonly("notes", &Fit::notes);
  module.def("background_rows", background_rows, "rows"_a, "width"_a);
  module.def("weighted_rows", [](const Vector<double>& weights, size_t count) {
    if (weights.size() == 0) fail("There are no rows to draw from");
    return weighted_rows(as_span(weights), count);
  });
  module.def("check_limits", check_limits, "rows"_a, "columns"_a, "classes"_a);
}

}  // namespace pfnrt::python
