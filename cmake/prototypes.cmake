# The Python bindings take their prototypes and structs from the headers: see scripts/prototypes.py.
set(prototypes ${PROJECT_BINARY_DIR}/prototypes.json)
file(GLOB_RECURSE headers CONFIGURE_DEPENDS include/*.h src/tools/*.h)

set(compiler ${CMAKE_C_COMPILER} ${CMAKE_C_COMPILER_ARG1})
if(CMAKE_SYSROOT)
  list(APPEND compiler --sysroot=${CMAKE_SYSROOT})
endif()

add_custom_command(OUTPUT ${prototypes}
  COMMAND ${CMAKE_COMMAND} -E env PYTHONPATH=${PROJECT_SOURCE_DIR}/python LC_ALL=C
          ${PYTHON3} -B ${PROJECT_SOURCE_DIR}/scripts/prototypes.py ${prototypes} ${compiler}
  DEPENDS scripts/prototypes.py scripts/headers.py ${headers}
  VERBATIM)
add_custom_target(prototypes ALL DEPENDS ${prototypes})
install(FILES ${prototypes} DESTINATION python/site-packages/hostcann)
