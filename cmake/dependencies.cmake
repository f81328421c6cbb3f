# Finds a library and its header as the target dep::NAME, or says which package has them.
function(require_library name header package)
  find_path(${name}_INCLUDE ${header})
  find_library(${name}_LIBRARY ${name})
  if(NOT ${name}_INCLUDE OR NOT ${name}_LIBRARY)
    message(FATAL_ERROR "lib${name} is missing. On Debian: apt-get install ${package}")
  endif()
  add_library(dep::${name} UNKNOWN IMPORTED GLOBAL)
  set_target_properties(dep::${name} PROPERTIES IMPORTED_LOCATION ${${name}_LIBRARY}
                        INTERFACE_INCLUDE_DIRECTORIES ${${name}_INCLUDE})
endfunction()

require_library(dnnl dnnl.h libdnnl-dev)
require_library(jansson jansson.h libjansson-dev)
require_library(protobuf-c protobuf-c/protobuf-c.h libprotobuf-c-dev)
require_library(xxhash xxhash.h libxxhash-dev)
require_library(sqlite3 sqlite3.h libsqlite3-dev)
require_library(dw elfutils/libdwfl.h libdw-dev)
require_library(md sha2.h libmd-dev)
require_library(ucp ucp/api/ucp.h libucx-dev) # loaded on demand, not linked
require_library(bsd bsd/sys/tree.h libbsd-dev) # only its headers are used

find_program(PROTOC_C protoc-c)
if(NOT PROTOC_C)
  message(FATAL_ERROR "protoc-c is missing. On Debian: apt-get install protobuf-c-compiler")
endif()
find_package(Threads REQUIRED)
find_package(OpenMP REQUIRED COMPONENTS C)
