#include "cpu_limits.h"

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <thread>

#if defined(__linux__)
#include <sched.h>
#endif

namespace pfnrt {
namespace {

// Empty if it cannot be read.
std::string first_line(const std::string& path) {
  std::string line;
  std::getline(std::ifstream(path), line);
  return line;
}

// `limit` is two counts of microseconds, "QUOTA PERIOD". No quota is written as "max" or -1.
size_t whole_cpus(const std::string& limit) {
  long long quota, period;
  if (std::sscanf(limit.c_str(), "%lld %lld", &quota, &period) != 2) return 0;
  return quota > 0 && period > 0 ? size_t((quota - 1) / period + 1) : 0;
}

size_t tighter(size_t a, size_t b) { return a == 0 || b == 0 ? a + b : std::min(a, b); }

// A group has the files of either version 2 or version 1.
size_t quota_in(const std::string& folder) {
  return tighter(whole_cpus(first_line(folder + "/cpu.max")),
                 whole_cpus(first_line(folder + "/cpu.cfs_quota_us") + " " +
                            first_line(folder + "/cpu.cfs_period_us")));
}

// A container may see its own group at the mount point, under whatever name the host gives it.
size_t quota_of_lineage(const std::string& mount, std::string group) {
  size_t quota = quota_in(mount);
  for (; group.starts_with('/'); group.resize(group.rfind('/')))
    quota = tighter(quota, quota_in(mount + group));
  return quota;
}

size_t allowed_cpus() {
#if defined(__linux__)
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof allowed, &allowed) == 0) return CPU_COUNT(&allowed);
#endif
  return std::max(1u, std::thread::hardware_concurrency());
}

}  // namespace

size_t cgroup_quota(const std::string& root) {
  std::ifstream memberships(root + "/proc/self/cgroup");
  size_t quota = 0;
  // Each line is "ID:CONTROLLERS:GROUP". Version 2 names no controllers.
  for (std::string id, controllers, group; getline(memberships, id, ':');) {
    getline(getline(memberships, controllers, ':'), group);
    const bool has_cpu = (',' + controllers + ',').find(",cpu,") != std::string::npos;
    const std::string mount = root + (has_cpu ? "/sys/fs/cgroup/cpu" : "/sys/fs/cgroup");
    if (has_cpu || controllers.empty()) quota = tighter(quota, quota_of_lineage(mount, group));
  }
  return quota;
}

size_t available_cpus() {
  static const size_t quota = cgroup_quota();
  return tighter(allowed_cpus(), quota);
}

size_t environment_threads() {
  const char* const setting = std::getenv("OMP_NUM_THREADS");
  return setting ? size_t(std::max(0L, std::strtol(setting, nullptr, 10))) : 0;
}

}  // namespace pfnrt
