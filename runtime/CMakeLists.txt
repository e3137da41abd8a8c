find_package(Threads REQUIRED)

file(GLOB_RECURSE runtime_sources CONFIGURE_DEPENDS src/*.cpp)
list(FILTER runtime_sources EXCLUDE REGEX "c_api[.]cpp$")
add_library(pfnrt_runtime STATIC ${runtime_sources})
target_include_directories(pfnrt_runtime PUBLIC src)
target_compile_definitions(pfnrt_runtime PUBLIC PFNRT_VERSION="${PROJECT_VERSION}")
target_link_libraries(pfnrt_runtime PUBLIC pfnrt_kernels Threads::Threads)

if(SKBUILD)
  find_package(Python REQUIRED COMPONENTS Interpreter Development.Module)
  find_package(pybind11 CONFIG REQUIRED)
  file(GLOB binding_sources CONFIGURE_DEPENDS bindings/*.cpp)
  pybind11_add_module(_runtime NO_EXTRAS ${binding_sources})
  target_compile_options(_runtime PRIVATE $<$<CONFIG:Release>:-O2>)
  target_link_libraries(_runtime PRIVATE pfnrt_runtime)
  install(TARGETS _runtime DESTINATION pfnrt)
  return()
endif()

include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

add_library(pfnrt SHARED src/c_api.cpp)
add_library(pfnrt::pfnrt ALIAS pfnrt)
target_link_libraries(pfnrt PRIVATE pfnrt_runtime)
target_include_directories(pfnrt PUBLIC
  $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>
  $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
set_target_properties(pfnrt PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION 0)
if(CMAKE_SYSTEM_NAME STREQUAL "Linux")
  # The pool's threads outlive dlclose, so the code must stay mapped.
  target_link_options(pfnrt PRIVATE LINKER:-z,nodelete LINKER:--exclude-libs,ALL)
endif()

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/pfnrt)
write_basic_package_version_file(pfnrtConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(TARGETS pfnrt EXPORT pfnrt)
install(EXPORT pfnrt FILE pfnrtConfig.cmake NAMESPACE pfnrt:: DESTINATION ${package_folder})
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/pfnrtConfigVersion.cmake DESTINATION ${package_folder})
install(DIRECTORY include/ TYPE INCLUDE)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/python/pfnrt/weights/compact
  DESTINATION ${CMAKE_INSTALL_DATADIR}/pfnrt)
