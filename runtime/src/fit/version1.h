// Fitted files of format version 1, which hold training rows and no fitted state.
#pragma once

#include "fit/fit.h"

namespace pfnrt {

Fit refit_version1(const Sections& sections, std::shared_ptr<const Model> model,
                   const Workers& workers);

}  // namespace pfnrt
