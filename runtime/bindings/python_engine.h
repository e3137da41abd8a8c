// Lets an engine written in Python serve the C++ predictor.
#pragma once

#include <pybind11/functional.h>
#include <pybind11/numpy.h>

#include "engine/architecture.h"
#include "error.h"

namespace pfnrt {

// `engine` has encode(rows, report), query(rows) -> outputs and embed(rows) -> vectors, and may
// state its bytes_a_value. The rows are views, valid during the call.
class PythonEngine : public Engine {
 public:
  PythonEngine(pybind11::object engine, const Architecture& network)
      : engine_(std::move(engine)),
        outputs_(network.outputs()),
        width_(network.width()),
        bytes_a_value_(
            pybind11::getattr(engine_, "bytes_a_value", pybind11::int_(4)).cast<double>()) {}

  ~PythonEngine() override {
    const pybind11::gil_scoped_acquire gil;
    engine_.release().dec_ref();
  }

  double bytes_a_value() const override { return bytes_a_value_; }

  void encode(const float* rows, ContextShape shape, const Workers&,
              const Report& report) override {
    const pybind11::gil_scoped_acquire gil;
    shape_ = shape;
    engine_.attr("encode")(view(rows, shape.rows), report);
  }

  void query(const float* rows, size_t count, float* outputs, const Workers&) const override {
    const pybind11::gil_scoped_acquire gil;
    std::copy_n(ask("query", rows, count, outputs_).data(), shape_.members * count * outputs_,
                outputs);
  }

  void embed(const float* rows, size_t count, float* vectors, const Workers&) const override {
    const pybind11::gil_scoped_acquire gil;
    std::copy_n(ask("embed", rows, count, width_).data(), count * width_, vectors);
  }

 private:
  using Array = pybind11::array_t<float, pybind11::array::c_style | pybind11::array::forcecast>;

  // Any base object keeps NumPy from copying.
  Array view(const float* rows, size_t count) const {
    return Array({shape_.members, count, shape_.inputs}, rows, pybind11::none());
  }

  Array ask(const char* method, const float* rows, size_t count, size_t width) const {
    const Array result = engine_.attr(method)(view(rows, count));
    const size_t expected = shape_.members * count * width;
    if (size_t(result.size()) != expected)
      fail("The engine returned ", result.size(), " outputs instead of ", expected);
    return result;
  }

  pybind11::object engine_;
  size_t outputs_, width_;
  double bytes_a_value_;
  ContextShape shape_;
};

}  // namespace pfnrt
