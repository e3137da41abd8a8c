// How the quantiles of a rate change with the exposure, such as the years insured.
#pragma once

#include "io/records.h"

namespace pfnrt {

struct Exposure {
  void fields(auto& record) {
    record(usual, power);
    if (record.version() >= 4) record(dispersion, variance_power);
  }

  // The rate's quantile at `level` for this exposure, from its mean and its `usual_quantile`.
  double quantile(double exposure, double level, double mean, double usual_quantile) const;

  // A model's own quantiles are those of a row with the usual exposure, which is 0 if it takes
  // none. Their distance from the mean goes as the exposure to the power -power.
  double usual = 0, power = 0;
  // A quantile of zero does not say how far from the mean it would be, and a stretched one can fall
  // as the mean rises. Where either matters the dispersion is not 0, and away from the usual
  // exposure a scaled Poisson distribution takes over. There, the rate's variance would be
  // dispersion · mean ^ variance_power.
  double dispersion = 0, variance_power = 0;
};

}  // namespace pfnrt
