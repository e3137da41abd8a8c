#include "cpu/matrix.h"

namespace pfnrt::cpu {

void Packed::multiply(ConstRows rows, size_t count, Rows out, Finish finish,
                      const float* bias) const {
  thread_local Buffer<std::byte> scratch;
  kernels->multiply(
      {rows.data, rows.stride, count, data, depth, columns, bias, finish, out.data, out.stride},
      scratch.reserve(kernels->scratch_bytes(count, depth)));
}

Matrix::Matrix(const Target& target, Format format, const Source& source)
    : Packed{&kernels_for(target, format), nullptr, source.depth, source.columns},
      storage_(bytes()) {
  kernels->pack(source, storage_.data());
  data = storage_.data();
}

}  // namespace pfnrt::cpu
