// Reads quotas from imitations of /proc and /sys, made in the working folder.
#include <cstdio>
#include <filesystem>
#include <utility>
#include <vector>

#include "check.h"
#include "cpu_limits.h"

namespace {

// `files` are under /sys/fs/cgroup.
size_t quota(const char* memberships, std::vector<std::pair<std::string, const char*>> files) {
  const std::filesystem::path root = "imitated_root";
  std::filesystem::remove_all(root);
  files.emplace_back("../../../proc/self/cgroup", memberships);
  for (const auto& [name, text] : files) {
    const auto path = (root / "sys/fs/cgroup" / name).lexically_normal();
    std::filesystem::create_directories(path.parent_path());
    std::FILE* const file = std::fopen(path.string().c_str(), "wb");
    CHECK(file && std::fputs(text, file) >= 0 && std::fclose(file) == 0);
  }
  return pfnrt::cgroup_quota(root.string());
}

void test_version_2() {
  CHECK(quota("0::/\n", {{"cpu.max", "max 100000\n"}}) == 0);
  CHECK(quota("0::/\n", {{"cpu.max", "200000 100000\n"}}) == 2);
  CHECK(quota("0::/\n", {{"cpu.max", "250000 100000\n"}}) == 3);
  CHECK(quota("0::/\n", {{"cpu.max", "1000 100000\n"}}) == 1);
  CHECK(quota("0::/pod/a:b\n", {{"pod/cpu.max", "4 1\n"}, {"pod/a:b/cpu.max", "max 1\n"}}) == 4);
  CHECK(quota("0::/pod/a:b", {{"pod/cpu.max", "4 1\n"}, {"pod/a:b/cpu.max", "3 1\n"}}) == 3);
  CHECK(quota("0::/mine\n", {{"other/cpu.max", "1 1\n"}}) == 0);
}

void test_version_1() {
  const auto limited_to = [](const char* memberships, const std::string& group, const char* time) {
    return quota(memberships, {{"cpu" + group + "/cpu.cfs_quota_us", time},
                               {"cpu" + group + "/cpu.cfs_period_us", "100000\n"}});
  };
  CHECK(limited_to("5:memory:/\n4:cpu,cpuacct:/job\n0::/\n", "/job", "300000\n") == 3);
  CHECK(limited_to("4:cpu:/docker/abc\n", "", "100000\n") == 1);
  CHECK(limited_to("4:cpu:/\n", "", "-1\n") == 0);
  CHECK(limited_to("3:cpuset:/job\n4:cpu:/\n", "/job", "100000\n") == 0);
}

}  // namespace

int main() {
  test_version_2();
  test_version_1();
  CHECK(quota("nonsense\n\n:\n0::/\n", {{"cpu.max", "5 0\n"}}) == 0);
  CHECK(pfnrt::cgroup_quota("nowhere") == 0);
}
