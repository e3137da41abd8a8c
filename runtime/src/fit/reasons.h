// Each column's part in the answer of a compiled fit.
#pragma once

#include "fit/fit.h"
#include "parts/student/student.h"
#include "parts/student/tracer.h"
#include "schema/input.h"

namespace pfnrt {

// Estimates Shapley values against the fit's background. A walk leads from one background row to
// the explained row, by taking its cells in a fixed random order, and a second walk reverses that
// order. Each step's gain goes to the columns that it took. A step takes one column where that is
// affordable, and otherwise several, which share the gain as the tracer says.
class Reasons {
 public:
  static bool can_explain(const Fit& fit);

  // The fit must outlive this. Throws std::invalid_argument unless it is compiled.
  explicit Reasons(const Fit& fit);

  const Fit& fit() const { return fit_; }

  // The mean answer for the background. An answer is the prediction, or the probability of the
  // positive class.
  double base() const { return base_; }

  // out: rows × columns. A row of it adds up to that row's answer less the base.
  void explain(const Input& input, double* out, const Workers& workers) const;

 private:
  struct Row;
  struct Walk {
    size_t start;  // its background row
    double weight;
  };
  void plan_walks(const std::vector<double>& answers);
  std::span<const uint32_t> taken(size_t walk, size_t step) const;
  const float* start_terms(size_t walk, size_t column) const;
  const float* trace_after(const Row& row, size_t walk, size_t steps) const;

  void embed(const double* features, float* terms, float* trace) const;
  void walk(const Row& row) const;
  void credit_single_columns(const Row& row, double* parts) const;
  void credit_shared_steps(const Row& row, double* parts) const;
  void explain_row(const double* features, double* out) const;

  const Fit& fit_;
  const Student* student_;  // null if the fit reads no column
  std::optional<student::Tracer> tracer_;
  double base_ = 0;

  size_t columns_ = 0;  // those in use
  size_t steps_ = 0;
  std::vector<Walk> walks_;
  std::vector<uint32_t> lookup_columns_;
  std::vector<uint32_t> orders_;    // walks × columns
  cpu::Buffer<float> start_terms_;  // starts × columns × width: what each adds to the first layer
  cpu::Buffer<float> start_traces_;
};

}  // namespace pfnrt
