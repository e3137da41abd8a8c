#include "recipes/tabpfn/cells.h"

namespace pfnrt::tabpfn {
namespace {

Moments moments_of(std::span<const float> values) {
  return Moments(std::vector<double>(values.begin(), values.end()));
}

}  // namespace

CellScale::CellScale(std::span<const float> training, double outlier_deviations, size_t most_edges)
    : limits_({training.begin(), training.end()}, {std::nullopt, outlier_deviations}) {
  for (const float value : training) sorted_.push_back(softened(value));
  mean_ = float(moments_of(sorted_).mean);
  std::ranges::replace_if(sorted_, [](float value) { return !std::isfinite(value); }, mean_);
  std::ranges::sort(sorted_);

  Moments filled = moments_of(sorted_);
  if (filled.deviation == 0) filled.deviation = 1;
  score_.emplace(filled, 0x1p-23);

  std::ranges::unique_copy(sorted_, std::back_inserter(edges_));
  if (edges_.size() <= most_edges) return;
  const size_t last = sorted_.size() - 1;
  const auto step = float(double(last) / double(most_edges - 1));
  edges_.resize(most_edges);
  for (size_t i = 0; i < most_edges; ++i)
    edges_[i] = sorted_[std::min(size_t(std::rint(float(i) * step)), last)];
}

// The number of training values below it, where ties count half.
double CellScale::rank(float value) const {
  const auto below = [this](float edge) {
    return double(std::ranges::lower_bound(sorted_, edge) - sorted_.begin());
  };
  const auto up_to = [this](float edge) {
    return double(std::ranges::upper_bound(sorted_, edge) - sorted_.begin());
  };
  value = std::clamp(value, edges_.front(), edges_.back());
  const auto right = std::ranges::lower_bound(edges_, value);
  if (*right == value) return (below(value) + up_to(value)) / 2;
  const double left = right[-1];
  return std::lerp(up_to(right[-1]), below(*right), (value - left) / (*right - left));
}

Cell CellScale::operator()(float value) const {
  value = softened(value);
  const float flag = std::isfinite(value) ? 0 : std::isnan(value) ? -2 : value > 0 ? 2 : 4;
  if (flag != 0) value = mean_;
  return {float((*score_)(value)), flag, float(rank(value) / double(sorted_.size()))};
}

}  // namespace pfnrt::tabpfn
