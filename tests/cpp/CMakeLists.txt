foreach(name kernels_test api_test fuzz_test)
  add_executable(${name} ${name}.cpp)
endforeach()
target_link_libraries(kernels_test PRIVATE pfnrt_kernels)
target_link_libraries(fuzz_test PRIVATE pfnrt_runtime)
find_package(Threads REQUIRED)
target_link_libraries(api_test PRIVATE pfnrt Threads::Threads)
if(PFNRT_SANITIZE)
  target_compile_definitions(api_test PRIVATE PFNRT_SANITIZED)
endif()

# With SIMDe's headers, the AVX-512 code also runs on CPUs that lack it.
find_path(SIMDE_FOLDER simde/x86/avx512.h)
if(SIMDE_FOLDER AND CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64" AND NOT PFNRT_SANITIZE
    AND NOT CMAKE_CROSSCOMPILING)
  set(emulated PFNRT_AVX512 PFNRT_INTRINSICS="${CMAKE_CURRENT_SOURCE_DIR}/emulated_x86.h")
  pfnrt_add_isa(kernels_test emulated_avx512 DEFINES ${emulated} FLAGS -Og)
  pfnrt_add_isa(kernels_test emulated_avx512_bf16 DEFINES ${emulated} PFNRT_VNNI PFNRT_BF16
    FLAGS -Og)
  target_compile_definitions(kernels_test PRIVATE PFNRT_WITH_EMULATION)
endif()

add_test(NAME kernels COMMAND kernels_test)
add_test(NAME api COMMAND api_test ${PROJECT_SOURCE_DIR}/python/pfnrt/weights/compact scratch.pfn)

if(NOT WIN32)  # whose folders cannot have the names that cgroups do
  add_executable(limits_test limits_test.cpp)
  target_link_libraries(limits_test PRIVATE pfnrt_runtime)
  add_test(NAME limits COMMAND limits_test)
endif()

foreach(name cells_fuzz arrow_fuzz)
  add_executable(${name}_test ${name}_test.cpp)
  target_link_libraries(${name}_test PRIVATE pfnrt_runtime)
  add_test(NAME ${name} COMMAND ${name}_test 10000 1)
endforeach()

set(fixtures ${PROJECT_SOURCE_DIR}/tests/fixtures)
file(GLOB fitted_files RELATIVE ${fixtures} ${fixtures}/v*/*.pfn)
foreach(name ${fitted_files})
  add_test(NAME fuzz_${name} COMMAND fuzz_test 1000 1 ${fixtures}/${name})
  file(SIZE ${fixtures}/${name} bytes)
  set_tests_properties(fuzz_${name} PROPERTIES COST ${bytes})  # so that the longest start first
endforeach()

foreach(release 1 2 3)
  set(program released_api_${release}_test)
  add_executable(${program} released_api_test.c)
  target_include_directories(${program} PRIVATE ${fixtures}/v${release})
  target_compile_definitions(${program} PRIVATE RELEASE=${release})
  target_link_libraries(${program} PRIVATE pfnrt)
  add_test(NAME released_api_${release} COMMAND ${program}
    ${PROJECT_SOURCE_DIR}/python/pfnrt/weights/compact
    ${fixtures}/v1/head-start.pfn ${fixtures}/v2/compiled-regressor.pfn)
endforeach()
