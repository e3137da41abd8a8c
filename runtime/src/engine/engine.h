// What runs the network. An engine holds one fit's context, and knows nothing of recipes.
#pragma once

#include "workers.h"

namespace pfnrt {

class Engine {
 public:
  virtual ~Engine() = default;

  // rows: members × count × inputs. Called once, before any query.
  virtual void encode(const float* rows, size_t members, size_t count, const Workers& workers) = 0;

  // rows: members × count × inputs; outputs: members × count × outputs. Safe for many callers.
  virtual void query(const float* rows, size_t count, float* outputs,
                     const Workers& workers) const = 0;
};

}  // namespace pfnrt
