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
  set(flags -fPIC $<IF:$<CONFIG:Debug>,-g,-O2> $<TARGET_PROPERTY:${target},ASCENDC_FLAGS>)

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
      COMMAND ${HOSTCANN_HOME}/bin/bisheng "$<TARGET_GENEX_EVAL:${target},${flags}>"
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

# A generator expression may give any number of values, so the prefix is added after it.
function(_ascendc_add_flags target prefix)
  list(REMOVE_ITEM ARGN PRIVATE PUBLIC INTERFACE)
  foreach(value ${ARGN})
    string(REGEX REPLACE "^-D" "" bare "${value}")
    if(prefix)
      set(value "$<$<NOT:$<STREQUAL:${bare},>>:${prefix}$<JOIN:${bare},$<SEMICOLON>${prefix}>>")
    endif()
    set_property(TARGET ${target} APPEND PROPERTY ASCENDC_FLAGS "${value}")
  endforeach()
endfunction()

function(ascendc_compile_options target)
  _ascendc_add_flags(${target} "" ${ARGN})
endfunction()

function(ascendc_compile_definitions target)
  _ascendc_add_flags(${target} -D ${ARGN})
endfunction()

function(ascendc_include_directories target)
  list(REMOVE_ITEM ARGN PRIVATE PUBLIC INTERFACE)
  foreach(folder ${ARGN})
    if(NOT folder MATCHES "^\\$<")
      get_filename_component(folder "${folder}" ABSOLUTE)
    endif()
    _ascendc_add_flags(${target} -I "${folder}")
  endforeach()
endfunction()
