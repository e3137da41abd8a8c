#include "parts/forest/inputs.h"

#include "cpu/target.h"

namespace pfnrt {
namespace {

constexpr uint32_t kNoPlace = UINT32_MAX;
constexpr size_t kSearchesInStep = 6;

// Binary searches with no branch for the CPU to mispredict, and whose loads it can overlap.
template <size_t N>
void search(const CutSlot& source, const Table& features, size_t first, uint32_t* places) {
  double values[N];
  size_t below[N] = {};
  for (size_t i = 0; i < N; ++i) values[i] = features.at(first + i, source.slot);
  for (size_t left = source.places(); left > 1; left -= left / 2) {
    const double* const cuts = source.cuts.data() + left / 2 - 1;
#pragma GCC unroll 8
    for (size_t i = 0; i < N; ++i) below[i] += -size_t(cuts[below[i]] < values[i]) & left / 2;
  }
  for (size_t i = 0; i < N; ++i)
    places[first + i] = std::isnan(values[i]) ? kNoPlace : uint32_t(below[i]);
}

void find_places(const CutSlot& source, const Table& features, uint32_t* places) {
  size_t i = 0;
  for (; i + kSearchesInStep <= features.rows; i += kSearchesInStep)
    search<kSearchesInStep>(source, features, i, places);
  for (; i < features.rows; ++i) search<1>(source, features, i, places);
}

}  // namespace

void bin_inputs(std::span<const ForestInput> inputs, const Table& features, int8_t* bytes,
                size_t stride) {
  uint32_t places[cpu::kTreeRows], partners[cpu::kTreeRows];
  const size_t rows = features.rows;
  for (size_t j = 0; j < inputs.size(); ++j, bytes += stride) {
    const ForestInput& input = inputs[j];
    const uint8_t *const bins = input.bins.data(), gap = input.gap;
    if (!input.repeats_source) find_places(input.source, features, places);
    if (!input.partner) {
      for (size_t i = 0; i < rows; ++i)
        bytes[i] = signed_byte(places[i] == kNoPlace ? gap : bins[places[i]]);
      continue;
    }
    find_places(*input.partner, features, partners);
    const size_t width = input.partner->places();
    for (size_t i = 0; i < rows; ++i) {
      const bool is_gap = places[i] == kNoPlace || partners[i] == kNoPlace;
      bytes[i] = signed_byte(is_gap ? gap : bins[places[i] * width + partners[i]]);
    }
  }
}

}  // namespace pfnrt
