#include "c_api/calls.h"

#include <cstdio>
#include <filesystem>

namespace {

thread_local char last_error[1024];  // not a string, so that reporting cannot run out of memory

}  // namespace

pfnrt_status pfnrt::c_api::report_exception() noexcept {
  const auto report = [](pfnrt_status status, const std::exception& error) {
    std::snprintf(last_error, sizeof last_error, "%s", error.what());
    return status;
  };
  try {
    throw;
  } catch (const DamagedFile& error) {
    return report(PFNRT_DAMAGED_FILE, error);
  } catch (const OverLimit& error) {
    return report(PFNRT_OVER_LIMIT, error);
  } catch (const std::invalid_argument& error) {
    return report(PFNRT_INVALID_ARGUMENT, error);
  } catch (const std::filesystem::filesystem_error& error) {
    return report(PFNRT_IO_ERROR, error);
  } catch (const std::bad_alloc& error) {
    return report(PFNRT_OUT_OF_MEMORY, error);
  } catch (const std::exception& error) {
    return report(PFNRT_INTERNAL_ERROR, error);
  }
}

const char* pfnrt_version() { return PFNRT_VERSION; }

const char* pfnrt_last_error() { return last_error; }
