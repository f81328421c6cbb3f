# What follows from the list of aclnn operators. It is made while configuring, since the list decides
# which files there are.
set(aclnn_list ${PROJECT_SOURCE_DIR}/src/aclnn/operators.txt)
set(aclnn_generator ${PROJECT_SOURCE_DIR}/scripts/generate_aclnn.py)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${aclnn_list} ${aclnn_generator})
execute_process(COMMAND ${PYTHON3} -B ${aclnn_generator} ${aclnn_list} ${PROJECT_BINARY_DIR}
                COMMAND_ERROR_IS_FATAL ANY)
file(CREATE_LINK . ${PROJECT_BINARY_DIR}/include/aclnnop/level2 SYMBOLIC) # some clients use it

file(GLOB aclnn_entry_points ${PROJECT_BINARY_DIR}/aclnn/*.c)
target_sources(api_opapi PRIVATE ${aclnn_entry_points})
target_include_directories(hostcann_internal INTERFACE ${PROJECT_BINARY_DIR}/internal)
install(FILES ${PROJECT_BINARY_DIR}/aclnn_operators.json DESTINATION python/site-packages/hostcann)
