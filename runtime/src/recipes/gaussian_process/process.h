// The posterior mean of a Gaussian process: kernel ridge regression with a tuned covariance.
#pragma once

#include "cpu/dispatch.h"
#include "io/records.h"
#include "recipes/gaussian_process/covariance.h"

namespace pfnrt {

// Fitting costs n²·features + 2n³/3, and predicting a row centres·features. The centres are the
// training rows, or a sample of them that has nearly the same held-out error.
class Process {
 public:
  // For each of `rows`, `left_out[row]` gets its prediction by a fit to the other groups.
  Process(Covariance covariance, const Observations& data, std::span<const uint32_t> rows,
          std::span<float> left_out);
  Process(RecordReader& record, cpu::Format distance, size_t features);
  void fields(auto& record) { record(scales_, slopes_, points_, duals_, detail_, mean_); }

  size_t centres() const { return known_.columns; }

  // Writes `out[row]` for at most kRecipeRows rows.
  void predict(const Points& points, std::span<const uint32_t> rows, float* out) const;

 private:
  void pack(cpu::Format distance, size_t rows);
  void fill_covariances(const Batch& batch, cpu::Format distance, size_t centres,
                        cpu::Rows matrix) const;
  void keep(const Batch& batch, const Covariance& covariance, std::vector<float> duals);

  const cpu::Target* target_ = &cpu::select_target();
  std::vector<float> scales_, slopes_;  // one a feature
  std::vector<float> points_;           // centres × features, scaled
  std::vector<float> duals_;            // padded with zeros to a multiple of kColumnGrain
  float detail_, mean_ = 0;
  cpu::Matrix known_;  // the points, packed
};

}  // namespace pfnrt
