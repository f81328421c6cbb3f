# Where the toolkit is, and the target that gives host code its headers and libraries.
get_filename_component(HOSTCANN_HOME "${CMAKE_CURRENT_LIST_DIR}" REALPATH)
get_filename_component(HOSTCANN_HOME "${HOSTCANN_HOME}/../../.." ABSOLUTE)

if(NOT TARGET host_intf_pub)
  add_library(host_intf_pub INTERFACE IMPORTED GLOBAL)
  set_target_properties(host_intf_pub PROPERTIES
    INTERFACE_INCLUDE_DIRECTORIES "${HOSTCANN_HOME}/include;${HOSTCANN_HOME}/include/ascendc"
    INTERFACE_LINK_DIRECTORIES "${HOSTCANN_HOME}/lib64"
    INTERFACE_LINK_LIBRARIES "ascendcl;hostcann")
endif()
