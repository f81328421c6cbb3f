# One program holds every target. libFuzzer drives it, or else it replays the stored finds.
set(targets onnx om aipp pictures atc rank_table handshake profiler dump precision singleop)
set(atc ${PROJECT_SOURCE_DIR}/apps/atc)

file(GLOB sources CONFIGURE_DEPENDS *.c targets/*.c mutate/*.c)
add_executable(fuzz ${sources} ${atc}/single_operators.c ${atc}/flags.c ${atc}/side_files.c
               ${atc}/describe.c)
target_include_directories(fuzz PRIVATE . ${PROJECT_SOURCE_DIR}/apps)
target_include_directories(fuzz SYSTEM PRIVATE ${PROJECT_BINARY_DIR}/src)
target_link_libraries(fuzz PRIVATE hostcann_core dep::jansson dep::protobuf-c)

# Whatever could reach a file, host or process that an input names is replaced: see sandbox.c.
file(STRINGS sandbox.c replaced REGEX "^[a-z].* \\*?__wrap_")
list(TRANSFORM replaced REPLACE ".*__wrap_([A-Za-z0-9_]+).*" "LINKER:--wrap=\\1")
target_link_options(fuzz PRIVATE ${replaced})
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS sandbox.c)

if(HOSTCANN_FUZZ)
  target_compile_definitions(fuzz PRIVATE HC_LIBFUZZER)
  # Tracing comparisons takes a quarter of the time, and the mutators know the values that matter.
  target_compile_options(hostcann_core PRIVATE -fsanitize=fuzzer-no-link
                         -fno-sanitize-coverage=trace-cmp)
  set_source_files_properties(${atc}/flags.c ${atc}/side_files.c ${atc}/describe.c
                              PROPERTIES COMPILE_OPTIONS -fsanitize=fuzzer-no-link)
  target_link_options(fuzz PRIVATE -fsanitize=fuzzer)
endif()

foreach(target ${targets})
  file(GLOB finds CONFIGURE_DEPENDS finds/${target}/*)
  if(finds)
    add_test(NAME fuzz_finds_${target} COMMAND fuzz --target=${target} ${finds})
  endif()
endforeach()
