# What follows from the tables of chips and of rules. It is made while configuring, as the list of
# aclnn operators is, which reads the rules too.
set(chips_generator ${PROJECT_SOURCE_DIR}/scripts/generate_chips.py)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS base/chips.ini base/rules.ini
             ${chips_generator} ${PROJECT_SOURCE_DIR}/scripts/chip_tables.py)
execute_process(COMMAND ${PYTHON3} -B ${chips_generator} ${PROJECT_BINARY_DIR}
                COMMAND_ERROR_IS_FATAL ANY)
install(DIRECTORY ${PROJECT_BINARY_DIR}/platform_config DESTINATION data)
