// The pieces that networks are made of: as they lie in a weights file, and packed for the kernels.
#pragma once

#include "cpu/matrix.h"
#include "io/records.h"
#include "io/sections.h"
#include "workers.h"

namespace pfnrt {

const float* find_tensor(const Sections& weights, const std::string& name, size_t count);

// A linear map has an (inputs × outputs) weight; a norm has one input, and `outputs` gains.
struct Layer {
  static Layer find(const Sections& weights, const std::string& name, size_t inputs,
                    size_t outputs);

  const float* weight = nullptr;
  const float* bias = nullptr;
  size_t inputs = 0, outputs = 0;
};

// An operation on fewer bytes is over before another thread could help.
constexpr size_t kSharedBytes = 512 << 10;

class Linear {
 public:
  Linear() = default;
  // `scale` multiplies the map's result.
  Linear(const Layer& layer, const cpu::Target& target, cpu::Format format, float scale = 1);

  // The workers share the outputs.
  void apply(cpu::ConstRows rows, size_t count, cpu::Rows out,
             cpu::Finish finish = cpu::Finish::store,
             const Workers& workers = Workers::serial()) const;

 private:
  cpu::Matrix weight_;
  std::vector<float> bias_;
};

// float32, float16, bfloat16 or int8.
cpu::Format precision_named(std::string_view name);
std::string_view precision_name(cpu::Format precision);
double bytes_a_value(cpu::Format precision);

inline cpu::Rows rows_in(cpu::Buffer<float>& memory, size_t count, size_t width) {
  const size_t stride = cpu::padded_stride(width);
  return {memory.reserve(count * stride), stride};
}

}  // namespace pfnrt
