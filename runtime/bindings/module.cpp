// pfnrt._runtime. It is private: python/pfnrt/_runtime.pyi lists it.
#include <pybind11/stl.h>
#include <pybind11/stl/filesystem.h>

#include <chrono>

#include "cpu/dispatch.h"
#include "native/native_engine.h"
#include "predictor.h"
#include "python_engine.h"

namespace py = pybind11;
using namespace py::literals;
using namespace pfnrt;

namespace {

using Doubles = py::array_t<double, py::array::forcecast>;
using Labels = py::array_t<uint32_t, py::array::c_style | py::array::forcecast>;
using WithoutGil = py::call_guard<py::gil_scoped_release>;

// Ctrl-C. Taking the GIL can mean a wait, so this looks only after 100 ms of unbroken work.
thread_local std::chrono::steady_clock::time_point next_signal_check;

void defer_signal_check() {
  next_signal_check = std::chrono::steady_clock::now() + std::chrono::milliseconds(100);
}

void check_signals() {
  if (std::chrono::steady_clock::now() < next_signal_check) return;
  const py::gil_scoped_acquire gil;
  if (PyErr_CheckSignals() != 0) throw py::error_already_set();
  defer_signal_check();
}

// Strided arrays are read in place. Only one that is not aligned, such as a field of a packed
// record array, is copied.
Table as_table(Doubles& array) {
  if (array.ndim() != 2) fail("Expected a table of rows and columns");
  if (!(array.flags() & py::detail::npy_api::NPY_ARRAY_ALIGNED_)) array = array.attr("copy")();
  constexpr auto kSize = ptrdiff_t(sizeof(double));
  return {array.data(), size_t(array.shape(0)), size_t(array.shape(1)), array.strides(0) / kSize,
          array.strides(1) / kSize};
}

py::memoryview view_of(const Bytes& bytes) { return py::memoryview::from_memory(bytes.view()); }

void bind_model(py::module_& module) {
  py::class_<Model, std::shared_ptr<Model>>(module, "Model")
      .def(py::init(&Model::load), "folder"_a, WithoutGil())
      .def_property_readonly("sizes",
                             [](const Model& model) {
                               const Sizes& s = model.sizes;
                               return py::dict("inputs"_a = s.inputs, "width"_a = s.width,
                                               "layers"_a = s.layers, "heads"_a = s.heads,
                                               "hidden"_a = s.hidden, "outputs"_a = s.outputs);
                             })
      .def("section", [](const Model& model,
                         const std::string& name) { return view_of(model.sections.at(name)); })
      .def("weights_file", [](const Model& model) { return view_of(model.sections.file()); })
      .def("context_graph", [](const Model& model) { return view_of(model.context_graph); })
      .def("query_graph", [](const Model& model) { return view_of(model.query_graph); });

  module.def("write_weights", [](const std::filesystem::path& path, const NamedContent& sections) {
    const Sections written(kWeightsFile, Bytes(write_sections(kWeightsFile, sections)));
    replace_file(path, written.file().view());
    std::map<std::string, size_t> offsets;
    for (const auto& [name, content] : sections)
      offsets[name] = written.at(name).view().data() - written.file().view().data();
    return offsets;
  });
}

void bind_fit(py::module_& module) {
  using ColumnFields = std::tuple<std::string, uint32_t, std::vector<std::string>>;
  const auto plan = [](std::shared_ptr<Model> model, Doubles table, const Labels& labels,
                       const std::vector<ColumnFields>& columns, std::vector<std::string> classes,
                       std::string notes, size_t threads, size_t members, uint64_t seed,
                       bool class_shifts, bool feature_shifts, bool alternates) {
    Schema schema{{}, std::move(classes)};
    for (const auto& [name, kind, categories] : columns)
      schema.columns.push_back({name, ColumnKind(kind), categories});
    const TrainingData data{schema, as_table(table), {labels.data(), size_t(labels.size())}};
    const py::gil_scoped_release released;
    Fit fit = Fit::plan(model, data, {members, seed, class_shifts, feature_shifts, alternates},
                        Workers(threads, check_signals));
    fit.notes = std::move(notes);
    return fit;
  };
  py::class_<Fit, std::shared_ptr<Fit>>(module, "Fit")
      .def(py::init(plan), "model"_a, "table"_a, "labels"_a, "columns"_a, "classes"_a, "notes"_a,
           "threads"_a, "members"_a, "seed"_a, "class_shifts"_a = true, "feature_shifts"_a = true,
           "alternates"_a = true)
      .def_static(
          "load",
          [](const std::filesystem::path& path) { return Fit::deserialise(read_file(path)); },
          WithoutGil())
      .def(
          "save",
          [](const Fit& fit, const std::filesystem::path& path) {
            replace_file(path, fit.serialise());
          },
          WithoutGil())
      .def(py::pickle([](const Fit& fit) { return py::bytes(fit.serialise()); },
                      [](const py::bytes& state) { return Fit::deserialise(Bytes(state)); }))
      .def_property_readonly(
          "model", [](const Fit& fit) { return std::const_pointer_cast<Model>(fit.model); })
      .def_property_readonly("classes", [](const Fit& fit) { return fit.schema.classes; })
      .def_property_readonly("columns",
                             [](const Fit& fit) {
                               std::vector<ColumnFields> fields;
                               for (const auto& [name, kind, categories] : fit.schema.columns)
                                 fields.emplace_back(name, uint32_t(kind), categories);
                               return fields;
                             })
      .def_readonly("used_columns", &Fit::columns)
      .def_property_readonly("cells",
                             [](const Fit& fit) {
                               return py::array_t<double>({fit.columns.size(), fit.labels.size()},
                                                          fit.cells.data());
                             })
      .def_readonly("notes", &Fit::notes);
  module.def("check_limits", check_limits, "rows"_a, "columns"_a, "classes"_a);
}

py::array_t<float> predict(const Predictor& predictor, Doubles array, Scale scale) {
  const Table table = as_table(array);
  py::array_t<float> result({table.rows, predictor.fit().class_counts.size()});
  float* const out = result.mutable_data();
  {
    const py::gil_scoped_release released;
    defer_signal_check();
    predictor.predict(table, out, scale);
  }
  return result;
}

void bind_predictor(py::module_& module) {
  // `engine` is a Python engine, or the precision of the native one.
  const auto start = [](std::shared_ptr<Fit> fit, const py::object& engine, size_t threads) {
    const bool native = py::isinstance<py::str>(engine);
    const std::string precision = native ? engine.cast<std::string>() : "";
    std::shared_ptr<Engine> runner;
    if (!native) runner = std::make_shared<PythonEngine>(engine, fit->model->sizes);
    const py::gil_scoped_release released;
    if (native) runner = std::make_shared<NativeEngine>(fit->model, precision);
    return std::make_unique<Predictor>(fit, runner, Workers(threads, check_signals));
  };
  py::class_<Predictor>(module, "Predictor")
      .def(py::init(start), "fit"_a, "engine"_a, "threads"_a)
      .def("probabilities",
           [](const Predictor& self, Doubles table) {
             return predict(self, std::move(table), Scale::probabilities);
           })
      .def("logits", [](const Predictor& self, Doubles table) {
        return predict(self, std::move(table), Scale::logits);
      });
}

}  // namespace

PYBIND11_MODULE(_runtime, module) {
  py::register_local_exception_translator([](std::exception_ptr thrown) {
    try {
      std::rethrow_exception(thrown);
    } catch (const std::filesystem::filesystem_error& error) {
      errno = error.code().value();
      PyErr_SetFromErrnoWithFilename(PyExc_OSError, error.path1().c_str());
    }
  });
  bind_model(module);
  bind_fit(module);
  bind_predictor(module);
  module.attr("version") = PFNRT_VERSION;
  module.def("usable_threads", [](size_t wanted) { return Workers(wanted).threads(); });
  module.def("instruction_set", [] { return cpu::select_target().name; });
  module.def("instruction_sets", [] {
    std::vector<std::string> names;
    for (const cpu::Target* target : cpu::runnable_targets()) names.push_back(target->name);
    return names;
  });
}
