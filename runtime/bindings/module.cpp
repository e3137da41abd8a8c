#include <pybind11/stl/filesystem.h>

#include <chrono>
#include <filesystem>

#include "bindings.h"
#include "cpu/dispatch.h"
#include "io/bytes.h"
#include "schema/input.h"

namespace pfnrt::python {
namespace {

thread_local std::chrono::steady_clock::time_point next_signal_check;

void check_signals() {
  if (std::chrono::steady_clock::now() < next_signal_check) return;
  const py::gil_scoped_acquire gil;
  if (PyErr_CheckSignals() != 0) throw py::error_already_set();
  defer_signal_check();
}

}  // namespace

void defer_signal_check() {
  next_signal_check = std::chrono::steady_clock::now() + std::chrono::milliseconds(100);
}

Workers interruptible_workers(size_t threads) { return Workers(threads, check_signals); }

Table as_table(Doubles& array, std::optional<size_t> width) {
  if (array.ndim() != 2) fail("Expected a table of rows and columns");
  if (width && size_t(array.shape(1)) != width)
    fail("The table has ", array.shape(1), " columns, but the fit had ", *width);
  if (!(array.flags() & py::detail::npy_api::NPY_ARRAY_ALIGNED_)) array = array.attr("copy")();
  constexpr auto kSize = ptrdiff_t(sizeof(double));
  return {array.data(), size_t(array.shape(0)), size_t(array.shape(1)), array.strides(0) / kSize,
          array.strides(1) / kSize};
}

}  // namespace pfnrt::python

PYBIND11_MODULE(_runtime, module) {
  using namespace pfnrt;
  using namespace pfnrt::python;
  py::register_local_exception_translator([](std::exception_ptr thrown) {
    try {
      std::rethrow_exception(thrown);
    } catch (const std::filesystem::filesystem_error& error) {
      const py::str file(py::cast(error.path1()));
      errno = error.code().default_error_condition().value();  // Windows has codes of its own
      PyErr_SetFromErrnoWithFilenameObject(PyExc_OSError, file.ptr());
    } catch (const UnreadableCell& error) {
      const py::object kind = py::module_::import("pfnrt.tables.cells").attr("CellError");
      const py::object cause = py::bytes(error.cause).attr("decode")("errors"_a = "replace");
      py::set_error(kind, kind(cause, error.row, error.has_another_spelling));
    }
  });
  bind_model(module);
  bind_sources(module);
  bind_schema(module);
  bind_serving(module);
  bind_task(module);
  bind_fit(module);
  bind_parts(module);
  bind_predictor(module);
  module.attr("version") = PFNRT_VERSION;
  module.def("replace_file", [](const std::filesystem::path& path, std::string_view content) {
    replace_file(path, {content});
  });
  module.def("usable_threads", [](size_t wanted) { return Workers(wanted).threads(); });
  module.def("instruction_set", [] { return cpu::select_target().name; });
  module.def("instruction_sets", [] {
    std::vector<std::string> names;
    for (const cpu::Target* target : cpu::runnable_targets()) names.push_back(target->name);
    return names;
  });
}
