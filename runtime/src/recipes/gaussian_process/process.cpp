#include "recipes/gaussian_process/process.h"

#include <cmath>
#include <set>

#include "random.h"
#include "recipes/recipe.h"

namespace pfnrt {
namespace {

using cpu::Matrix;
using cpu::Rows;

constexpr size_t kFewestCentres = 64, kRowsACentre = 3;
// Fewer centres may raise the held-out squared error by this factor. The average with the other
// processes and the trees makes up for most of that.
constexpr double kCentresError = 1.04;

size_t padded(size_t rows) { return cpu::divide_up(rows, cpu::kColumnGrain) * cpu::kColumnGrain; }

void add_detail(float* similarities, size_t count, float detail) {
  for (size_t i = 0; i < count; ++i) similarities[i] += detail * sharpened(similarities[i]);
}

double squared_error(const Batch& batch, std::span<const float> left_out) {
  double total = 0;
  for (size_t i = 0; i < batch.n; ++i)
    total += batch.weights[i] * std::pow(left_out[i] - batch.targets[i], 2);
  return total;
}

// In a random order, in which a row comes early in proportion to its leverage. That owes nothing to
// the targets, and favours the rows that have few neighbours to stand for them.
std::vector<uint32_t> by_leverage(std::span<const uint32_t> rows, const Batch& batch, float noise,
                                  const cpu::RidgeSolution& solution) {
  Random random;
  std::vector<std::pair<double, uint32_t>> draws;
  for (size_t i = 0; i < batch.n; ++i) {
    const float fitted_error = noise / batch.weights[i] * solution.duals[i];
    const float leverage = 1 - fitted_error / (batch.targets[i] - solution.left_out[i]);
    const double wait = -std::log((double(random() >> 32) + 0.5) * 0x1p-32);
    draws.emplace_back(wait / std::fmax(leverage, 1e-4f), rows[i]);
  }
  std::ranges::sort(draws);
  std::vector<uint32_t> order;
  for (const auto& draw : draws) order.push_back(draw.second);
  return order;
}

}  // namespace

Process::Process(Covariance covariance, const Observations& data, std::span<const uint32_t> rows,
                 std::span<float> left_out)
    : scales_(covariance.scales), detail_(covariance.detail) {
  const Batch batch(data, rows, covariance);
  const size_t n = batch.n, stride = cpu::padded_stride(n);
  mean_ = batch.mean;

  const cpu::Buffer<float> memory(n * stride);
  const Rows matrix{memory.data(), stride};
  cpu::RidgeSolution solution;
  float noise = 0;
  // Rounding can break the factorisation of a nearly singular matrix; more noise mends it.
  for (const float factor : {1.0f, 30.0f, 1e3f, 1e6f}) {
    noise = factor * covariance.noise;
    fill_covariances(batch, covariance.distance, n, matrix);
    solution = cpu::solve_ridge(*target_, matrix, n, noise, {batch.targets.data(), 1}, 1,
                                {batch.weights, batch.groups});
    if (std::ranges::all_of(solution.left_out, [](float value) { return std::abs(value) < 1e3f; }))
      break;
  }

  // The solver for fewer centres leaves out single rows, which says nothing of rows in groups.
  const bool has_groups = std::set(batch.groups.begin(), batch.groups.end()).size() < n;
  const std::vector<uint32_t> order = by_leverage(rows, batch, noise, solution);
  const Batch ordered(data, order, covariance);
  const double allowed_error = kCentresError * squared_error(batch, solution.left_out);
  for (size_t centres = kFewestCentres; !has_groups && centres * kRowsACentre <= n; centres *= 2) {
    fill_covariances(ordered, covariance.distance, centres, matrix);
    const cpu::RidgeSolution fewer =
        cpu::solve_on_centres(*target_, matrix, centres, noise, ordered.targets, ordered.weights);
    if (!(squared_error(ordered, fewer.left_out) < allowed_error)) continue;
    for (size_t i = 0; i < n; ++i) left_out[order[i]] = mean_ + fewer.left_out[i];
    keep(ordered, covariance, fewer.duals);
    return;
  }
  keep(batch, covariance, solution.duals);

  // The solver's left-out predictions are those of exact arithmetic. On a target without noise,
  // rounding is the larger error, so each also gets what rounding does to the row's fitted value.
  for (size_t first = 0; first < n; first += kRecipeRows)
    predict(data.points, rows.subspan(first, std::min(kRecipeRows, n - first)), left_out.data());
  for (size_t i = 0; i < n; ++i) {
    const float exact_fit = batch.targets[i] - noise / batch.weights[i] * duals_[i];
    left_out[rows[i]] += solution.left_out[i] - exact_fit;
  }
}

// The centres are the batch's first rows, one for each dual.
void Process::keep(const Batch& batch, const Covariance& covariance, std::vector<float> duals) {
  const size_t centres = duals.size(), k = batch.k;
  for (size_t j = 0; j < k; ++j) {
    double sum = 0;
    for (size_t i = 0; i < centres; ++i) sum += double(duals[i]) * batch.plain[i * k + j];
    slopes_.push_back(float(sum) * covariance.trends[j]);
  }
  duals_ = std::move(duals);
  duals_.resize(padded(centres));
  points_.assign(batch.bounded.data(), batch.bounded.data() + centres * k);
  pack(covariance.distance, centres);
}

Process::Process(RecordReader& record, cpu::Format distance, size_t features) {
  fields(record);
  const size_t n = points_.size() / features;
  require(scales_.size() == features && slopes_.size() == features && n > 0 &&
              points_.size() == n * features && duals_.size() == padded(n),
          "a Gaussian process has the wrong sizes");
  pack(distance, n);
}

void Process::pack(cpu::Format distance, size_t rows) {
  const size_t k = scales_.size();
  known_ = Matrix(*target_, distance, cpu::transposed({points_.data(), k}, rows, k));
}

// Of each row with the first `centres`, in the blocks that the solvers read.
void Process::fill_covariances(const Batch& batch, cpu::Format distance, size_t centres,
                               Rows matrix) const {
  const cpu::ConstRows bounded{batch.bounded.data(), batch.k}, plain{batch.plain.data(), batch.k};
  const Matrix curves(*target_, distance, cpu::transposed(bounded, centres, batch.k));
  const Matrix lines(*target_, cpu::Format::float32, cpu::transposed(plain, centres, batch.k));
  for (size_t first = 0; first < batch.n; first += cpu::kRidgeBlock) {
    const size_t count = std::min(cpu::kRidgeBlock, batch.n - first);
    const size_t end = centres < batch.n ? centres : first + count;
    const Rows block = matrix.from(first);
    curves.slice(0, end).multiply(bounded.from(first), count, block, cpu::Finish::exp_of_negative);
    for (size_t i = 0; i < count; ++i) add_detail(block[i], end, detail_);
    lines.slice(0, end).multiply(plain.from(first), count, block, cpu::Finish::accumulate);
  }
}

void Process::predict(const Points& points, std::span<const uint32_t> rows, float* out) const {
  thread_local cpu::Buffer<float> point_memory, distance_memory;
  const size_t k = points.features, stride = cpu::padded_stride(duals_.size());
  const Rows placed{point_memory.reserve(kRecipeRows * k), k};
  const Rows distances{distance_memory.reserve(kRecipeRows * stride), stride};
  for (size_t i = 0; i < rows.size(); ++i)
    for (size_t j = 0; j < k; ++j) placed[i][j] = points.bounded[rows[i]][j] * scales_[j];
  known_.multiply(placed, rows.size(), distances);
  for (size_t i = 0; i < rows.size(); ++i) {
    std::fill(distances[i] + known_.columns, distances[i] + duals_.size(), 0.0f);
    float sum =
        mean_ + target_->sum_similarities(distances[i], duals_.data(), duals_.size(), detail_);
    for (size_t j = 0; j < k; ++j) sum += slopes_[j] * points.plain[rows[i]][j];
    out[rows[i]] = sum;
  }
}

}  // namespace pfnrt
