#include "task/task.h"

#include <algorithm>

#include "task/even_quantiles.h"

namespace pfnrt {

Task Task::read(RecordReader& record) {
  Task task{record.value<Kind>(), record.texts()};
  for (double* field : {&task.centre, &task.scale, &task.lowest, &task.highest})
    *field = record.value<double>();
  task.has_quantiles = record.value<uint8_t>() != 0;
  if (record.version() >= 3) task.even_quantiles = record.value<uint32_t>();
  task.validate();
  return task;
}

void Task::write(RecordWriter& record) const {
  record.value(kind);
  record.texts(classes);
  for (const double value : {centre, scale, lowest, highest}) record.value(value);
  record.value<uint8_t>(has_quantiles);
  record.value(even_quantiles);
}

void Task::validate() const {
  require(kind <= Kind::regression, "its task is unknown");
  require(is_regression() ? classes.empty() : classes.size() >= 2, "its classes are wrong");
  require(std::isfinite(centre) && std::isfinite(scale) && scale >= 0 && lowest <= highest,
          "its target's scale is wrong");
  require(even_quantiles < kMostScores, "it has too many quantiles");
}

size_t Task::width() const {
  if (!is_regression()) return classes.size();
  if (!has_quantiles) return 1;
  return 1 + (even_quantiles ? even_quantiles : kLevels.size());
}

std::vector<double> Task::quantile_levels() const {
  if (!even_quantiles) return {kLevels.begin(), kLevels.end()};
  std::vector<double> levels;
  for (size_t k = 1; k <= even_quantiles; ++k) levels.push_back(double(k) / (even_quantiles + 1));
  return levels;
}

void Task::probabilities(const float* scores, float* out) const {
  const size_t count = classes.size();
  const float largest = *std::max_element(scores, scores + count);
  double total = 0;
  for (size_t c = 0; c < count; ++c) total += out[c] = std::exp(scores[c] - largest);
  for (size_t c = 0; c < count; ++c) out[c] = float(out[c] / total);
}

double Task::to_target(double score) const {
  return std::clamp(centre + scale * score, lowest, highest);
}

void Task::quantiles(const float* scores, std::span<const double> levels, double* out) const {
  if (even_quantiles) {
    for (const double level : levels)
      *out++ = to_target(even_quantile({scores + 1, even_quantiles}, level));
    return;
  }
  std::array<double, kLevels.size()> sorted;
  for (size_t k = 0; k < sorted.size(); ++k)
    sorted[k] = std::isnan(scores[1 + k]) ? 0 : scores[1 + k];
  std::ranges::sort(sorted);
  for (const double asked : levels) {
    const double level = std::clamp(asked, kLevels.front(), kLevels.back());
    const auto above =
        size_t(std::lower_bound(kLevels.begin() + 1, kLevels.end(), level) - kLevels.begin());
    const double along = (level - kLevels[above - 1]) / (kLevels[above] - kLevels[above - 1]);
    *out++ = to_target(std::lerp(sorted[above - 1], sorted[above], along));
  }
}

}  // namespace pfnrt
