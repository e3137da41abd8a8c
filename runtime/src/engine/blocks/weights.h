// Where each part of a network finds its tensors, and the form in which it packs them.
#pragma once

#include "cpu/target.h"
#include "engine/idle_matrices.h"

namespace pfnrt::native {

// The tensors whose names start with `prefix`. Without a target, a part packs nothing, and only
// checks that its tensors are there. That is how a model's file is checked when it is opened.
struct Weights {
  Weights operator/(std::string_view name) const {
    return {sections, target, precision, idle, prefix + std::string(name) + "."};
  }
  Weights operator/(size_t index) const { return *this / std::to_string(index); }
  // For a part that is small and sensitive.
  Weights in_float32() const { return {sections, target, cpu::Format::float32, idle, prefix}; }
  Weights unpacked() const { return {.sections = sections, .prefix = prefix}; }

  const float* tensor(const char* name, size_t count) const;
  // The tensor "weight", if it is large, may be read only while the result lives.
  [[nodiscard]] std::shared_ptr<const void> hold_weight() const {
    return idle ? idle->hold(sections.at(prefix + "weight").view()) : nullptr;
  }

  const Sections& sections;
  const cpu::Target* target = nullptr;
  cpu::Format precision = cpu::Format::float32;
  IdleMatrices* idle = nullptr;
  std::string prefix = {};
};

// float32, float16, bfloat16 or int8.
cpu::Format precision_named(std::string_view name);
std::string_view precision_name(cpu::Format precision);

}  // namespace pfnrt::native
