#include "engine/layers.h"

namespace pfnrt {

const float* find_tensor(const Sections& weights, const std::string& name, size_t count) {
  const std::string_view bytes = weights.at(name).view();
  if (bytes.size() / sizeof(float) != count)
    fail<DamagedFile>("The file is damaged: '", name, "' has ", bytes.size() / sizeof(float),
                      " values instead of ", count);
  return reinterpret_cast<const float*>(bytes.data());
}

Layer Layer::find(const Sections& weights, const std::string& name, size_t inputs, size_t outputs) {
  return {find_tensor(weights, name + ".weight", inputs * outputs),
          find_tensor(weights, name + ".bias", outputs), inputs, outputs};
}

Linear::Linear(const Layer& layer, const cpu::Target& target, cpu::Format format, float scale)
    : bias_(layer.bias, layer.bias + layer.outputs) {
  std::vector<float> scaled;
  if (scale != 1) scaled.assign(layer.weight, layer.weight + layer.inputs * layer.outputs);
  for (float& value : scaled) value *= scale;
  for (float& value : bias_) value *= scale;
  const cpu::ConstRows rows{scaled.empty() ? layer.weight : scaled.data(), layer.outputs};
  weight_ = {target, format, cpu::as_is(rows, layer.inputs, layer.outputs)};
}

void Linear::apply(cpu::ConstRows rows, size_t count, cpu::Rows out, cpu::Finish finish,
                   const Workers& workers) const {
  if (workers.threads() == 1 || weight_.bytes() < kSharedBytes / 2)
    return weight_.multiply(rows, count, out, finish, bias_.data());
  workers.for_ranges(weight_.columns, 2 * cpu::kColumnGrain, 1024, [&](size_t first, size_t size) {
    weight_.slice(first, size).multiply(rows, count, out.from(0, first), finish, &bias_[first]);
  });
}

constexpr std::string_view kPrecisions[] = {"float32", "float16", "bfloat16", "int8"};  // by Format

cpu::Format precision_named(std::string_view name) {
  const auto* const found = std::ranges::find(kPrecisions, name);
  if (found == std::end(kPrecisions))
    fail("precision must be float32, float16, bfloat16 or int8, not '", name, "'");
  return cpu::Format(found - kPrecisions);
}

std::string_view precision_name(cpu::Format precision) { return kPrecisions[size_t(precision)]; }

double bytes_a_value(cpu::Format precision) {
  return precision == cpu::Format::float32 ? 4 : precision == cpu::Format::int8 ? 1 : 2;
}

}  // namespace pfnrt
