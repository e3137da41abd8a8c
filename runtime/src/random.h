#pragma once

#include <algorithm>
#include <cstdint>
#include <random>
#include <vector>

namespace pfnrt {

using Random = std::mt19937_64;

// std::shuffle differs between standard libraries, and a seed must mean the same on every platform.
template <class T>
void shuffle(std::vector<T>& items, Random& random, size_t first = 0) {
  for (size_t i = first; i + 1 < items.size(); ++i)
    std::swap(items[i], items[i + random() % (items.size() - i)]);
}

}  // namespace pfnrt
