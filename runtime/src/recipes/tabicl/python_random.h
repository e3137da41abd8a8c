// The draws of Python's random.Random(seed), from which the authors' package takes its members.
#pragma once

#include <algorithm>
#include <bit>
#include <numeric>
#include <random>
#include <vector>

namespace pfnrt::tabicl {

// Python seeds the Mersenne Twister from an array of words, which std::mt19937 does not offer.
struct ArraySeed {
  using result_type = uint32_t;

  void generate(auto state, auto end) const {
    const auto size = uint32_t(end - state);
    std::vector<uint32_t> words(size, 19650218);
    const auto spread = [&](uint32_t i) { return words[i - 1] ^ words[i - 1] >> 30; };
    for (uint32_t i = 1; i < size; ++i) words[i] = 1812433253 * spread(i) + i;
    uint32_t at = 1;
    const auto put = [&](uint32_t word) {
      words[at] = word;
      if (++at == size) words[0] = word, at = 1;
    };
    const uint32_t key[] = {uint32_t(seed), uint32_t(seed >> 32)}, length = key[1] ? 2 : 1;
    for (uint32_t k = 0; k < size; ++k)
      put((words[at] ^ spread(at) * 1664525) + key[k % length] + k % length);
    for (uint32_t k = 1; k < size; ++k) put((words[at] ^ spread(at) * 1566083941) - at);
    words[0] = 0x80000000;
    std::ranges::copy(words, state);
  }

  uint64_t seed;
};

class PythonRandom {
 public:
  explicit PythonRandom(uint64_t seed) {
    ArraySeed words{seed};
    bits_.seed(words);
  }

  size_t below(size_t end) {  // under 2³²
    while (true)
      if (const size_t drawn = bits_() >> (32 - std::bit_width(end)); drawn < end) return drawn;
  }

  template <class T>
  void shuffle(std::vector<T>& items) {
    for (size_t left = items.size(); left > 1; --left)
      std::swap(items[left - 1], items[below(left)]);
  }

  // sample(range(end), count). From a pool, or where that would be much larger than the sample, by
  // drawing until one is new.
  std::vector<uint32_t> sample(size_t end, size_t count) {
    size_t slots = 1;
    while (slots < 3 * count) slots *= 4;
    const bool from_pool = end <= 21 + (count > 5 ? slots : 0);
    std::vector<uint32_t> pool(end), chosen;
    std::iota(pool.begin(), pool.end(), 0);
    while (chosen.size() < count) {
      const size_t place = below(pool.size());
      if (std::ranges::count(chosen, pool[place]) == 0) chosen.push_back(pool[place]);
      if (from_pool) {
        pool[place] = pool.back();
        pool.pop_back();
      }
    }
    return chosen;
  }

 private:
  std::mt19937 bits_;
};

}  // namespace pfnrt::tabicl
