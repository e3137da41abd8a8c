add_library(pfnrt_kernels STATIC attention.cpp dispatch.cpp matrix.cpp ridge.cpp)
target_include_directories(pfnrt_kernels PUBLIC ${PROJECT_SOURCE_DIR}/kernels)

# Builds the one kernel source for an instruction set, and links it into `library`.
function(pfnrt_add_isa library name)
  cmake_parse_arguments(ISA "" "" "DEFINES;FLAGS" ${ARGN})
  add_library(pfnrt_${name} OBJECT ${PROJECT_SOURCE_DIR}/kernels/cpu/simd/target.cpp)
  target_include_directories(pfnrt_${name} PRIVATE ${PROJECT_SOURCE_DIR}/kernels)
  target_compile_definitions(pfnrt_${name} PRIVATE
    PFNRT_TARGET=${name} PFNRT_TARGET_NAME="${name}" ${ISA_DEFINES})
  # A build for checks alone compiles the rest with less, but spends its running time here.
  target_compile_options(pfnrt_${name} PRIVATE
    $<$<CONFIG:None>:-O1> -ffp-contract=fast -fno-math-errno ${ISA_FLAGS})
  target_sources(${library} PRIVATE $<TARGET_OBJECTS:pfnrt_${name}>)
endfunction()

pfnrt_add_isa(pfnrt_kernels baseline)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  set(avx2 -mavx2 -mfma -mf16c)
  pfnrt_add_isa(pfnrt_kernels avx2 DEFINES PFNRT_AVX2 FLAGS ${avx2} -mtune=haswell)
  if(PFNRT_WITH_AVX512)
    target_compile_definitions(pfnrt_kernels PRIVATE PFNRT_WITH_AVX512)
    pfnrt_add_isa(pfnrt_kernels avx_vnni DEFINES PFNRT_AVX2 PFNRT_VNNI
      FLAGS ${avx2} -mavxvnni -mtune=haswell)
    set(avx512 ${avx2} -mavx512f -mavx512bw -mavx512dq -mavx512vl)
    pfnrt_add_isa(pfnrt_kernels avx512 DEFINES PFNRT_AVX512 FLAGS ${avx512})
    pfnrt_add_isa(pfnrt_kernels avx512_vnni DEFINES PFNRT_AVX512 PFNRT_VNNI
      FLAGS ${avx512} -mavx512vnni)
    pfnrt_add_isa(pfnrt_kernels avx512_bf16 DEFINES PFNRT_AVX512 PFNRT_VNNI PFNRT_BF16
      FLAGS ${avx512} -mavx512vnni -mavx512bf16)
    if(CMAKE_SYSTEM_NAME STREQUAL "Linux")
      target_compile_definitions(pfnrt_kernels PRIVATE PFNRT_WITH_AMX)
      pfnrt_add_isa(pfnrt_kernels amx DEFINES PFNRT_AVX512 PFNRT_VNNI PFNRT_BF16 PFNRT_AMX
        FLAGS ${avx512} -mavx512vnni -mavx512bf16 -mamx-tile -mamx-int8 -mamx-bf16)
    endif()
  endif()
elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "aarch64|arm64|ARM64")
  # GCC's first scheduling pass loads a tile's twelve rows early, and then spills its sums. The level is
  # fixed so that the emulator's quick build tests the code that ships.
  set(neon -O3 $<$<CXX_COMPILER_ID:GNU>:-fno-schedule-insns>)
  pfnrt_add_isa(pfnrt_kernels neon DEFINES PFNRT_NEON FLAGS ${neon})
  if(NOT APPLE)  # every arm64 Mac has these instructions already
    set(dot_flags -march=armv8.2-a+dotprod)
  endif()
  pfnrt_add_isa(pfnrt_kernels neon_dot DEFINES PFNRT_NEON PFNRT_DOT
    FLAGS ${neon} ${dot_flags})
endif()
