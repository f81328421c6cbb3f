# Flags for everything that sees the internal headers.
add_library(hostcann_internal INTERFACE)
target_include_directories(hostcann_internal INTERFACE ${PROJECT_SOURCE_DIR}/include
                           ${PROJECT_BINARY_DIR}/include ${CMAKE_CURRENT_SOURCE_DIR} ${bsd_INCLUDE})
target_compile_definitions(hostcann_internal INTERFACE HC_VERSION="${PROJECT_VERSION}")
target_compile_options(hostcann_internal INTERFACE -fno-semantic-interposition)

# Handles and threads hold pointers into these libraries, so they are never unloaded.
function(restrict_exports target map)
  set(script ${PROJECT_SOURCE_DIR}/cmake/${map})
  target_link_options(${target} PRIVATE
                      LINKER:--version-script=${script},-Bsymbolic-functions,-z,nodelete)
  set_property(TARGET ${target} APPEND PROPERTY LINK_DEPENDS ${script})
  install(TARGETS ${target} LIBRARY DESTINATION lib64)
endfunction()

# ---- libhostcann.so: all the state, and all the work ----

file(GLOB_RECURSE core CONFIGURE_DEPENDS base/*.c memory/*.c runtime/*.c ops/*.c graph/*.c
     aclnn/*.c aclop/*.c ascendc/*.c comm/*.c media/*.c tools/*.c api/hostcann/*.c)
file(GLOB loops CONFIGURE_DEPENDS ops/simd/*.c)
list(FILTER loops EXCLUDE REGEX "select\\.c$")
file(GLOB preloaded CONFIGURE_DEPENDS tools/preload/*.c)
list(REMOVE_ITEM core ${loops} ${preloaded})

foreach(schema onnx om)
  add_custom_command(OUTPUT ${schema}.pb-c.c ${schema}.pb-c.h
    COMMAND ${PROTOC_C} --proto_path=${CMAKE_CURRENT_SOURCE_DIR}/graph/${schema} --c_out=.
            ${schema}.proto
    DEPENDS graph/${schema}/${schema}.proto)
  list(APPEND core ${CMAKE_CURRENT_BINARY_DIR}/${schema}.pb-c.c)
endforeach()

add_library(hostcann_core STATIC ${core} api/aclop_call.c api/call.c api/codes.c)
target_compile_options(hostcann_core PRIVATE -fopenmp-simd) # only a hint to vectorise, with no library
target_include_directories(hostcann_core SYSTEM PRIVATE ${CMAKE_CURRENT_BINARY_DIR} ${ucp_INCLUDE}
                           ${libavcodec-dev_INCLUDE})
target_link_libraries(hostcann_core PUBLIC hostcann_internal Threads::Threads
  PRIVATE dep::jansson dep::jpeg dep::protobuf-c dep::sodium dep::spng dep::sqlite3 dep::xxhash m dl)

# ops/linalg/blas.c takes LAPACK's calls of these routines.
target_link_libraries(hostcann_core PRIVATE dep::kissfft-float dep::liblapack_pic.a dep::libblas.a m)
foreach(routine sgemm dgemm cgemm zgemm strsm dtrsm ctrsm ztrsm strmm dtrmm ctrmm ztrmm
        ssyrk dsyrk cherk zherk sgemv dgemv sger dger)
  target_link_options(hostcann_core INTERFACE LINKER:--wrap=${routine}_)
endforeach()

add_library(hostcann SHARED api/link_only.c)
target_link_libraries(hostcann PUBLIC hostcann_internal Threads::Threads
  PRIVATE $<LINK_LIBRARY:WHOLE_ARCHIVE,hostcann_core>)
restrict_exports(hostcann core.map)
# Loaded through its link in lib64/stub, it must still find the libraries that a wheel carries.
set_property(TARGET hostcann APPEND PROPERTY INSTALL_RPATH "$ORIGIN/..")

function(add_loops isa sources)
  add_library(loops_${isa} OBJECT ${sources})
  target_link_libraries(loops_${isa} PRIVATE hostcann_internal)
  target_include_directories(loops_${isa} SYSTEM PRIVATE ${librandom123-dev_INCLUDE})
  target_compile_definitions(loops_${isa} PRIVATE HC_ISA=${isa})
  # None of these changes a result, apart from fusing a multiplication with an addition.
  target_compile_options(loops_${isa} PRIVATE -fopenmp-simd -fwrapv -fno-math-errno
    -fno-trapping-math -ffp-contract=fast -g1 ${ARGN})
  # A short loop that happens to cross a cache line takes a quarter longer.
  target_compile_options(loops_${isa} PRIVATE -falign-loops=32)
  target_sources(hostcann_core PRIVATE $<TARGET_OBJECTS:loops_${isa}>)
endfunction()

if(NOT HOSTCANN_SANITIZE)
  set(loop_optimization -O3)
endif()

function(add_instruction_set isa)
  if(NOT isa IN_LIST HOSTCANN_OMIT_ISAS)
    set_property(SOURCE ops/simd/select.c APPEND PROPERTY COMPILE_DEFINITIONS HC_HAS_${isa})
    add_loops(${isa} "${loops}" ${loop_optimization} ${ARGN})
  endif()
endfunction()

# A twin has another instruction set's tile sizes in portable code, so that any CPU can test them.
set(microkernels ${loops})
list(FILTER microkernels INCLUDE REGEX "/(product_.*|depthwise|winograd)\\.c$")
add_loops(avx2_twin "${microkernels}" -DHC_TWIN_BYTES=32 -O1 -Wno-psabi)
add_loops(avx512_twin "${microkernels}" -DHC_TWIN_BYTES=64 -O1 -Wno-psabi)

add_instruction_set(portable)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  add_instruction_set(avx2 -march=x86-64-v3)
  add_instruction_set(avx512 -march=x86-64-v4 -mprefer-vector-width=512)
  if(NOT "avx512" IN_LIST HOSTCANN_OMIT_ISAS)
    add_loops(avx512_vnni ops/simd/product_bytes.c ${loop_optimization} -march=x86-64-v4 -mavx512vnni)
  endif()
endif()

# ---- libhostcann_preload.so: what `hostcann check` puts into every process, even a shell ----

add_library(hostcann_preload SHARED ${preloaded})
target_link_libraries(hostcann_preload PRIVATE hostcann_internal dl)
target_compile_options(hostcann_preload PRIVATE -O2 -fno-sanitize=all -fno-builtin -U_FORTIFY_SOURCE
                       -fvisibility=hidden -ftls-model=initial-exec)
target_link_options(hostcann_preload PRIVATE -fno-sanitize=all)

# torch_npu reports its allocator's blocks only if LD_PRELOAD has a library of this name.
add_library(ascend_kernel_hook SHARED api/link_only.c)
target_compile_options(ascend_kernel_hook PRIVATE -fno-sanitize=all)
target_link_options(ascend_kernel_hook PRIVATE -fno-sanitize=all)
install(TARGETS hostcann_preload ascend_kernel_hook LIBRARY DESTINATION lib64)

# ---- The vendor-named libraries: entry points only ----

foreach(family rt mdl op op_compiler cblas graph ge_compiler onnx_parser
        nnopbase opapi asdsip hccl prof mstx service dvpp mpi dcmi hal runtime torch)
  file(GLOB sources CONFIGURE_DEPENDS api/${family}/*.c api/${family}/*.cpp)
  add_library(api_${family} OBJECT ${sources})
  target_link_libraries(api_${family} PRIVATE hostcann_internal)
endforeach()

include(${PROJECT_SOURCE_DIR}/cmake/chips.cmake)
include(${PROJECT_SOURCE_DIR}/cmake/aclnn.cmake)

function(add_vendor_library name)
  list(TRANSFORM ARGN REPLACE "(.+)" "$<TARGET_OBJECTS:api_\\1>")
  if(NOT ARGN)
    set(ARGN api/link_only.c)
  endif()
  add_library(${name} SHARED ${ARGN})
  target_link_libraries(${name} PRIVATE hostcann m)
  target_include_directories(${name} INTERFACE ${PROJECT_SOURCE_DIR}/include)
  if(name STREQUAL ms_service_profiler)
    restrict_exports(${name} service.map)
  else()
    restrict_exports(${name} vendor.map)
  endif()
  set_property(GLOBAL APPEND PROPERTY HOSTCANN_VENDOR_LIBRARIES ${name})
endfunction()

add_vendor_library(ascendcl rt mdl op)
add_vendor_library(acl_op_compiler op_compiler)
# torch_npu looks for runtime calls through this library's handle.
target_link_options(acl_op_compiler PRIVATE LINKER:--no-as-needed)
target_link_libraries(acl_op_compiler PRIVATE ascendcl)
add_vendor_library(acl_cblas cblas)
add_vendor_library(acl_rt rt)
add_vendor_library(acl_mdl mdl)
add_vendor_library(nnopbase nnopbase)
add_vendor_library(opapi nnopbase opapi) # some clients look for both kinds through one handle
add_vendor_library(asdsip asdsip)
target_link_libraries(asdsip PRIVATE ascendcl)
add_vendor_library(hccl hccl)
add_vendor_library(msprofiler prof)
add_vendor_library(ms_tools_ext mstx)
add_vendor_library(ms_service_profiler service)
add_vendor_library(acl_dvpp dvpp)
add_vendor_library(acl_dvpp_mpi mpi)
add_vendor_library(dcmi dcmi)
add_vendor_library(ascend_hal hal)
add_vendor_library(runtime runtime)
add_vendor_library(ge_runner torch)
foreach(name acl_tdt_channel mspti)
  add_vendor_library(${name})
endforeach()

# torch_npu expects these to come with libascendcl, and looks for aclprof* through its handle.
target_link_options(ascendcl PRIVATE LINKER:--no-as-needed)
target_link_libraries(ascendcl PRIVATE msprofiler runtime)

# ONNX Runtime names only the parser, and expects the rest of the graph engine to come with it.
add_vendor_library(graph graph)
add_vendor_library(ge_compiler ge_compiler)
add_vendor_library(fmk_onnx_parser onnx_parser)
target_link_libraries(ge_compiler PRIVATE graph)
target_link_options(fmk_onnx_parser PRIVATE LINKER:--no-as-needed)
target_link_libraries(fmk_onnx_parser PRIVATE graph ge_compiler)
set_target_properties(api_graph api_ge_compiler api_onnx_parser PROPERTIES VISIBILITY_INLINES_HIDDEN ON)
