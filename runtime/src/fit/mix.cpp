#include "fit/mix.h"

namespace pfnrt {

Mix Mix::read(RecordReader& record) {
  return {record.value<float>(), record.value<float>(), record.array<float>()};
}

void Mix::write(RecordWriter& record) const {
  record.value(network_share);
  record.value(part_share);
  record.array(offsets);
}

void Mix::apply(const float* network, const float* part, float* scores) const {
  for (size_t i = 0; i < offsets.size(); ++i) {
    scores[i] = offsets[i];
    if (network) scores[i] += network_share * network[i];
    if (part) scores[i] += part_share * part[i];
  }
}

}  // namespace pfnrt
