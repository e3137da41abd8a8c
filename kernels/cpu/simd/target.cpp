// Compiled once per instruction set; PFNRT_TARGET names the table that each build exports.
#include "cpu/simd/counting.h"
#include "cpu/simd/float_formats.h"
#include "cpu/simd/int8_format.h"
#include "cpu/simd/lookup.h"
#include "cpu/simd/matmul.h"
#include "cpu/simd/narrow_attention.h"
#include "cpu/simd/rowwise.h"
#include "cpu/simd/trees.h"

#if defined(PFNRT_AMX)
#include "cpu/simd/amx.h"
#endif

namespace pfnrt::cpu {
namespace {

template <class F>
constexpr MatrixKernels kKernels = {packed_bytes<F>, scratch_bytes<F>, pack<F>, multiply<F>};

#if defined(PFNRT_AMX)
template <class F>
  requires F::kConvertsRows
constexpr MatrixKernels kKernels<F> = {packed_bytes<F>, scratch_bytes<F>, pack<F>,
                                       multiply_on_amx<F>};
#endif

template <class F>
constexpr HeadKernels kHeadKernels = {heads_bytes<F>, pack_heads<F>, attend_heads<F>};

static_assert(kColumnGrain % kPanel == 0 && kRowGrain % kTileRows == 0);

}  // namespace

extern const Target PFNRT_TARGET = {
    PFNRT_TARGET_NAME,
    {kKernels<Float32>, kKernels<Float16>, kKernels<Bfloat16>, kKernels<Int8>, kKernels<ShortInt8>,
     kKernels<SquaredDistance>, kKernels<AbsoluteDistance>},
    kHeadKernels<Float32>,
    kHeadKernels<Float16>,
    dot,
    sum_similarities,
    soften,
    layer_norm,
    rms_norm,
    sines_and_cosines,
    rotate_pairs,
    apply_gates,
    softmax_tile,
    blend_rows,
    spread_rows,
    count_up_to,
    add_trees,
};

}  // namespace pfnrt::cpu
