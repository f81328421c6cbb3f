# What the installed tree has for building users' kernels, where their scripts look for it.
install(DIRECTORY cmake/kernels/ DESTINATION share/cmake)
install(FILES cmake/setenv.bash DESTINATION bin)
install_link(compiler/tikcpp/ascendc_kernel_cmake ../../share/cmake/ascendc)
install_link(tools/tikcpp/ascendc_kernel_cmake ../../share/cmake/ascendc)
install_link(tools/tikicpulib/lib/cmake ../../../share/cmake)
foreach(folder kernel_tiling register tiling)
  install_link(include/${folder} ascendc/${folder})
endforeach()

# Other names for a header.
function(install_aliases header)
  foreach(alias ${ARGN})
    string(REGEX REPLACE "[^/]+/" "../" up ${alias})
    string(REGEX REPLACE "[^/]+$" "" up ${up})
    file(CONFIGURE OUTPUT ascendc/${alias} CONTENT "#include \"${up}${header}\"\n")
  endforeach()
endfunction()

install_aliases(kernel_operator.h kernel_utils.h kernel_common.h kernel_type.h kernel_tpipe_impl.h
  kernel_operator_intf.h kernel_operator_list_tensor_intf.h basic_api/kernel_basic_intf.h
  lib/matmul_intf.h lib/matmul/matmul.h lib/matrix/matmul/matmul.h lib/matrix/matmul/tiling.h)
install_aliases(parts/tiling.h kernel_tiling/kernel_tiling.h)
install_aliases(parts/template_keys.h ascendc/host_api/tiling/template_argument.h)
install_aliases(tiling/tiling_api.h tiling/matrix/matmul_tiling.h)
install_aliases(register/op_def_registry.h register/op_def.h register/op_impl_registry.h)
install_aliases(register/contexts.h graph/tensor.h)
install_aliases(graph/types.h graph/ge_error_codes.h graph/utils/type_utils.h)
install(DIRECTORY ${PROJECT_BINARY_DIR}/ascendc DESTINATION include)

# Programs link these. Their code is in the headers, so each is a script that names what that calls.
foreach(name ascendc_runtime ascendalog graph_base platform register tiling_api)
  file(CONFIGURE OUTPUT scripts/lib${name}.a CONTENT "INPUT(libhostcann.so)\n")
  install(FILES ${PROJECT_BINARY_DIR}/scripts/lib${name}.a DESTINATION lib64)
endforeach()
