// All that a prediction needs, whichever engine runs it. It is what a .pfn file holds.
#pragma once

#include "context/context.h"
#include "fit/mix.h"
#include "fit/part.h"

namespace pfnrt {

struct Fit {
  // The network alone, or the classes' frequencies if no feature varies.
  static Fit classify(std::shared_ptr<const Model> model, const TrainingData& data,
                      std::vector<std::string> classes, const Options& options,
                      const Workers& workers);

  // Opens every released version.
  static Fit deserialise(Bytes file, const Workers& workers);
  std::string serialise() const;

  // The last step of making one: checks that the pieces agree, and leaves the columns that none of
  // them reads out of use.
  void settle();

  bool part_gives_hints() const { return part && context && task.is_regression(); }

  Schema schema;
  Task task;
  std::shared_ptr<const Context> context = nullptr;  // either or both may be null
  std::shared_ptr<const Part> part = nullptr;
  Mix mix = {};
  std::vector<double> background = {};  // typical rows of features, for explaining and compiling
  std::string notes = {};  // belongs to the binding: Python keeps its estimator's settings here
};

// Which of a table's rows a fit keeps as its background: all, or an even spread of a long one.
std::vector<uint32_t> background_rows(size_t rows, size_t width);

// What a model that knows only how common each class is would score.
std::vector<float> constant_logits(std::span<const double> class_totals);

}  // namespace pfnrt
