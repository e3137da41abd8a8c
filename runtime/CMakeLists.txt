find_package(Threads REQUIRED)

file(GLOB_RECURSE runtime_sources CONFIGURE_DEPENDS src/*.cpp)
list(FILTER runtime_sources EXCLUDE REGEX "/src/c_api/[^/]*$")
add_library(pfnrt_runtime STATIC ${runtime_sources})
# Without these, the student's loops over square roots and comparisons are not vectorised.
set_source_files_properties(src/parts/student/parameters.cpp src/parts/student/trainer.cpp src/parts/student/student.cpp
  src/parts/student/tracer.cpp
  PROPERTIES COMPILE_OPTIONS "-fno-math-errno;-fno-trapping-math")
# A build for checks alone compiles with less, but its fuzzer spends half of its time here.
set_source_files_properties(src/io/checksums.cpp PROPERTIES COMPILE_OPTIONS $<$<CONFIG:None>:-O3>)
target_include_directories(pfnrt_runtime PUBLIC src)
target_compile_definitions(pfnrt_runtime PUBLIC PFNRT_VERSION="${PROJECT_VERSION}")
target_link_libraries(pfnrt_runtime PUBLIC pfnrt_kernels Threads::Threads)

# Unicode never changes what it has said of a character, so any Python's database serves.
find_package(Python REQUIRED COMPONENTS Interpreter)
set(unicode_table ${CMAKE_CURRENT_BINARY_DIR}/generated/unicode_table.inc)
add_custom_command(OUTPUT ${unicode_table} DEPENDS tools/unicode_table.py
  COMMAND ${Python_EXECUTABLE} ${CMAKE_CURRENT_SOURCE_DIR}/tools/unicode_table.py ${unicode_table})
target_sources(pfnrt_runtime PRIVATE ${unicode_table})
target_include_directories(pfnrt_runtime PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/generated)

# With CMAKE_UNITY_BUILD each folder of src is one translation unit, which halves a whole build. So
# the files of a folder may not use one name for two things, even in unnamed namespaces.
set_target_properties(pfnrt_runtime PROPERTIES UNITY_BUILD_MODE GROUP)
foreach(source ${runtime_sources})
  cmake_path(GET source PARENT_PATH folder)
  cmake_path(GET folder FILENAME group)
  set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${group})
endforeach()

file(GLOB api_sources CONFIGURE_DEPENDS src/c_api/*.cpp)
add_library(pfnrt SHARED ${api_sources})
add_library(pfnrt::pfnrt ALIAS pfnrt)
target_link_libraries(pfnrt PRIVATE pfnrt_runtime)
target_include_directories(pfnrt PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>)
if(CMAKE_SYSTEM_NAME STREQUAL "Linux")
  # The pool's threads outlive dlclose, so the code must stay mapped.
  target_link_options(pfnrt PRIVATE LINKER:-z,nodelete)
  # The C API reaches only part of the runtime. Exported templates would keep the rest in the library.
  target_link_options(pfnrt PRIVATE LINKER:--gc-sections
    LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
endif()

if(SKBUILD)
  add_subdirectory(bindings)
  # The package's folder is the prefix. A wheel holds no links, so the library has one name.
  set(CMAKE_INSTALL_INCLUDEDIR pfnrt/include)
  set(CMAKE_INSTALL_LIBDIR pfnrt/lib)
  set(CMAKE_INSTALL_BINDIR pfnrt/lib)
else()
  include(GNUInstallDirs)
  set_target_properties(pfnrt PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION 0)
  install(DIRECTORY ${PROJECT_SOURCE_DIR}/python/pfnrt/weights/
    DESTINATION ${CMAKE_INSTALL_DATADIR}/pfnrt PATTERN recommender.onnx EXCLUDE)
endif()

include(CMakePackageConfigHelpers)
set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/pfnrt)
write_basic_package_version_file(pfnrtConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(TARGETS pfnrt EXPORT pfnrt INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(EXPORT pfnrt FILE pfnrtConfig.cmake NAMESPACE pfnrt:: DESTINATION ${package_folder})
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/pfnrtConfigVersion.cmake DESTINATION ${package_folder})
install(DIRECTORY include/ TYPE INCLUDE)
