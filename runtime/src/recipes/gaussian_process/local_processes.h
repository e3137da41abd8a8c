// Local Gaussian processes for a long table: it is halved until each region has few enough rows
// for its own. A row is predicted by the region that it falls in, so its cost stays bounded.
#pragma once

#include "recipes/gaussian_process/process.h"

namespace pfnrt {

class LocalProcesses {
 public:
  // `left_out` gets each row's prediction by a fit to the other groups of its region.
  LocalProcesses(cpu::Format distance, const Observations& data, std::span<const float> relevance,
                 std::span<float> left_out);
  LocalProcesses(RecordReader& record, cpu::Format distance, size_t features);
  void write(RecordWriter& record) const;

  size_t centres() const;

  // Writes `out[row]` for at most kRecipeRows rows.
  void predict(const Points& points, std::span<const uint32_t> rows, float* out) const;

 private:
  using RowLists = std::vector<std::vector<uint32_t>>;

  RowLists halve(const RowLists& parts, const Points& points, std::span<const float> scales);
  size_t find_region(const float* bounded, size_t features) const;

  // A complete binary tree, level after level. A row goes right if direction · row > threshold.
  std::vector<float> directions_, thresholds_;
  std::vector<Process> regions_;
};

}  // namespace pfnrt
