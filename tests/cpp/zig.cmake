# Cross-compiles with the clang that PyPI's ziglang ships. PFNRT_ZIG_TARGET, in the environment, is
# a target such as x86_64-windows-gnu, aarch64-macos.13.3 or x86_64-linux-musl.
set(zig_target $ENV{PFNRT_ZIG_TARGET})
string(REGEX MATCH "^[^-]+" CMAKE_SYSTEM_PROCESSOR ${zig_target})
if(zig_target MATCHES windows)
  set(CMAKE_SYSTEM_NAME Windows)
  set(CMAKE_CROSSCOMPILING_EMULATOR wine)
elseif(zig_target MATCHES macos)
  set(CMAKE_SYSTEM_NAME Darwin)
  # CMake would need Apple's install_name_tool.
  set(CMAKE_PLATFORM_HAS_INSTALLNAME OFF)
  set(CMAKE_INSTALL_NAME_TOOL true CACHE FILEPATH "")
else()
  set(CMAKE_SYSTEM_NAME Linux)
endif()

# CMake wants each tool to be one program.
function(zig_tool variable name)
  set(script ${CMAKE_BINARY_DIR}/zig-${name})
  if(NOT DEFINED ${variable})
    list(JOIN ARGN " " options)
    file(WRITE ${script} "#!/bin/sh\nexec python -m ziglang ${name} ${options} \"$@\"\n")
    file(CHMOD ${script} PERMISSIONS OWNER_READ OWNER_WRITE OWNER_EXECUTE)
    set(${variable} ${script} CACHE FILEPATH "")
  endif()
endfunction()

zig_tool(CMAKE_C_COMPILER cc -target ${zig_target})
zig_tool(CMAKE_CXX_COMPILER c++ -target ${zig_target})
zig_tool(CMAKE_AR ar)
zig_tool(CMAKE_RANLIB ranlib)
zig_tool(CMAKE_RC_COMPILER rc)
set(CMAKE_LINK_DEPENDS_USE_LINKER OFF)
