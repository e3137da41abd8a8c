find_package(Python REQUIRED COMPONENTS Interpreter Development.Module)
find_package(pybind11 CONFIG REQUIRED)

file(GLOB binding_sources CONFIGURE_DEPENDS *.cpp)
pybind11_add_module(_runtime NO_EXTRAS ${binding_sources})
target_link_libraries(_runtime PRIVATE pfnrt_runtime)
# Compiling them is mostly compiling pybind11, which one translation unit does once.
set_target_properties(_runtime PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/runtime)
target_compile_options(_runtime PRIVATE $<$<CONFIG:Release>:${PFNRT_BINDINGS_LEVEL}>)
install(TARGETS _runtime DESTINATION pfnrt)
