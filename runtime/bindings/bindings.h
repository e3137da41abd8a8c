// What the files of pfnrt._runtime share. It is private. `make lint` writes its stub for mypy.
#pragma once

#include <pybind11/numpy.h>
#include <pybind11/stl.h>

#include <span>

#include "schema/table.h"
#include "workers.h"

namespace pfnrt::python {

namespace py = pybind11;
using namespace py::literals;

using Doubles = py::array_t<double, py::array::forcecast>;
template <class T>
using Vector = py::array_t<T, py::array::c_style | py::array::forcecast>;
using WithoutGil = py::call_guard<py::gil_scoped_release>;

template <class T>
std::span<const T> as_span(const Vector<T>& array) {
  return {array.data(), size_t(array.size())};
}

template <class T>
std::span<const T> as_span(const std::optional<Vector<T>>& array) {
  return array ? as_span(*array) : std::span<const T>();
}

template <class T>
std::vector<T> copied(const Vector<T>& array) {
  return {array.data(), array.data() + array.size()};
}

// Strided arrays are read in place. Only one that is not aligned, such as a field of a packed
// record array, is replaced with a copy.
Table as_table(Doubles& array, std::optional<size_t> width = {});

// Ctrl-C stops their loops.
Workers interruptible_workers(size_t threads);
// Taking the GIL can mean a wait, so they look for signals only after 100 ms of unbroken work.
void defer_signal_check();

// A new array, which `fill(its data)` writes without the GIL. Giving that up and winning it back
// can take longer than a fill that `is_quick`, which therefore keeps it.
template <class T>
py::array_t<T> filled(py::array::ShapeContainer shape, const auto& fill, bool is_quick = false) {
  py::array_t<T> result(std::move(shape));
  T* const out = result.mutable_data();
  if (is_quick) {
    fill(out);
  } else {
    const py::gil_scoped_release released;
    defer_signal_check();
    fill(out);
  }
  return result;
}

void bind_model(py::module_& module);
void bind_sources(py::module_& module);
void bind_schema(py::module_& module);
void bind_task(py::module_& module);
void bind_serving(py::module_& module);
void bind_fit(py::module_& module);
void bind_parts(py::module_& module);
void bind_predictor(py::module_& module);

}  // namespace pfnrt::python
