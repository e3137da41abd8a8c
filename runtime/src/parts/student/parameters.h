// The pieces of a student while it is trained. Each takes its own step, so threads share them out.
#pragma once

#include <span>
#include <vector>

#include "cpu/matrix.h"
#include "parts/student/weights.h"
#include "random.h"

namespace pfnrt::student {

// One step of Adam, with the corrections for its first steps already in `rate`.
struct Step {
  float rate, shrink;

  // The rate rises over the first steps, and then falls in a line to zero.
  static Step at(size_t step, size_t steps);
};

// A monotone student's hidden units take turns: the even ones never fall as a constrained slot
// moves in its direction, and the odd ones never rise. Each weight keeps the sign that this needs.
// With units of both kinds, the answer may still be convex in places and concave in others.
std::vector<float> unit_signs(size_t width);

struct Parameters {
  std::vector<float> values, gradient, momentum, square;  // the last two are running means

  // Uniform noise with a standard deviation of `spread`.
  Parameters(size_t count, float spread, Random& random);
  void descend(Step step);
  // The values are a matrix with a column for each hidden unit. A row whose sign is 0 is free.
  void keep_signs(std::span<const float> row_signs);
};

// One lookup's rows of the table. A number's rows are a line in its `trend`, plus a running sum of
// learnt increments: so every example teaches all of them, and they stay smooth where few fall.
// All rows but the gap's are centred on the examples, so a gap that was never shown is neutral.
class Embedding {
 public:
  // `shares` is the part of the examples that falls on each row, and `spread` the starting size.
  // `direction` is 1 or -1 for a constrained lookup, whose rows are then in order, and otherwise 0.
  Embedding(const Lookup& lookup, float direction, std::vector<float> shares, size_t width,
            float spread, Random& random);

  size_t rows() const { return shares_.size(); }
  void write_rows(float* table) const;
  // `slopes` is the gradient of the first hidden layer, a row for each blend.
  void learn(const cpu::Target& target, const float* slopes, std::span<const cpu::Blend> blends,
             Step step);

 private:
  size_t width_;
  std::vector<float> shares_;
  std::vector<float> trend_;  // by row; empty for a category without order
  std::vector<float> signs_;  // by row of own_; empty if it is free
  float increment_;           // the size of one unit of an increment
  Parameters own_;            // a row for each of the table's, then the line's direction
};

class Dense {
 public:
  // `signs` has one for each output of a monotone student, and is otherwise empty.
  Dense(const cpu::Target& target, size_t inputs, size_t outputs, std::vector<float> signs,
        float spread, Random& random);

  Layer layer() const { return {weights_.values, bias_.values}; }
  void forward(const float* in, size_t rows, float* out) const;
  // The gradient of the inputs, from that of the outputs.
  void backward(const float* slopes, size_t rows, float* out) const;
  void learn(const float* in, const float* slopes, size_t rows, Step step);

 private:
  cpu::Matrix pack(const cpu::Source& of) const { return {*target_, cpu::Format::float32, of}; }
  void pack_weights();

  const cpu::Target* target_;
  size_t inputs_, outputs_;
  std::vector<float> signs_;
  Parameters weights_, bias_;
  cpu::Matrix forward_, backward_;
  cpu::Buffer<float> slopes_by_output_;
};

// bias.gradient = the sum of the rows of `slopes`, and then a step.
void learn_bias(Parameters& bias, const float* slopes, size_t rows, Step step);

}  // namespace pfnrt::student
