#include "recipes/gaussian_process/evidence.h"

#include <cmath>
#include <numeric>
#include <set>

#include "cpu/dispatch.h"
#include "random.h"

namespace pfnrt {
namespace {

using cpu::Format;
using cpu::Matrix;
using cpu::Rows;

constexpr size_t kBatchRows = 384;

// Of the log-likelihood, by the logarithm of each term's weight.
struct Slopes {
  std::vector<double> distances, trends;
  double detail = 0, noise = 0;
};

// With A the covariance matrix and α = A⁻¹·y, a change dA adds ½·Σ gradient ∘ dA to the
// log-likelihood, where gradient = c·α·αᵀ - A⁻¹, and c = n / yᵀα stands for A's best overall scale.
// Writes the lower triangles of the similarities and the gradient, at a cost of n³ + 4n²k.
void find_gradient(const Covariance& covariance, const Batch& batch, Rows similar, Rows gradient,
                   Rows factor) {
  const cpu::Target& target = cpu::select_target();
  const size_t n = batch.n, k = batch.k;
  const cpu::ConstRows bounded{batch.bounded.data(), k}, plain{batch.plain.data(), k};
  Matrix(target, covariance.distance, cpu::transposed(bounded, n, k))
      .multiply(bounded, n, similar, cpu::Finish::exp_of_negative);
  Matrix(target, Format::float32, cpu::transposed(plain, n, k)).multiply(plain, n, factor);
  const float detail = covariance.detail;
  for (size_t a = 0; a < n; ++a)
    for (size_t b = 0; b < n; ++b)
      factor[a][b] += similar[a][b] + detail * sharpened(similar[a][b]);
  const std::vector<float> duals =
      cpu::solve_ridge(target, factor, n, covariance.noise, {batch.targets.data(), 1}, 1,
                       {batch.weights, {}})
          .duals;
  // The solver left the upper triangle U with A⁻¹ = U·Uᵀ.
  for (size_t first = 0; first < n; first += cpu::kRidgeBlock) {
    const size_t count = std::min(cpu::kRidgeBlock, n - first);
    const auto earlier = cpu::transposed(factor.from(0, first), first + count, n - first);
    Matrix(target, Format::float32, earlier)
        .multiply(factor.from(first, first), count, gradient.from(first));
  }
  const double fit = std::inner_product(duals.begin(), duals.end(), batch.targets.begin(), 1e-9);
  for (size_t a = 0; a < n; ++a) {
    const float scaled_dual = float(double(n) / fit) * duals[a];
    for (size_t b = 0; b <= a; ++b) gradient[a][b] = scaled_dual * duals[b] - gradient[a][b];
  }
}

Slopes find_slopes(const Covariance& covariance, const Batch& batch, cpu::Buffer<float>& memory) {
  const auto padded = [](size_t size) {
    return cpu::divide_up(size, cpu::kColumnGrain) * cpu::kColumnGrain;
  };
  const size_t n = batch.n, k = batch.k, stride = cpu::padded_stride(padded(n));
  const Rows similar{memory.reserve(3 * n * stride), stride}, gradient = similar.from(n);
  find_gradient(covariance, batch, similar, gradient, similar.from(2 * n));

  const auto dot = cpu::select_target().dot;
  Slopes slopes{std::vector<double>(k), std::vector<double>(k)};
  std::vector<float> steepness(stride), terms(stride);
  std::vector<float> bounded_columns(k * stride), plain_columns(k * stride);
  for (size_t a = 0; a < n; ++a) {
    // A pair below the diagonal also stands for its mirror image, which cancels the ½.
    const size_t size = padded(a + 1);
    gradient[a][a] /= 2;
    std::fill(gradient[a] + a + 1, gradient[a] + size, 0.0f);
    const float detail = covariance.detail;
    for (size_t b = 0; b <= a; ++b) terms[b] = detail * sharpened(similar[a][b]);
    for (size_t b = 0; b <= a; ++b) steepness[b] = gradient[a][b] * (similar[a][b] + 8 * terms[b]);
    slopes.noise += gradient[a][a] * covariance.noise / batch.weights[a];
    slopes.detail += dot(gradient[a], terms.data(), size);
    for (size_t j = 0; j < k; ++j) {
      float* const bounded = &bounded_columns[j * stride];
      float* const plain = &plain_columns[j * stride];
      const float own = batch.bounded[a * k + j];
      bounded[a] = own;
      plain[a] = batch.plain[a * k + j];
      if (covariance.distance == Format::absolute_distance) {
        for (size_t b = 0; b < size; ++b) terms[b] = std::abs(bounded[b] - own);
      } else {
        for (size_t b = 0; b < size; ++b) terms[b] = (bounded[b] - own) * (bounded[b] - own);
      }
      slopes.distances[j] -= dot(steepness.data(), terms.data(), size);
      slopes.trends[j] += plain[a] * dot(gradient[a], plain, size);
    }
  }
  return slopes;
}

// Shuffled, and one a group if that leaves enough: copies would pass for fine detail.
std::vector<uint32_t> rows_to_learn_from(const Observations& data, std::span<const uint32_t> rows) {
  std::vector<uint32_t> all(rows.begin(), rows.end()), apart;
  Random random(0);
  shuffle(all, random);
  std::set<uint32_t> seen;
  for (const uint32_t row : all)
    if (seen.insert(data.groups[row]).second) apart.push_back(row);
  return apart.size() >= 48 ? apart : all;
}

std::vector<double> first_guesses(std::span<const float> relevance, size_t rows, double power) {
  std::vector<double> guesses;
  for (const float share : relevance)
    guesses.push_back(std::pow(share + 0.5 / double(rows), power));
  return guesses;
}

}  // namespace

Tuning::Tuning(Format distance, std::span<const float> relevance, size_t rows)
    : distance_(distance),
      distances_(first_guesses(relevance, rows, is_absolute() ? 0.35 : 0.25), 0.2,
                 is_absolute() ? 1 : 0.8),
      trends_(first_guesses(relevance, rows, is_absolute() ? 0.35 : 0.25), 0.3, 0.8) {}

Covariance Tuning::covariance(size_t rows) const {
  Covariance covariance{distance_, distances_.to_power(is_absolute() ? 1 : 0.5),
                        trends_.to_power(0.5), float(detail_.value()), float(noise_.value())};
  float variance = 1 + covariance.detail;
  for (const float trend : covariance.trends) variance += trend * trend;
  // Any less noise would drown in the rounding of floats.
  covariance.noise += variance * float(1e-6 * std::sqrt(double(rows)));
  return covariance;
}

void Tuning::learn(const Observations& data, std::span<const uint32_t> rows, size_t steps) {
  std::vector<uint32_t> queue = rows_to_learn_from(data, rows);
  const size_t batch_rows = std::min(kBatchRows, queue.size());
  cpu::Buffer<float> memory;
  for (AscentStep step{0, steps}; step.number < steps; ++step.number) {
    const Covariance current = covariance(rows.size());
    const Batch batch(data, std::span(queue).first(batch_rows), current);
    std::ranges::rotate(queue, queue.begin() + ptrdiff_t(batch_rows));
    const Slopes slopes = find_slopes(current, batch, memory);
    distances_.ascend(slopes.distances, step);
    trends_.ascend(slopes.trends, step);
    detail_.ascend(slopes.detail, step);
    noise_.ascend(slopes.noise * noise_.value() / current.noise, step);
  }
}

}  // namespace pfnrt
