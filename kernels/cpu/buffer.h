#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <new>

#if defined(__linux__)
#include <sys/mman.h>
#endif

namespace pfnrt::cpu {

constexpr std::size_t kHugePage = 2 << 20;

// Large weights and contexts would otherwise spend as long on page faults as on being read.
inline void ask_for_huge_pages([[maybe_unused]] void* memory, [[maybe_unused]] std::size_t bytes) {
#if defined(__linux__)
  if (bytes >= kHugePage) madvise(memory, bytes / kHugePage * kHugePage, MADV_HUGEPAGE);
#endif
}

// Uninitialised, cache-line aligned memory that only grows, so that warm calls allocate nothing.
template <class T>
class Buffer {
 public:
  Buffer() = default;
  explicit Buffer(std::size_t count) { reserve(count); }

  // Growing discards the contents.
  T* reserve(std::size_t count) {
    if (count > capacity_ || !data_) {
      const std::align_val_t alignment{count * sizeof(T) < kHugePage ? 64 : kHugePage};
      data_ = {static_cast<T*>(::operator new(count * sizeof(T), alignment)), Release{alignment}};
      capacity_ = count;
      ask_for_huge_pages(data_.get(), count * sizeof(T));
    }
    return data_.get();
  }

  T* data() const { return data_.get(); }

 private:
  struct Release {
    void operator()(T* memory) const { ::operator delete(memory, alignment); }
    std::align_val_t alignment;
  };

  std::unique_ptr<T, Release> data_;
  std::size_t capacity_ = 0;
};

constexpr std::size_t divide_up(std::size_t value, std::size_t step) {
  return (value + step - 1) / step;
}

// A row stride that is an odd number of cache lines, so that rows do not share cache sets.
constexpr std::size_t padded_stride(std::size_t floats) { return (divide_up(floats, 16) | 1) * 16; }

}  // namespace pfnrt::cpu
