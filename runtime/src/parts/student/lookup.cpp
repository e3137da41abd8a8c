#include "parts/student/lookup.h"

#include <algorithm>
#include <cmath>

namespace pfnrt::student {
namespace {

// A search without branches: those of std::upper_bound would be mispredicted half the time.
cpu::Blend between_knots(const std::vector<double>& knots, double value) {
  if (std::isnan(value)) return {0, 0};
  size_t low = 0;
  for (size_t span = knots.size() - 1; span > 1; span -= span / 2)
    low += span / 2 * (knots[low + span / 2] <= value);
  const double share = (value - knots[low]) / (knots[low + 1] - knots[low]);
  return {unsigned(1 + low), float(std::min(std::max(share, 0.0), 1.0))};
}

cpu::Blend at_level(const std::vector<uint32_t>& level_rows, double code) {
  const bool known = code >= 0 && code < double(level_rows.size()) && code == double(int64_t(code));
  return {known ? level_rows[int64_t(code)] : 0, 0};
}

}  // namespace

bool Lookup::is_sound() const {
  if (knots.empty() == level_rows.empty() || knots.size() == 1) return false;
  for (size_t k = 1; k < knots.size(); ++k)
    if (!std::isnormal(knots[k] - knots[k - 1]) || knots[k] < knots[k - 1]) return false;
  return rows() <= 1 + knots.size() + level_rows.size();
}

size_t Lookup::rows() const {
  if (is_number() || level_rows.empty()) return 1 + knots.size();
  return 1 + size_t(std::ranges::max(level_rows));
}

void Lookup::locate(const Table& features, uint32_t first_row, cpu::Strided<cpu::Blend> out) const {
  for (size_t i = 0; i < features.rows; ++i) {
    const double value = features.at(i, slot);
    const auto [row, next] =
        is_number() ? between_knots(knots, value) : at_level(level_rows, value);
    *out[i] = {first_row + row, next};
  }
}

}  // namespace pfnrt::student
