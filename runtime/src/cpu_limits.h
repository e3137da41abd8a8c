// How many CPUs this process may keep busy.
#pragma once

#include <cstddef>
#include <string>

namespace pfnrt {

// Those that it may run on, or its container's quota if that is less.
size_t available_cpus();

// The tightest quota on the process's control group and its ancestors, rounded up to whole CPUs.
// 0 if there is none. /proc and /sys are looked for under `root`.
size_t cgroup_quota(const std::string& root = "");

// The outermost level of OMP_NUM_THREADS, which joblib and Dask set for their workers. 0 if unset.
size_t environment_threads();

}  // namespace pfnrt
