// How one slot of a row's features picks rows of the student's table.
#pragma once

#include <cstdint>
#include <vector>

#include "cpu/matrix.h"
#include "io/records.h"
#include "schema/table.h"

namespace pfnrt::student {

// Its first row stands for a gap. A number has a row for each knot, is linear between them and
// constant beyond them. A category has a row for each level, which rare levels may share.
struct Lookup {
  uint32_t slot;
  std::vector<double> knots;         // rising; empty for a category
  std::vector<uint32_t> level_rows;  // by code; empty for a number

  bool is_number() const { return !knots.empty(); }
  bool is_sound() const;
  size_t rows() const;

  // Writes a blend for each row of `features`. This lookup's rows start at `first_row`.
  void locate(const Table& features, uint32_t first_row, cpu::Strided<cpu::Blend> out) const;

  void fields(auto& record) { record(slot, knots, level_rows); }
};

}  // namespace pfnrt::student
