#include "recipes/statistics.h"

#include <cmath>
#include <limits>

namespace pfnrt {

Moments::Moments(std::span<const double> values) {
  double largest = 0, origin = 0;
  for (const double value : values) {
    if (!std::isfinite(value)) continue;
    if (count++ == 0) origin = value;
    largest = std::max(largest, std::abs(value));
  }
  if (largest < std::numeric_limits<double>::min()) return;
  // A power of two scales exactly, and the origin keeps the digits of a column with a large offset.
  const double unit = std::exp2(std::logb(largest)), scale = 1 / unit;
  double sum = 0, squares = 0;
  for (const double value : values)
    if (std::isfinite(value)) sum += value * scale - origin * scale;
  const double centre = origin * scale + sum / double(count);
  for (const double value : values)
    if (std::isfinite(value)) squares += (value * scale - centre) * (value * scale - centre);
  mean = centre * unit;
  if (count > 1)
    deviation =
        std::min(std::sqrt(squares / double(count - 1)) * unit, std::numeric_limits<double>::max());
}

Ranks::Ranks(std::span<const double> values) {
  std::vector<double> sorted(values.begin(), values.end());
  std::erase_if(sorted, [](double value) { return std::isnan(value); });
  std::ranges::sort(sorted);
  const size_t n = sorted.size();
  const auto add = [&](double value, size_t below, size_t up_to) {
    distinct_.push_back(value);
    for (const size_t places : {2 * below, below + up_to})
      ranks_.push_back(n ? (double(places) / double(2 * n) - 0.5) * std::sqrt(12.0) : 0);
  };
  for (size_t first = 0, end = 0; first < n; first = end) {
    while (end < n && sorted[end] == sorted[first]) ++end;
    add(sorted[first], first, end);
  }
  add(INFINITY, n, n);
}

Ranks::Ranks(RecordReader& record)
    : distinct_(record.array<double>()), ranks_(record.array<double>()) {
  require(!distinct_.empty() && ranks_.size() == 2 * distinct_.size(), "its ranks are wrong");
}

void Ranks::write(RecordWriter& record) const {
  record.array(distinct_);
  record.array(ranks_);
}

// `place` is that of the first training value that is not below `value`.
inline double Ranks::rank_near(size_t place, double value) const {
  const auto is_copy = [value](double known) {
    return double(float(known)) == value || known == double(float(value));
  };
  const bool equals_next = distinct_[place] == value;
  const bool copies_next = is_copy(distinct_[place]) && std::isfinite(distinct_[place]);
  const bool copies_previous = place > 0 && is_copy(distinct_[place - 1]);
  if (equals_next || (copies_next && !copies_previous)) return ranks_[2 * place + 1];
  return ranks_[2 * place - (copies_previous && !copies_next)];
}

inline double Ranks::rank_between(size_t place, double value) const {
  if (distinct_.size() == 1) return 0;
  const size_t below = place - (place > 0), above = std::min(place, distinct_.size() - 2);
  const double along = (value - distinct_[below]) / (distinct_[above] - distinct_[below]);
  const double low = ranks_[2 * below + 1], high = ranks_[2 * above + 1];
  return std::isfinite(along) ? low + along * (high - low) : high;
}

// N binary searches in step, so that their loads overlap, with no branch for the CPU to mispredict.
template <size_t N>
void Ranks::search(double* values, bool interpolates) const {
  size_t places[N] = {};
  for (size_t left = distinct_.size(); left > 1; left -= left / 2)
    for (size_t i = 0; i < N; ++i)
      places[i] += -size_t(distinct_[places[i] + left / 2 - 1] < values[i]) & left / 2;
  for (size_t i = 0; i < N; ++i) {
    const double value = values[i];
    const double rank = interpolates ? rank_between(places[i], value) : rank_near(places[i], value);
    values[i] = std::isnan(value) ? 0 : rank;
  }
}

void Ranks::apply(std::span<double> values, bool interpolates) const {
  constexpr size_t kTogether = 12;
  size_t done = 0;
  for (; done + kTogether <= values.size(); done += kTogether)
    search<kTogether>(&values[done], interpolates);
  for (; done < values.size(); ++done) search<1>(&values[done], interpolates);
}

bool varies(std::span<const double> values) {
  double first = NAN;
  for (const double value : values) {
    if (std::isnan(first)) first = value;
    if (value < first || value > first) return true;
  }
  return false;
}

double between_class_share(std::span<const double> values, std::span<const uint32_t> labels,
                           size_t classes) {
  std::vector<double> sums(classes), counts(classes);
  double total = 0, between = 0;
  for (size_t i = 0; i < values.size(); ++i) {
    sums[labels[i]] += values[i];
    counts[labels[i]] += 1;
    total += values[i] * values[i];
  }
  for (size_t c = 0; c < classes; ++c) between += sums[c] * sums[c] / std::max(counts[c], 1.0);
  return between / std::max(total, 1e-12);
}

}  // namespace pfnrt
