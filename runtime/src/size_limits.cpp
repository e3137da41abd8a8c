#include "size_limits.h"

#include <iomanip>

#include "error.h"

namespace pfnrt {

void check_limits(size_t rows, size_t columns, size_t classes) {
  const auto check = [](size_t count, size_t limit, const char* what) {
    if (count > limit) fail<OverLimit>("Got ", count, " ", what, ", over the limit of ", limit);
  };
  check(rows, kRowLimit, "training rows");
  check(columns, kColumnLimit, "columns");
  check(classes, kClassLimit, "classes");
  check_bytes(double(rows) * double(columns) * sizeof(double),
              "A table of " + std::to_string(rows) + " by " + std::to_string(columns),
              "fit on a sample of its rows");
}

void check_bytes(double bytes, const std::string& what, const char* advice) {
  if (bytes > kMemoryLimit)
    fail<OverLimit>(std::fixed, std::setprecision(1), what, " would take ", bytes / (1 << 30),
                    " GiB, over the limit of ", kMemoryLimit / (1 << 30), " GiB: ", advice);
}

}  // namespace pfnrt
