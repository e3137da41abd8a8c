// Lets an engine written in Python serve the C++ predictor.
#pragma once

#include <pybind11/functional.h>

#include "bindings.h"
#include "engine/architecture.h"

namespace pfnrt::python {

// `engine` has encode(rows, report), query(rows) -> outputs and embed(rows) -> vectors, and may
// state its bytes_a_value. The rows are views, valid during the call.
class PythonEngine : public Engine {
 public:
  PythonEngine(py::object engine, const Architecture& network)
      : engine_(std::move(engine)),
        outputs_(network.outputs()),
        width_(network.width()),
        bytes_a_value_(py::getattr(engine_, "bytes_a_value", py::int_(4)).cast<double>()) {}

  ~PythonEngine() override {
    const py::gil_scoped_acquire gil;
    engine_.release().dec_ref();
  }

  double bytes_a_value() const override { return bytes_a_value_; }

  void encode(const float* rows, ContextShape shape, const Workers&,
              const Report& report) override {
    const py::gil_scoped_acquire gil;
    shape_ = shape;
    engine_.attr("encode")(view(rows, shape.rows), report);
  }

  void query(const float* rows, size_t count, float* outputs, const Workers&) const override {
    const py::gil_scoped_acquire gil;
    std::copy_n(ask("query", rows, count, outputs_).data(), shape_.members * count * outputs_,
                outputs);
  }

  void embed(const float* rows, size_t count, float* vectors, const Workers&) const override {
    const py::gil_scoped_acquire gil;
    std::copy_n(ask("embed", rows, count, width_).data(), count * width_, vectors);
  }

 private:
  // Any base object keeps NumPy from copying.
  Vector<float> view(const float* rows, size_t count) const {
    return Vector<float>({shape_.members, count, shape_.inputs}, rows, py::none());
  }

  Vector<float> ask(const char* method, const float* rows, size_t count, size_t width) const {
    const Vector<float> result = engine_.attr(method)(view(rows, count));
    const size_t expected = shape_.members * count * width;
    if (size_t(result.size()) != expected)
      fail("The engine returned ", result.size(), " outputs instead of ", expected);
    return result;
  }

  py::object engine_;
  size_t outputs_, width_;
  double bytes_a_value_;
  ContextShape shape_;
};

}  // namespace pfnrt::python
