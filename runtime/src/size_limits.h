// The largest tables and ensembles that a fit takes. docs/tables.md lists them.
#pragma once

#include <cstddef>
#include <string>

namespace pfnrt {

constexpr size_t kRowLimit = 50'000'000, kColumnLimit = 50'000, kClassLimit = 500;
constexpr size_t kMemberLimit = 4096;
// Of any one size in a model's file, such as its outputs, so that no product of sizes overflows.
constexpr size_t kNetworkSizeLimit = 1 << 14;
constexpr double kMemoryLimit = 16.0 * (1 << 30);  // bytes, for the table and for the context

// Both throw OverLimit. They are cheap, so that a caller can ask before it converts a table.
void check_limits(size_t rows, size_t columns, size_t classes);
void check_bytes(double bytes, const std::string& what, const char* advice);

}  // namespace pfnrt
