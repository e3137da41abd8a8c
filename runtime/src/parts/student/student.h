// A small network that has learnt to answer as a slower model does.
#pragma once

#include "cpu/matrix.h"
#include "fit/part.h"
#include "parts/student/weights.h"

namespace pfnrt {

class Student : public Part {
 public:
  static constexpr std::string_view kName = "student";

  explicit Student(student::Weights weights);

  const student::Weights& weights() const { return weights_; }

  std::string_view name() const override { return kName; }
  std::vector<uint32_t> slots() const override;
  size_t outputs() const override { return weights_.outputs(); }
  void write(RecordWriter& out) const override { weights_.write(out); }
  // Allocates nothing once a thread is warm. A row's scores do not depend on its batch.
  void score(const Table& features, float* scores, const Workers& workers) const override;
  // Adds what one lookup gives the first layer, for the table's first row.
  void add_term(size_t lookup, const Table& features, float* sums) const;

 private:
  void score_block(const Table& features, float* scores) const;
  void read_out(const float* hidden, size_t rows, float* scores) const;

  student::Weights weights_;
  const cpu::Target& target_;
  std::vector<uint32_t> first_rows_;  // of each lookup, in the table
  cpu::Buffer<float> table_;          // aligned, and with a last row of zeros for blends to read
  std::vector<cpu::Matrix> layers_;
};

}  // namespace pfnrt
