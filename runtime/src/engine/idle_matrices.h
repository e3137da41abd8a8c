// Engines read their own packed copy of a model's matrices. So a large model gives the memory of
// each original back to the system once it is packed, and reads it again if it must.
#pragma once

#include <mutex>
#include <optional>
#include <span>

#include "io/sections.h"

namespace pfnrt {

class IdleMatrices {
 public:
  // `weights` are the content of the file at `path`. With no such file, or not on Linux, all stay.
  IdleMatrices(const Sections& weights, const std::filesystem::path& path);
  ~IdleMatrices();

  // This part of the weights is in memory while the result lives.
  [[nodiscard]] std::shared_ptr<const void> hold(std::string_view part);
  // Gives back those that nothing has asked for, too.
  void discard_unheld();

 private:
  struct Matrix {
    std::span<char> pages;  // those that lie wholly inside it
    size_t readers = 0;
    std::optional<uint64_t> discarded_hash = {};
  };

  void read_again(Matrix& matrix);
  static void discard_if_unheld(Matrix& matrix);

  const Bytes whole_;
  const std::filesystem::path path_;
  std::vector<Matrix> matrices_;
  int file_ = -1;  // kept open, so the path may be removed or replaced
  std::mutex mutex_;
};

}  // namespace pfnrt
