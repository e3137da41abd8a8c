// What the C API's opaque pointers hold.
#pragma once

#include <atomic>
#include <mutex>

#include "c_api/calls.h"
#include "fit/predictor.h"
#include "fit/reasons.h"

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

// A program built on an older header passes a shorter struct, whose later fields keep their
// defaults.
pfnrt_options complete(const pfnrt_options* given_options);

pfnrt_classifier* start(Fit fit, const pfnrt_options& options);

}  // namespace pfnrt::c_api
