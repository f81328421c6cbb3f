cmake_minimum_required(VERSION 3.24)
file(STRINGS pyproject.toml version REGEX "^version = ")
string(REGEX MATCH "[0-9.]+" version "${version}")
project(hostcann VERSION ${version} LANGUAGES NONE) # dependencies.cmake looks for the compiler
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS pyproject.toml)

set(HOSTCANN_SANITIZE "" CACHE STRING "Sanitizers to build with, as for -fsanitize=")
set(HOSTCANN_OMIT_ISAS "" CACHE STRING "Vector loops not to build: avx2, avx512 or both")
option(HOSTCANN_WERROR "Treat warnings as errors" OFF)
option(HOSTCANN_TESTS "Build the tests" OFF)
option(HOSTCANN_BENCH "Build the benchmarks" OFF)
option(HOSTCANN_FUZZ "Build the fuzz targets with libFuzzer, which needs Clang" OFF)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE RelWithDebInfo)
endif()
set(CMAKE_C_STANDARD 11)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib64)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_INSTALL_RPATH "$ORIGIN:$ORIGIN/../lib64")
set(CMAKE_INSTALL_RPATH_USE_LINK_PATH ON) # for libraries outside the system's folders
set(CMAKE_BUILD_WITH_INSTALL_RPATH ON) # the build tree has the same shape
set(CMAKE_INSTALL_MESSAGE NEVER)

add_compile_definitions(_GNU_SOURCE)
if(HOSTCANN_TESTS)
  add_compile_options(-UNDEBUG) # keeps the assertions
endif()
add_compile_options(-Wall -Wextra -Wshadow $<$<COMPILE_LANGUAGE:C>:-Wstrict-prototypes> -Wformat=2
                    -Wvla -Wno-missing-field-initializers $<$<BOOL:${HOSTCANN_WERROR}>:-Werror>)
# Clang has no vector form of some libm calls, and those loops may stay scalar.
add_compile_options($<$<C_COMPILER_ID:Clang>:-Wno-pass-failed>)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  # GCC would clear and copy a struct such as a tensor with `rep`, which is slow to start.
  add_compile_options($<$<C_COMPILER_ID:GNU>:-mstringop-strategy=libcall>)
  # Prefetching for a write. The few CPUs that lack it take the instruction as a no-op.
  add_compile_options(-mprfchw)
endif()
if(HOSTCANN_SANITIZE)
  add_compile_options(-fsanitize=${HOSTCANN_SANITIZE} -fno-sanitize-recover=all
                      -fno-omit-frame-pointer -O1 -g1)
  add_link_options(-fsanitize=${HOSTCANN_SANITIZE})
endif()

# torch_npu's profiler follows the link bin/msprof, and insists on finding this file from there.
set(MSPROF_SCRIPT tools/profiler/profiler_tool/analysis/msprof/msprof.py)

include(cmake/dependencies.cmake)
add_subdirectory(src)
add_subdirectory(apps)
include(cmake/prototypes.cmake)
include(cmake/install.cmake)
include(cmake/kernels.cmake)

if(HOSTCANN_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
if(HOSTCANN_TESTS OR HOSTCANN_FUZZ)
  add_subdirectory(tests/fuzz)
endif()
if(HOSTCANN_BENCH)
  add_subdirectory(bench)
endif()
