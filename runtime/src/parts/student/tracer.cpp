#include "parts/student/tracer.h"

#include <algorithm>

#include "cpu/dispatch.h"

namespace pfnrt::student {
namespace {

constexpr size_t kTracesAtOnce = 4 * cpu::kRowGrain;

float mean_relu_slope(float from, float to) {
  const float rise = std::max(to, 0.0f) - std::max(from, 0.0f);
  return to == from ? float(to > 0) : rise / (to - from);
}

}  // namespace

Tracer::Tracer(const Weights& weights)
    : target_(cpu::select_target()), width_(weights.width()), outputs_(weights.outputs()) {
  for (const Layer& layer : weights.layers) {
    const cpu::ConstRows rows{layer.weights.data(), width_};
    const size_t count = layer.bias.size();
    forward_.emplace_back(target_, cpu::Format::float32, cpu::transposed(rows, count, width_));
    backward_.emplace_back(target_, cpu::Format::float32, cpu::as_is(rows, count, width_));
    biases_.push_back(layer.bias);
  }
}

size_t Tracer::products() const {
  return width_ * ((depth() - 1) * width_ + std::max(outputs_, cpu::kColumnGrain));
}

void Tracer::complete(float* traces, size_t count) const {
  thread_local cpu::Buffer<float> memory;
  const cpu::Rows active{memory.reserve(kTracesAtOnce * width_), width_};
  for (size_t first = 0; first < count; first += kTracesAtOnce) {
    const size_t rows = std::min(kTracesAtOnce, count - first);
    for (size_t l = 0; l < depth(); ++l) {
      const cpu::Rows sums = cpu::Rows{traces, stride()}.from(first, l * width_);
      for (size_t i = 0; i < rows; ++i)
        for (size_t unit = 0; unit < width_; ++unit)
          active[i][unit] = std::max(sums[i][unit], 0.0f);
      forward_[l].multiply(active, rows, sums.from(0, width_), cpu::Finish::store,
                           biases_[l].data());
    }
  }
}

const float* Tracer::trace_back(std::span<const TracePair> pairs, const float* slopes) const {
  thread_local cpu::Buffer<float> memory[2];
  cpu::ConstRows later{slopes, outputs_};
  for (size_t l = depth(); l-- > 0;) {
    const cpu::Rows earlier{memory[l % 2].reserve(pairs.size() * width_), width_};
    backward_[l].multiply(later, pairs.size(), earlier);
    for (size_t i = 0; i < pairs.size(); ++i) {
      const float *from = pairs[i].from + l * width_, *to = pairs[i].to + l * width_;
      for (size_t unit = 0; unit < width_; ++unit)
        earlier[i][unit] *= mean_relu_slope(from[unit], to[unit]);
    }
    later = earlier;
  }
  return later.data;
}

}  // namespace pfnrt::student
