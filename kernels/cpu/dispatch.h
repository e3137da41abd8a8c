// The choice of instruction set.
#pragma once

#include <vector>

#include "cpu/target.h"

namespace pfnrt::cpu {

// Those that this CPU can run, fastest first.
const std::vector<const Target*>& runnable_targets();

// The fastest, or the one that PFNRT_ISA names. Throws std::invalid_argument if that cannot run.
const Target& select_target();

}  // namespace pfnrt::cpu
