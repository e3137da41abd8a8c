// How the network's scores and a part's become the fit's.
#pragma once

#include "io/records.h"
#include "task/task.h"

namespace pfnrt {

// scores = network_share × the network's + part_share × the part's + offsets.
// A regression's network takes the part's one score as an input instead.
struct Mix {
  static Mix read(RecordReader& record);
  void write(RecordWriter& record) const;

  // For one row. Either of `network` and `part` may be null.
  void apply(const float* network, const float* part, float* scores) const;

  float network_share = 1, part_share = 0;
  std::vector<float> offsets = {};  // one for each of the task's scores
};

}  // namespace pfnrt
