# One kernel, built in each of the three ways that CMake projects use.
cmake_minimum_required(VERSION 3.16)
find_package(ASC REQUIRED)
project(three_ways LANGUAGES ASC CXX)

add_executable(by_language main.asc)
target_compile_definitions(by_language PRIVATE FACTOR=2)
target_compile_options(by_language PRIVATE $<$<COMPILE_LANGUAGE:ASC>:--npu-arch=dav-2201>)

include($ENV{ASCEND_HOME_PATH}/compiler/tikcpp/ascendc_kernel_cmake/ascendc.cmake)
ascendc_library(kernels SHARED scale.cpp)
ascendc_compile_definitions(kernels PRIVATE $<$<BOOL:0>:UNUSED> $<$<IN_LIST:a,a;b>:FACTOR=3>)
ascendc_compile_options(kernels PRIVATE --cce-auto-sync=off)
ascendc_include_directories(kernels PRIVATE .)
add_executable(by_library main.cpp)
target_link_libraries(by_library PRIVATE kernels host_intf_pub tiling_api register platform)

find_package(tikicpulib REQUIRED)
add_executable(in_cpu_mode main.cpp)
target_compile_definitions(in_cpu_mode PRIVATE FACTOR=4)
target_link_libraries(in_cpu_mode PRIVATE tikicpulib::Ascend910B1)
