// A distribution that is given by the probability of each bucket, as TabPFN reads it. A bucket is
// uniform, but the two outer ones are half-normal from their inner border, with their width as the
// median. There is one more border than there are buckets.
#pragma once

#include <span>

namespace pfnrt {

double bucket_mean(std::span<const float> borders, const float* probabilities);
double bucket_quantile(std::span<const float> borders, const float* probabilities, double level);

// The bucket that holds a value, and the fraction of its probability that lies below the value.
struct BucketPlace {
  BucketPlace(std::span<const double> borders, double value);

  size_t bucket;
  double fraction;
};

}  // namespace pfnrt
