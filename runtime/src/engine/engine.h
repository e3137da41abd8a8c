// What runs the network. An engine holds one fit's context, and knows nothing of recipes.
#pragma once

#include <functional>

#include "io/bytes.h"
#include "workers.h"

namespace pfnrt {

// Of the training rows that an engine encodes.
struct ContextShape {
  size_t members = 0, rows = 0, inputs = 0;
};

// Is told the share of a long job that is done. It may throw, to abandon the job.
using Report = std::function<void(double)>;

// A context as one engine holds it in memory. `layout` names all else that the bytes depend on.
struct Encoding {
  std::string layout = {}, precision = {};
  Bytes bytes = {};
};

class Engine {
 public:
  virtual ~Engine() = default;

  virtual double bytes_a_value() const = 0;  // of the context

  // rows: members × rows × inputs. This or `restore` is called once, before any query.
  virtual void encode(const float* rows, ContextShape shape, const Workers& workers,
                      const Report& report) = 0;

  // For a context that takes long to encode, so that a file can hold it. `restore` is false for one
  // in another layout.
  virtual Encoding encoding() const { return {}; }
  virtual bool restore(const Encoding&, ContextShape) { return false; }

  // rows: members × count × inputs; outputs: members × count × outputs. Safe for many callers.
  virtual void query(const float* rows, size_t count, float* outputs,
                     const Workers& workers) const = 0;

  // From the same rows, the first member's last vectors: count × the architecture's width.
  virtual void embed(const float* rows, size_t count, float* vectors,
                     const Workers& workers) const = 0;
};

}  // namespace pfnrt
