#include "recipes/gaussian_process/local_processes.h"

#include <bit>
#include <cmath>
#include <numeric>

#include "recipes/gaussian_process/evidence.h"
#include "recipes/recipe.h"

namespace pfnrt {
namespace {

constexpr size_t kRegionRows = 2560;
constexpr size_t kTableSteps = 24, kRegionSteps = 8;  // a region's tuning goes on from the table's

float project(const float* row, std::span<const float> direction) {
  return std::inner_product(direction.begin(), direction.end(), row, 0.0f);
}

// The direction in which the scaled rows vary most, by power iteration, for use on unscaled rows.
std::vector<float> widest_direction(cpu::ConstRows points, std::span<const uint32_t> rows,
                                    std::span<const float> scales) {
  const size_t k = scales.size();
  std::vector<float> centre(k), direction(scales.begin(), scales.end());
  for (const uint32_t row : rows)
    for (size_t j = 0; j < k; ++j) centre[j] += points[row][j] / float(rows.size());
  for (size_t round = 0; round < 16; ++round) {
    std::vector<float> next(k);
    const float middle = project(centre.data(), direction);
    for (const uint32_t row : rows) {
      const float along = project(points[row], direction) - middle;
      for (size_t j = 0; j < k; ++j) next[j] += along * (points[row][j] - centre[j]);
    }
    for (size_t j = 0; j < k; ++j) next[j] *= scales[j] * scales[j];
    const float length = std::sqrt(project(next.data(), next)) + 1e-20f;
    for (size_t j = 0; j < k; ++j) direction[j] = next[j] / length;
  }
  return direction;
}

}  // namespace

LocalProcesses::LocalProcesses(cpu::Format distance, const Observations& data,
                               std::span<const float> relevance, std::span<float> left_out) {
  RowLists parts{std::vector<uint32_t>(data.targets.size())};
  std::iota(parts[0].begin(), parts[0].end(), 0);
  const size_t n = data.targets.size();
  Tuning overall(distance, relevance, n);
  overall.learn(data, parts[0], kTableSteps);
  while (parts.back().size() > kRegionRows)
    parts = halve(parts, data.points, overall.covariance(n).scales);
  for (const auto& rows : parts) {
    Tuning own = overall;
    if (parts.size() > 1) own.learn(data, rows, kRegionSteps);
    regions_.emplace_back(own.covariance(rows.size()), data, rows, left_out);
  }
}

LocalProcesses::LocalProcesses(RecordReader& record, cpu::Format distance, size_t features)
    : directions_(record.array<float>()), thresholds_(record.array<float>()) {
  require(std::has_single_bit(thresholds_.size() + 1) &&
              directions_.size() == thresholds_.size() * features,
          "a table's regions are wrong");
  while (regions_.size() <= thresholds_.size()) regions_.emplace_back(record, distance, features);
}

void LocalProcesses::write(RecordWriter& record) const {
  record(directions_, thresholds_);
  record.values(regions_);
}

size_t LocalProcesses::centres() const {
  size_t total = 0;
  for (const Process& region : regions_) total += region.centres();
  return total;
}

LocalProcesses::RowLists LocalProcesses::halve(const RowLists& parts, const Points& points,
                                               std::span<const float> scales) {
  RowLists halves;
  for (const auto& rows : parts) {
    const std::vector<float> direction = widest_direction(points.bounded, rows, scales);
    std::vector<std::pair<float, uint32_t>> order;
    for (const uint32_t row : rows)
      order.emplace_back(project(points.bounded[row], direction), row);
    std::ranges::sort(order);
    const size_t middle = order.size() / 2;
    directions_.insert(directions_.end(), direction.begin(), direction.end());
    thresholds_.push_back(std::midpoint(order[middle - 1].first, order[middle].first));
    for (size_t i = 0; i < order.size(); ++i) {
      if (i == 0 || i == middle) halves.emplace_back();
      halves.back().push_back(order[i].second);
    }
  }
  return halves;
}

size_t LocalProcesses::find_region(const float* bounded, size_t features) const {
  size_t node = 0;
  while (node < thresholds_.size()) {
    const float along = project(bounded, std::span(directions_).subspan(node * features, features));
    node = 2 * node + (along > thresholds_[node] ? 2 : 1);
  }
  return node - thresholds_.size();
}

void LocalProcesses::predict(const Points& points, std::span<const uint32_t> rows,
                             float* out) const {
  size_t region_of[kRecipeRows];
  for (const uint32_t i : rows) region_of[i] = find_region(points.bounded[i], points.features);
  for (size_t region = 0; region < regions_.size(); ++region) {
    uint32_t inside[kRecipeRows];
    size_t found = 0;
    for (const uint32_t i : rows)
      if (region_of[i] == region) inside[found++] = i;
    if (found > 0) regions_[region].predict(points, {inside, found}, out);
  }
}

}  // namespace pfnrt
