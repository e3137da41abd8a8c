#include "recipes/gaussian_process/process.h"

#include <cmath>

#include "recipes/recipe.h"

namespace pfnrt {
namespace {

using cpu::Matrix;
using cpu::Rows;

size_t padded(size_t rows) { return cpu::divide_up(rows, cpu::kColumnGrain) * cpu::kColumnGrain; }

void add_detail(float* similarities, size_t count, float detail) {
  for (size_t i = 0; i < count; ++i) similarities[i] += detail * sharpened(similarities[i]);
}

}  // namespace

Process::Process(Covariance covariance, const Observations& data, std::span<const uint32_t> rows,
                 std::span<float> left_out)
    : scales_(covariance.scales), detail_(covariance.detail) {
  const Batch batch(data, rows, covariance);
  const size_t n = batch.n, k = batch.k, stride = cpu::padded_stride(n);
  points_ = batch.bounded;
  mean_ = batch.mean;
  pack(covariance.distance, n);

  const cpu::Buffer<float> memory(n * stride);
  cpu::RidgeSolution solution;
  float noise = 0;
  // Rounding can break the factorisation of a nearly singular matrix; more noise mends it.
  for (const float factor : {1.0f, 30.0f, 1e3f, 1e6f}) {
    noise = factor * covariance.noise;
    fill_covariances(batch, {memory.data(), stride});
    solution = cpu::solve_ridge(*target_, {memory.data(), stride}, n, noise,
                                {batch.targets.data(), 1}, 1, {batch.weights, batch.groups});
    if (std::ranges::all_of(solution.left_out, [](float value) { return std::abs(value) < 1e3f; }))
      break;
  }
  duals_ = std::move(solution.duals);
  for (size_t j = 0; j < k; ++j) {
    double sum = 0;
    for (size_t i = 0; i < n; ++i) sum += double(duals_[i]) * batch.plain[i * k + j];
    slopes_.push_back(float(sum) * covariance.trends[j]);
  }
  duals_.resize(padded(n));

  // The solver's left-out predictions are those of exact arithmetic. On a target without noise,
  // rounding is the larger error, so each also gets what rounding does to the row's fitted value.
  for (size_t first = 0; first < n; first += kRecipeRows)
    predict(data.points, rows.subspan(first, std::min(kRecipeRows, n - first)), left_out.data());
  for (size_t i = 0; i < n; ++i) {
    const float exact_fit = batch.targets[i] - noise / batch.weights[i] * duals_[i];
    left_out[rows[i]] += solution.left_out[i] - exact_fit;
  }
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

// Only the blocks that the solver reads.
void Process::fill_covariances(const Batch& batch, Rows matrix) const {
  const cpu::ConstRows bounded{batch.bounded.data(), batch.k}, plain{batch.plain.data(), batch.k};
  const Matrix lines(*target_, cpu::Format::float32, cpu::transposed(plain, batch.n, batch.k));
  for (size_t first = 0; first < batch.n; first += cpu::kRidgeBlock) {
    const size_t count = std::min(cpu::kRidgeBlock, batch.n - first), end = first + count;
    const Rows block = matrix.from(first);
    known_.slice(0, end).multiply(bounded.from(first), count, block, cpu::Finish::exp_of_negative);
    for (size_t i = 0; i < count; ++i) add_detail(block[i], end, detail_);
    lines.slice(0, end).multiply(plain.from(first), count, block, cpu::Finish::accumulate);
  }
}

void Process::predict(const Points& points, std::span<const uint32_t> rows, float* out) const {
  thread_local cpu::Buffer<float> point_memory, similarity_memory;
  const size_t k = points.features, n = known_.columns, stride = cpu::padded_stride(duals_.size());
  const Rows placed{point_memory.reserve(kRecipeRows * k), k};
  const Rows similar{similarity_memory.reserve(kRecipeRows * stride), stride};
  for (size_t i = 0; i < rows.size(); ++i)
    for (size_t j = 0; j < k; ++j) placed[i][j] = points.bounded[rows[i]][j] * scales_[j];
  known_.multiply(placed, rows.size(), similar, cpu::Finish::exp_of_negative);
  for (size_t i = 0; i < rows.size(); ++i) {
    add_detail(similar[i], n, detail_);
    std::fill(similar[i] + n, similar[i] + duals_.size(), 0.0f);
    float sum = mean_ + target_->dot(similar[i], duals_.data(), duals_.size());
    for (size_t j = 0; j < k; ++j) sum += slopes_[j] * points.plain[rows[i]][j];
    out[rows[i]] = sum;
  }
}

}  // namespace pfnrt
