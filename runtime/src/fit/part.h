// A model that scores features by itself, with no engine.
#pragma once

#include <memory>

#include "io/records.h"
#include "schema/table.h"
#include "workers.h"

namespace pfnrt {

class Part {
 public:
  virtual ~Part() = default;

  // Stored, and found again by read_part in fit_file.cpp.
  virtual std::string_view name() const = 0;
  virtual void write(RecordWriter& record) const = 0;

  virtual size_t outputs() const = 0;
  virtual std::vector<uint32_t> slots() const = 0;  // those that it reads; any order, with repeats

  // scores: rows × outputs. The table is row-major. Safe for many callers.
  virtual void score(const Table& features, float* scores, const Workers& workers) const = 0;
};

}  // namespace pfnrt
