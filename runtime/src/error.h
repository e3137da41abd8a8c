#pragma once

#include <sstream>
#include <stdexcept>
#include <string>

namespace pfnrt {

// Bad arguments and bad data are std::invalid_argument. These two let callers tell more apart.
struct DamagedFile : std::invalid_argument {
  using std::invalid_argument::invalid_argument;
};
struct OverLimit : std::invalid_argument {
  using std::invalid_argument::invalid_argument;
};

template <class Error = std::invalid_argument, class... Parts>
[[noreturn]] void fail(const Parts&... parts) {
  std::ostringstream message;
  (message << ... << parts);
  throw Error(message.str());
}

}  // namespace pfnrt
