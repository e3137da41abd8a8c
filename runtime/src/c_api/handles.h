// What the C API's calls share: the handles, checks of pointers, and a status for each exception.
#pragma once

#include <atomic>
#include <mutex>

#include "fit/predictor.h"
#include "fit/reasons.h"
#include "pfnrt/pfnrt.h"

struct pfnrt_model {
  std::shared_ptr<const pfnrt::Model> model;
};

struct pfnrt_classifier {
  pfnrt::Predictor predictor;
  bool refuses_unseen;
  mutable std::vector<std::atomic<uint64_t>> unseen;  // by column
  mutable std::mutex reasons_mutex = {};
  mutable std::optional<pfnrt::Reasons> reasons = {};  // made on first use
};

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

// A program built on an older header passes a shorter struct, whose later fields keep their
// defaults.
pfnrt_options complete(const pfnrt_options* given_options);

pfnrt_classifier* start(Fit fit, const pfnrt_options& options);

}  // namespace pfnrt::c_api
