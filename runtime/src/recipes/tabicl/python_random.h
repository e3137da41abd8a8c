// The draws of Python's random.Random(seed), from which the authors' package takes its members.
#pragma once

#include <cstdint>
#include <random>
#include <vector>

namespace pfnrt::tabicl {

class PythonRandom {
 public:
  explicit PythonRandom(uint64_t seed);

  size_t below(size_t end);  // under 2³²

  template <class T>
  void shuffle(std::vector<T>& items) {
    for (size_t left = items.size(); left > 1; --left)
      std::swap(items[left - 1], items[below(left)]);
  }

  // sample(range(end), count)
  std::vector<uint32_t> sample(size_t end, size_t count);

 private:
  std::mt19937 bits_;
};

}  // namespace pfnrt::tabicl
