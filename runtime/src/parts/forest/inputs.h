// How the slots of a feature row become the bytes that trees compare.
#pragma once

#include "io/records.h"
#include "schema/table.h"

namespace pfnrt {

// A value's place is the number of cuts below it.
struct CutSlot {
  uint32_t slot;
  std::vector<double> cuts;  // ascending

  size_t places() const { return cuts.size() + 1; }
  bool operator==(const CutSlot&) const = default;
  void fields(auto& record) { record(slot, cuts); }
};

// A slot may feed several.
struct ForestInput {
  CutSlot source;
  std::vector<uint8_t> bins;            // by place; for a pair, source's places × partner's
  uint8_t gap;                          // the byte if a value is NaN
  std::optional<CutSlot> partner = {};  // of a pair
  bool repeats_source = false;          // of the input before it, so that one search serves both
};

// Input j of row i goes to bytes[j * stride + i], as `signed_byte`. At most cpu::kTreeRows rows.
void bin_inputs(std::span<const ForestInput> inputs, const Table& features, int8_t* bytes,
                size_t stride);

// Keeps the order of bytes, for instruction sets that compare only signed ones.
constexpr int8_t signed_byte(uint8_t byte) { return int8_t(byte - 128); }

}  // namespace pfnrt
