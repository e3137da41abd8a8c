#include "recipes/kernel_ridge/expert.h"

#include <numeric>

namespace pfnrt {
namespace {

using cpu::ConstRows;
using cpu::Format;
using cpu::Matrix;
using cpu::Rows;

std::vector<float> find_scales(const ExpertDesign& design, const ExpertData& data,
                               std::span<const float> weights) {
  std::vector<float> scales(data.features);
  for (size_t j = 0; j < data.features; ++j) scales[j] = std::pow(weights[j], design.weight_power);
  const bool absolute = design.kernel == Kernel::laplace;
  double typical = 0;  // distance of a pair, from that of each row to the centre
  for (size_t i = 0; i < data.rows; ++i) {
    for (size_t j = 0; j < data.features; ++j) {
      const double value = data.forms[design.form][i][j] * scales[j];
      typical += absolute ? 1.3 * std::abs(value) : 2 * value * value;
    }
  }
  const double factor = design.sharpness / std::max(typical / double(data.rows), 1e-12);
  for (float& scale : scales) scale *= float(absolute ? factor : std::sqrt(factor));
  return scales;
}

Format format_of(Kernel kernel) {
  if (kernel == Kernel::linear) return Format::float32;
  return kernel == Kernel::gaussian ? Format::squared_distance : Format::absolute_distance;
}

}  // namespace

Expert::Expert(const ExpertDesign& design, const ExpertData& data, std::span<const float> weights)
    : target_(data.target),
      design_(design),
      expands_squares_(data.expands_squares && design.kernel == Kernel::gaussian),
      classes_(data.classes),
      scales_(find_scales(design, data, weights)) {
  const size_t n = data.rows, stride = cpu::padded_stride(n);
  cpu::Buffer<float> point_memory, kernel_memory(n * stride);
  const Rows points = place(data.forms, n, point_memory), kernel{kernel_memory.data(), stride};
  keep_known(points, n);
  for (size_t first = 0; first < n; first += cpu::kRidgeBlock) {
    const size_t count = std::min(cpu::kRidgeBlock, n - first);
    compare(points.from(first), count, first + count, kernel.from(first));
  }
  auto solution = cpu::solve_ridge(data.target, kernel, n, design.penalty, data.targets,
                                   data.classes, data.ridge_rows);
  left_out_ = std::move(solution.left_out);
  solution_ = std::move(solution.duals);
  keep_duals(data, points);
}

Expert::Expert(const ExpertDesign& design, const ExpertData& data, RecordReader& record)
    : target_(data.target),
      design_(design),
      expands_squares_(data.expands_squares && design.kernel == Kernel::gaussian),
      classes_(data.classes),
      scales_(record.array<float>()),
      solution_(record.array<float>()) {
  require(scales_.size() == data.features && solution_.size() == data.rows * classes_,
          "an expert's sizes are wrong");
  cpu::Buffer<float> point_memory;
  const Rows points = place(data.forms, data.rows, point_memory);
  keep_known(points, data.rows);
  keep_duals(data, points);
}

void Expert::keep_known(ConstRows points, size_t count) {
  if (!expands_squares_) {
    known_ = Matrix(target_, format_of(design_.kernel), cpu::transposed(points, count, axes()));
    return;
  }
  const size_t k = axes();
  std::vector<float> memory(count * (k + 2));
  const Rows partners{memory.data(), k + 2};
  for (size_t i = 0; i < count; ++i) {
    for (size_t j = 0; j < k; ++j) partners[i][j] = -2 * points[i][j];
    partners[i][k] = points[i][k + 1];
    partners[i][k + 1] = 1;
  }
  known_ = Matrix(target_, Format::float32, cpu::transposed(partners, count, k + 2));
}

void Expert::keep_duals(const ExpertData& data, ConstRows points) {
  const size_t n = data.rows;
  if (design_.kernel != Kernel::linear) {
    std::fill_n(duals_.reserve(classes_ * padded_rows()), classes_ * padded_rows(), 0.0f);
    for (size_t i = 0; i < n; ++i)
      for (size_t c = 0; c < classes_; ++c) duals(c)[i] = solution_[i * classes_ + c];
    return;
  }
  std::vector<float> coefficients(axes() * data.classes);
  for (size_t i = 0; i < n; ++i)
    for (size_t j = 0; j < axes(); ++j)
      for (size_t c = 0; c < data.classes; ++c)
        coefficients[j * data.classes + c] += points[i][j] * solution_[i * classes_ + c];
  coefficients_ = Matrix(data.target, Format::float32,
                         cpu::as_is({coefficients.data(), data.classes}, axes(), data.classes));
  known_ = {};
}

// After the features comes a constant, which is a linear kernel's intercept.
Rows Expert::place(const ConstRows forms[2], size_t count, cpu::Buffer<float>& memory) const {
  const size_t k = scales_.size(), stride = cpu::padded_stride(k + 2);
  const Rows points{memory.reserve(std::max(count, kRecipeRows) * stride), stride};
  for (size_t i = 0; i < count; ++i) {
    for (size_t j = 0; j < k; ++j) points[i][j] = forms[design_.form][i][j] * scales_[j];
    points[i][k] = 1;
    if (expands_squares_)
      points[i][k + 1] = std::inner_product(points[i], points[i] + k, points[i], 0.0f);
  }
  return points;
}

// The similarities of points to the first `known` training rows.
void Expert::compare(ConstRows points, size_t count, size_t known, Rows out) const {
  const bool linear = design_.kernel == Kernel::linear;
  known_.slice(0, known).multiply(points, count, out,
                                  linear ? cpu::Finish::store : cpu::Finish::exp_of_negative);
}

void Expert::score(const ConstRows forms[2], size_t count, Rows out) const {
  thread_local cpu::Buffer<float> point_memory, kernel_memory;
  const Rows points = place(forms, count, point_memory);
  if (design_.kernel == Kernel::linear) return coefficients_.multiply(points, count, out);
  const size_t stride = cpu::padded_stride(padded_rows());
  const Rows found{kernel_memory.reserve(kRecipeRows * stride), stride};
  // The targets are centred, so of two classes one has the other's score with the opposite sign.
  const bool is_binary = classes_ == 2;
  known_.multiply(points, count, found,
                  is_binary ? cpu::Finish::store : cpu::Finish::exp_of_negative);
  for (size_t i = 0; i < count; ++i) {
    std::fill(found[i] + known_.columns, found[i] + padded_rows(), 0.0f);
    if (is_binary) {
      out[i][0] = target_.sum_similarities(found[i], duals(0), padded_rows(), 0);
      out[i][1] = -out[i][0];
    } else {
      for (size_t c = 0; c < classes_; ++c)
        out[i][c] = target_.dot(found[i], duals(c), padded_rows());
    }
  }
}

// The gradient of class c's score at x is proportional to Σᵢ k(x, xᵢ)·dualᵢc·(xᵢ - x). One product
// gives that sum's first part for every axis, and through the constant axis its second.
std::vector<float> Expert::slopes(const ExpertData& data) const {
  const size_t n = data.rows, k = data.features, width = data.classes * (k + 1);
  cpu::Buffer<float> point_memory;
  const Rows points = place(data.forms, n, point_memory);
  std::vector<float> terms(n * width), near(kRecipeRows * n), sums(kRecipeRows * width);
  for (size_t i = 0; i < n * data.classes; ++i)
    for (size_t j = 0; j <= k; ++j)
      terms[i * (k + 1) + j] = duals(i % classes_)[i / classes_] * points[i / classes_][j];
  const Matrix packed(data.target, Format::float32, cpu::as_is({terms.data(), width}, n, width));

  std::vector<float> slopes(k);
  for (size_t first = 0; first < n; first += kRecipeRows) {
    const size_t count = std::min(kRecipeRows, n - first);
    compare(points.from(first), count, n, {near.data(), n});
    packed.multiply({near.data(), n}, count, {sums.data(), width});
    for (size_t i = 0; i < count * data.classes; ++i) {
      const float* sum = &sums[i * (k + 1)];
      for (size_t j = 0; j < k; ++j) {
        const float gradient = sum[j] - sum[k] * points[first + i / data.classes][j];
        slopes[j] += gradient * gradient;
      }
    }
  }
  for (float& slope : slopes) slope = std::sqrt(slope);
  return slopes;
}

}  // namespace pfnrt
