file(GLOB support CONFIGURE_DEPENDS support/c/*.c)
add_library(test_support STATIC ${support})
target_include_directories(test_support PUBLIC support/c)
target_compile_definitions(test_support PRIVATE DATA_FOLDER="${CMAKE_CURRENT_SOURCE_DIR}/data")
target_link_libraries(test_support PUBLIC hostcann_internal dep::cmocka Threads::Threads m)

file(GLOB suites CONFIGURE_DEPENDS */test_*.c)
foreach(source ${suites})
  get_filename_component(name ${source} NAME_WE)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE test_support ascendcl acl_dvpp acl_op_compiler opapi hccl
                        ms_service_profiler hostcann dep::jansson dep::sqlite3)
  add_test(NAME ${name} COMMAND ${name})
  set_tests_properties(${name} PROPERTIES ENVIRONMENT
    "HOSTCANN_MEMORY=256M;HOSTCANN_CHIP_RULES=off:runtime,collectives,operators")
endforeach()
set_tests_properties(test_hccl test_allocation PROPERTIES COST 1) # the longest start first
foreach(name test_parallel test_soak)
  target_compile_definitions(${name} PRIVATE IS_EMULATED=$<BOOL:${CMAKE_CROSSCOMPILING}>)
endforeach()

# The pool's random test must notice when the ordering check is wrong, in either direction.
add_executable(pool_mutant memory/test_pool_order.c memory/broken_order.c
               $<TARGET_OBJECTS:api_rt>)
target_link_libraries(pool_mutant PRIVATE test_support hostcann_core)
target_link_options(pool_mutant PRIVATE LINKER:--wrap=hc_timeline_knows)
foreach(fault unsafe missed)
  add_test(NAME pool_mutant_${fault} COMMAND pool_mutant)
  set_tests_properties(pool_mutant_${fault} PROPERTIES ENVIRONMENT "BREAK_ORDER=${fault}"
                       PASS_REGULAR_EXPRESSION "${fault} reuse")
endforeach()
