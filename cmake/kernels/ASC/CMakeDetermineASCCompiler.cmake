get_filename_component(bisheng "${CMAKE_CURRENT_LIST_DIR}" REALPATH)
get_filename_component(bisheng "${bisheng}/../../../bin/bisheng" ABSOLUTE)
set(CMAKE_ASC_COMPILER "${bisheng}" CACHE FILEPATH "The compiler of Ascend C")
set(CMAKE_ASC_COMPILER_ENV_VAR "")
find_program(CMAKE_AR ar)
find_program(CMAKE_RANLIB ranlib)
configure_file(${CMAKE_CURRENT_LIST_DIR}/CMakeASCCompiler.cmake.in
               ${CMAKE_PLATFORM_INFO_DIR}/CMakeASCCompiler.cmake @ONLY)
