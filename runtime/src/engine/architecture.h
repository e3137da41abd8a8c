// A network's shapes and steps. Each has a folder here, and a line in architecture.cpp.
#pragma once

#include "engine/engine.h"
#include "engine/heads/head.h"
#include "io/records.h"

namespace pfnrt {

class Model;

class Architecture {
 public:
  // Also checks that `weights` hold all of its tensors.
  static std::unique_ptr<const Architecture> read(const Sections& weights);
  virtual ~Architecture() = default;

  // Among them are the `layers` and `width` of the attention over rows, and `outputs`.
  const std::map<std::string, size_t>& named_sizes() const { return named_sizes_; }
  size_t outputs() const { return named_sizes_.at("outputs"); }
  size_t width() const { return named_sizes_.at("width"); }  // of a row's last vector

  virtual std::string_view name() const = 0;
  virtual HeadKind head() const = 0;
  virtual size_t inputs(size_t columns) const = 0;  // of a row that is made from so many features
  virtual double context_values(ContextShape shape) const = 0;
  virtual double products(ContextShape shape) const = 0;  // multiply-adds in the blocks, a test row

  // `model` is the one that holds this.
  virtual std::unique_ptr<Engine> native_engine(std::shared_ptr<const Model> model,
                                                cpu::Format precision) const = 0;

 protected:
  // Takes the next of the stored sizes, and names it. It must be at least `least`.
  size_t read_size(RecordReader& record, const char* size_name, size_t least = 1);

  std::map<std::string, size_t> named_sizes_;
};

}  // namespace pfnrt
