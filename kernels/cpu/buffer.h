#pragma once

#include <cstddef>
#include <memory>
#include <new>

namespace pfnrt::cpu {

// Uninitialised, cache-line aligned memory that only grows, so that warm calls allocate nothing.
template <class T>
class Buffer {
 public:
  Buffer() = default;
  explicit Buffer(std::size_t count) { reserve(count); }

  // Growing discards the contents.
  T* reserve(std::size_t count) {
    if (count > capacity_ || !data_) {
      data_.reset(static_cast<T*>(::operator new(count * sizeof(T), kAlignment)));
      capacity_ = count;
    }
    return data_.get();
  }

  T* data() const { return data_.get(); }

 private:
  static constexpr std::align_val_t kAlignment{64};
  struct Release {
    void operator()(T* memory) const { ::operator delete(memory, kAlignment); }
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
