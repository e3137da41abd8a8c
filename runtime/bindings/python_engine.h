// Lets an engine written in Python serve the C++ predictor.
#pragma once

#include <pybind11/numpy.h>

#include "engine/architecture.h"
#include "engine/engine.h"
#include "error.h"

namespace pfnrt {

// `engine` has encode(rows) and query(rows) -> outputs. The rows are views, valid during the call.
class PythonEngine : public Engine {
 public:
  PythonEngine(pybind11::object engine, Sizes sizes) : engine_(std::move(engine)), sizes_(sizes) {}

  ~PythonEngine() override {
    const pybind11::gil_scoped_acquire gil;
    engine_.release().dec_ref();
  }

  void encode(const float* rows, size_t members, size_t count, const Workers&) override {
    const pybind11::gil_scoped_acquire gil;
    members_ = members;
    engine_.attr("encode")(view(rows, count));
  }

  void query(const float* rows, size_t count, float* outputs, const Workers&) const override {
    const pybind11::gil_scoped_acquire gil;
    const Array result = engine_.attr("query")(view(rows, count));
    const size_t expected = members_ * count * sizes_.outputs;
    if (size_t(result.size()) != expected)
      fail("The engine returned ", result.size(), " outputs instead of ", expected);
    std::copy_n(result.data(), expected, outputs);
  }

 private:
  using Array = pybind11::array_t<float, pybind11::array::c_style | pybind11::array::forcecast>;

  // Any base object keeps NumPy from copying.
  Array view(const float* rows, size_t count) const {
    return Array({members_, count, size_t(sizes_.inputs)}, rows, pybind11::none());
  }

  pybind11::object engine_;
  Sizes sizes_;
  size_t members_ = 0;
};

}  // namespace pfnrt
