// How alike the targets of two rows are expected to be, given their features.
#pragma once

#include <span>
#include <vector>

#include "cpu/ridge.h"

namespace pfnrt {

// The features of some rows in two forms: one for distances, and one for straight lines.
struct Points {
  cpu::ConstRows bounded, plain;
  size_t features;
};

// What a Gaussian process learns from. Each span has one item for each row of the points.
struct Observations {
  Points points;
  std::span<const float> targets;  // of about unit variance
  std::span<const float> weights;  // their mean is 1
  std::span<const uint32_t> groups;
};

// With s = exp(-distance), the covariance of rows a and b is s + detail·s⁸ + Σⱼ trendⱼ²·aⱼ·bⱼ.
// A row's own variance is larger by noise / weight.
struct Covariance {
  cpu::Format distance;       // squared or absolute
  std::vector<float> scales;  // of each bounded feature
  std::vector<float> trends;  // of each plain feature
  float detail, noise;
};

// Nearly s⁸, as the kernel that predicts has it.
inline float sharpened(float similarity) {
  const float square = similarity * similarity + cpu::kSharpenedFloor;
  return (square * square) * (square * square);
}

// Some of the observations, packed, and multiplied by a covariance's scales and trends.
struct Batch {
  Batch(const Observations& data, std::span<const uint32_t> rows, const Covariance& covariance)
      : n(rows.size()), k(data.points.features) {
    bounded.reserve(n * k);
    plain.reserve(n * k);
    float total = 0;
    for (const uint32_t row : rows) {
      targets.push_back(data.targets[row]);
      weights.push_back(data.weights[row]);
      groups.push_back(data.groups[row]);
      mean += data.weights[row] * data.targets[row];
      total += data.weights[row];
      for (size_t j = 0; j < k; ++j) {
        bounded.push_back(data.points.bounded[row][j] * covariance.scales[j]);
        plain.push_back(data.points.plain[row][j] * covariance.trends[j]);
      }
    }
    mean /= total;
    for (float& target : targets) target -= mean;
  }

  size_t n, k;
  std::vector<float> bounded, plain;  // n × k
  std::vector<float> targets, weights;
  std::vector<uint32_t> groups;
  float mean = 0;  // which was taken from the targets
};

}  // namespace pfnrt
