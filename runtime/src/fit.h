// Everything that a fit keeps, whichever engine runs it. It is what a .pfn file holds.
#pragma once

#include "model.h"
#include "plan.h"

namespace pfnrt {

constexpr size_t kRowLimit = 50'000'000, kColumnLimit = 50'000, kClassLimit = 500;
constexpr size_t kMemberLimit = 4096;
constexpr double kMemoryLimit = 16.0 * (1 << 30);  // bytes, for the table and for the context

// Throws OverLimit. Cheap, so that a caller can ask before it converts a table.
void check_limits(size_t rows, size_t columns, size_t classes);

struct Fit {
  static Fit plan(std::shared_ptr<const Model> model, const TrainingData& data,
                  const Options& options, const Workers& workers);

  std::string serialise() const;
  static Fit deserialise(Bytes file);

  Sample sample(const View& view) const;
  size_t member_count() const;
  void check_memory() const;

  std::shared_ptr<const Model> model;
  Schema schema;
  std::vector<uint64_t> class_counts;  // among all the training rows
  // Only the rows and columns that some view uses are kept, and the views index those.
  std::vector<uint32_t> columns;  // places in the schema
  std::vector<double> cells;      // columns × rows
  std::vector<uint32_t> labels;
  std::vector<View> views;
  std::string notes;  // belongs to the binding: Python keeps its estimator's settings here
};

}  // namespace pfnrt
