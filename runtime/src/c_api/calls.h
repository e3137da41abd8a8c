// What every call of the C API does: it checks its pointers, and turns an exception into a status.
#pragma once

#include "error.h"
#include "pfnrt/pfnrt.h"

namespace pfnrt::c_api {

// Only inside a catch block. It keeps the message for pfnrt_last_error.
pfnrt_status report_exception() noexcept;

template <class Action>
pfnrt_status guarded(const Action& action) noexcept {
  try {
    action();
    return PFNRT_OK;
  } catch (...) {
    return report_exception();
  }
}

template <class T>
T* given(T* pointer, const char* name) {
  if (!pointer) fail("The argument '", name, "' is NULL");
  return pointer;
}

}  // namespace pfnrt::c_api
