# ascendc_library(NAME [STATIC|SHARED] FILE...) builds kernels with bisheng. Whatever links the library
# can include aclrtlaunch_KERNEL.h for each of them.
include(GNUInstallDirs)
include(${CMAKE_CURRENT_LIST_DIR}/toolkit.cmake)

function(ascendc_library target)
  cmake_parse_arguments(ARG "STATIC;SHARED" "" "" ${ARGN})
  set(kind STATIC)
  if(ARG_SHARED)
    set(kind SHARED)
  endif()

  set(headers ${CMAKE_BINARY_DIR}/include/${target})
  set(folder ${CMAKE_CURRENT_BINARY_DIR}/${target}_objects)
  file(MAKE_DIRECTORY ${headers} ${folder})
  set(macros "$<TARGET_PROPERTY:${target},COMPILE_DEFINITIONS>")
  set(folders "$<TARGET_PROPERTY:${target},INCLUDE_DIRECTORIES>")
  set(flags -fPIC $<IF:$<CONFIG:Debug>,-g,-O2> $<TARGET_PROPERTY:${target},COMPILE_OPTIONS>
      "$<$<BOOL:${macros}>:-D$<JOIN:${macros},$<SEMICOLON>-D>>" "-I$<JOIN:${folders},$<SEMICOLON>-I>")

  foreach(source ${ARG_UNPARSED_ARGUMENTS})
    get_filename_component(source "${source}" ABSOLUTE)
    get_filename_component(stem "${source}" NAME_WE)
    list(LENGTH objects count)
    set(object ${folder}/${stem}.${count}.o)
    # Before CMake 3.20, only Ninja reads such a file.
    if(CMAKE_VERSION VERSION_GREATER_EQUAL 3.20)
      set(dependencies DEPFILE ${object}.d)
    endif()
    add_custom_command(OUTPUT ${object} DEPENDS ${source} ${dependencies}
      COMMAND ${HOSTCANN_HOME}/bin/bisheng ${flags}
              --launch-headers=${headers} -MD -MF ${object}.d -c -x asc ${source} -o ${object}
      COMMAND_EXPAND_LISTS VERBATIM)
    list(APPEND objects ${object})
  endforeach()

  add_library(${target} ${kind} ${objects})
  set_target_properties(${target} PROPERTIES LINKER_LANGUAGE CXX
    ARCHIVE_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/lib LIBRARY_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/lib)
  target_include_directories(${target} INTERFACE $<BUILD_INTERFACE:${headers}>)
  target_link_libraries(${target} PUBLIC host_intf_pub)
  install(TARGETS ${target} DESTINATION ${CMAKE_INSTALL_LIBDIR})
  install(DIRECTORY ${headers} DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
endfunction()

function(ascendc_compile_options)
  target_compile_options(${ARGV})
endfunction()

function(ascendc_compile_definitions)
  target_compile_definitions(${ARGV})
endfunction()

function(ascendc_include_directories)
  target_include_directories(${ARGV})
endfunction()
