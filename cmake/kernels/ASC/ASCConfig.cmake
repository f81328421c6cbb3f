# find_package(ASC), before project(), lets CMake find the files beside this one for the language ASC.
list(APPEND CMAKE_MODULE_PATH ${CMAKE_CURRENT_LIST_DIR})
