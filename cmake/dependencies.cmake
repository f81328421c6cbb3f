# Finds the compiler, and each library as the target dep::NAME. Names all that is missing at once.

macro(note_missing what package)
  list(APPEND missing ${what})
  list(APPEND missing_packages ${package})
endmacro()

macro(look_for_library package name header)
  find_path(${name}_INCLUDE ${header})
  find_library(${name}_LIBRARY ${name})
  if(${name}_INCLUDE AND ${name}_LIBRARY)
    add_library(dep::${name} UNKNOWN IMPORTED GLOBAL)
    set_target_properties(dep::${name} PROPERTIES IMPORTED_LOCATION ${${name}_LIBRARY}
                          INTERFACE_INCLUDE_DIRECTORIES ${${name}_INCLUDE})
  else()
    note_missing(lib${name} ${package})
  endif()
endmacro()

# pip sets CC to the compiler that built Python, whether or not it is installed.
set(compilers cc gcc clang)
if("$ENV{CC}" MATCHES "^[^ ]+")
  set(compilers ${CMAKE_MATCH_0})
endif()
find_program(compiler NAMES ${compilers} NO_CACHE)
if(NOT CMAKE_C_COMPILER AND NOT compiler)
  list(GET compilers 0 wanted)
  note_missing("a C compiler (${wanted})" "gcc;libc6-dev")
  set(CMAKE_LIBRARY_ARCHITECTURE ${CMAKE_SYSTEM_PROCESSOR}-linux-gnu) # which it would have told us
else()
  enable_language(C)
  find_package(Threads REQUIRED)
endif()

# Some clients' interfaces are C++.
include(CheckLanguage)
check_language(CXX)
if(CMAKE_CXX_COMPILER)
  enable_language(CXX)
else()
  unset(CMAKE_CXX_COMPILER CACHE) # so that the next run looks again
  note_missing("a C++ compiler" g++)
endif()

macro(look_for_headers package header)
  find_path(${package}_INCLUDE ${header})
  if(NOT ${package}_INCLUDE)
    note_missing(${header} ${package})
  endif()
endmacro()

file(STRINGS ${CMAKE_CURRENT_LIST_DIR}/libraries.txt rows REGEX "^[^#]")
foreach(row ${rows})
  separate_arguments(row UNIX_COMMAND ${row})
  if("-" IN_LIST row)
    list(REMOVE_ITEM row -)
    look_for_headers(${row})
  else()
    look_for_library(${row})
  endif()
endforeach()
if(HOSTCANN_TESTS)
  look_for_library(libcmocka-dev cmocka cmocka.h)
endif()

find_program(PROTOC_C protoc-c)
if(NOT PROTOC_C)
  note_missing(protoc-c protobuf-c-compiler)
endif()

find_program(PYTHON3 python3)
if(NOT PYTHON3)
  note_missing(python3 python3)
endif()

find_program(GNU_READELF readelf)
if(NOT GNU_READELF)
  note_missing(readelf binutils)
endif()

if(missing)
  list(JOIN missing ", " missing)
  list(JOIN missing_packages " " missing_packages)
  message(FATAL_ERROR "hostcann cannot be built without ${missing}. On Debian or Ubuntu, as root:\n"
                      "  apt-get install ${missing_packages}")
endif()
