// Packed matrices and their products.
#pragma once

#include "cpu/buffer.h"
#include "cpu/target.h"

namespace pfnrt::cpu {

template <class T>
struct Strided {
  T* data;
  size_t stride;

  T* operator[](size_t row) const { return data + row * stride; }
  Strided from(size_t row, size_t column = 0) const { return {(*this)[row] + column, stride}; }
  operator Strided<const T>() const { return {data, stride}; }
};
using Rows = Strided<float>;
using ConstRows = Strided<const float>;

// `count` rows of `width` floats, as the matrix (count × width) or as its transpose.
inline Source as_is(ConstRows rows, size_t count, size_t width) {
  return {rows.data, count, width, rows.stride, 1};
}
inline Source transposed(ConstRows rows, size_t count, size_t width) {
  return {rows.data, width, count, 1, rows.stride};
}

inline const MatrixKernels& kernels_for(const Target& target, Format format) {
  return target.formats[static_cast<size_t>(format)];
}

// A view of a packed (depth × columns) matrix.
struct Packed {
  const MatrixKernels* kernels = nullptr;
  const std::byte* data = nullptr;
  size_t depth = 0, columns = 0;

  size_t bytes() const { return kernels->packed_bytes(depth, columns); }

  // `first` is a multiple of kColumnGrain.
  Packed slice(size_t first, size_t count) const {
    return {kernels, data + kernels->packed_bytes(depth, first), depth, count};
  }

  // out = finish(rows · this + bias). About 100 rows at a time keep them in the second-level cache.
  void multiply(ConstRows rows, size_t count, Rows out, Finish finish = Finish::store,
                const float* bias = nullptr) const;
};

// A packed matrix that owns its memory.
class Matrix : public Packed {
 public:
  Matrix() = default;
  Matrix(const Target& target, Format format, const Source& source);

 private:
  Buffer<std::byte> storage_;
};

}  // namespace pfnrt::cpu
