find_package(OpenCL REQUIRED)

add_executable(bench_streams streams.c measure.c)
target_link_libraries(bench_streams PRIVATE ascendcl OpenCL::OpenCL)

add_executable(bench_pool pool.c measure.c)
target_link_libraries(bench_pool PRIVATE ascendcl hostcann)

find_package(MPI REQUIRED COMPONENTS C)
add_executable(bench_collectives collectives.c measure.c)
target_link_libraries(bench_collectives PRIVATE ascendcl hccl MPI::MPI_C)

add_executable(bench_workload workload.c measure.c)
target_link_libraries(bench_workload PRIVATE ascendcl opapi)
target_include_directories(bench_workload PRIVATE ${PROJECT_BINARY_DIR}/include)

add_executable(bench_eager eager.c measure.c)
target_link_libraries(bench_eager PRIVATE ascendcl opapi)
target_include_directories(bench_eager PRIVATE ${PROJECT_BINARY_DIR}/include)

add_executable(bench_spans spans.c measure.c)
target_link_libraries(bench_spans PRIVATE ascendcl ms_service_profiler)

add_executable(bench_tiny tiny.c measure.c)
target_link_libraries(bench_tiny PRIVATE ascendcl dl)

add_executable(bench_peak peak.c measure.c)
target_link_libraries(bench_peak PRIVATE ascendcl hostcann_internal Threads::Threads m)
target_compile_options(bench_peak PRIVATE -march=native -ffp-contract=fast)
