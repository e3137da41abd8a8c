// Engines read their own packed copy of a model's matrices. So between packing and saving, a large
// model gives the memory of the originals back to the system, and reads them again if it must.
#pragma once

#include <mutex>
#include <span>

#include "io/sections.h"

namespace pfnrt {

class IdleMatrices {
 public:
  // `weights` are the content of the file at `path`. Null if they are small, or not on Linux.
  static std::unique_ptr<IdleMatrices> of(const Sections& weights, uint64_t hash,
                                          const std::filesystem::path& path);
  ~IdleMatrices();

  // All of the weights are in memory from `acquire` to its `release`.
  void acquire();
  void release();

 private:
  IdleMatrices(const Sections& weights, uint64_t hash, const std::filesystem::path& path);
  void discard();

  const Bytes whole_;
  const uint64_t hash_;
  const std::filesystem::path path_;
  std::vector<std::span<char>> pages_;  // those that lie wholly inside a large matrix
  int file_ = -1;                       // kept open, so the path may be removed or replaced
  std::mutex mutex_;
  size_t readers_ = 0;
  bool is_discarded_ = false;
};

}  // namespace pfnrt
