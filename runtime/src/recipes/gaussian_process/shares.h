// How much each expert counts, by its errors on held-out rows.
#pragma once

#include <array>
#include <span>

namespace pfnrt {

constexpr size_t kProcesses = 4, kHint = kProcesses;
using Parts = std::array<float, kProcesses + 1>;  // one for each process, and one for the hint

// Not negative, and adding up to 1. Where only some rows have a hint, only those count.
Parts learn_shares(std::span<const Parts> held_out, std::span<const float> targets,
                   std::span<const float> weights, size_t features);

}  // namespace pfnrt
