// A network's shapes and steps. Each has a folder here, and a line in architecture.cpp.
#pragma once

#include "cpu/target.h"
#include "engine/engine.h"
#include "io/sections.h"

namespace pfnrt {

class Model;

class Architecture {
 public:
  // Its tensors stay in `weights`, which must outlive it.
  static std::unique_ptr<const Architecture> read(const Sections& weights);
  virtual ~Architecture() = default;

  virtual std::string_view name() const = 0;
  // Among them are the `layers` and `width` of the attention over rows, and `outputs`.
  virtual std::map<std::string, size_t> named_sizes() const = 0;

  virtual size_t inputs(size_t columns) const = 0;  // of a row that is made from so many features
  virtual size_t outputs() const = 0;
  virtual size_t width() const = 0;  // of a row's last vector
  virtual double context_values(ContextShape shape) const = 0;
  virtual double products(ContextShape shape) const = 0;  // multiply-adds in the blocks, a test row

  // `model` is the one that holds this.
  virtual std::unique_ptr<Engine> native_engine(std::shared_ptr<const Model> model,
                                                cpu::Format precision) const = 0;
};

}  // namespace pfnrt
