#include "task/task.h"

#include <algorithm>

namespace pfnrt {

Task Task::read(RecordReader& record) {
  const Task task{record.value<Kind>(),        record.texts(),         record.value<double>(),
                  record.value<double>(),      record.value<double>(), record.value<double>(),
                  record.value<uint8_t>() != 0};
  task.validate();
  return task;
}

void Task::write(RecordWriter& record) const {
  record.value(kind);
  record.texts(classes);
  for (const double value : {centre, scale, lowest, highest}) record.value(value);
  record.value<uint8_t>(has_quantiles);
}

void Task::validate() const {
  require(kind <= Kind::regression, "its task is unknown");
  require(is_regression() ? classes.empty() : classes.size() >= 2, "its classes are wrong");
  require(std::isfinite(centre) && std::isfinite(scale) && scale >= 0 && lowest <= highest,
          "its target's scale is wrong");
}

size_t Task::width() const {
  if (!is_regression()) return classes.size();
  return has_quantiles ? 1 + kLevels.size() : 1;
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
