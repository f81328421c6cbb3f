# CPU mode, in which the host's own compiler builds the kernels. Every target is the same 910B.
include(GNUInstallDirs)
get_filename_component(here "${CMAKE_CURRENT_LIST_DIR}" REALPATH)
include(${here}/../ascendc/toolkit.cmake)

foreach(chip Ascend910B1 Ascend910B2 Ascend910B2C Ascend910B3 Ascend910B4 ascend910B1)
  if(NOT TARGET tikicpulib::${chip})
    add_library(tikicpulib::${chip} INTERFACE IMPORTED)
    set_target_properties(tikicpulib::${chip} PROPERTIES
      INTERFACE_COMPILE_DEFINITIONS "ASCENDC_CPU_DEBUG=1;__CCE_KT_TEST__=1"
      INTERFACE_COMPILE_OPTIONS "-std=gnu++20;-fno-strict-aliasing;-Wno-narrowing"
      INTERFACE_LINK_LIBRARIES host_intf_pub)
  endif()
endforeach()
