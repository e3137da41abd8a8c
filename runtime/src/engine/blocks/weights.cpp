#include "engine/blocks/weights.h"

#include <algorithm>

#include "io/records.h"

namespace pfnrt::native {

const float* Weights::tensor(const char* name, size_t count) const {
  const std::string_view bytes = sections.at(prefix + name).view();
  if (bytes.size() / sizeof(float) != count)
    fail<DamagedFile>("The file is damaged: '", prefix, name, "' has ",
                      bytes.size() / sizeof(float), " values instead of ", count);
  return reinterpret_cast<const float*>(bytes.data());
}

constexpr std::string_view kPrecisions[] = {"float32", "float16", "bfloat16", "int8", "int8"};

cpu::Format precision_named(std::string_view name) {
  const auto* const found = std::ranges::find(kPrecisions, name);
  if (found == std::end(kPrecisions))
    fail("precision must be float32, float16, bfloat16 or int8, not '", name, "'");
  return cpu::Format(found - kPrecisions);
}

std::string_view precision_name(cpu::Format precision) { return kPrecisions[size_t(precision)]; }

}  // namespace pfnrt::native
