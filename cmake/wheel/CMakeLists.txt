# What pip builds: the toolkit's tree, and a .pth file that shows Python the packages in it.
cmake_minimum_required(VERSION 3.24)
project(hostcann_wheel LANGUAGES NONE)

set(HOSTCANN_TREE "" CACHE PATH "An installed tree to pack, in place of building one")
if(HOSTCANN_TREE)
  install(DIRECTORY ${HOSTCANN_TREE}/ DESTINATION . USE_SOURCE_PERMISSIONS
          PATTERN __pycache__ EXCLUDE)
else()
  add_subdirectory(../.. hostcann)
endif()
install(SCRIPT list_links.cmake)

file(WRITE ${PROJECT_BINARY_DIR}/hostcann.pth "hostcann_toolkit/python/site-packages\n")
install(FILES ${PROJECT_BINARY_DIR}/hostcann.pth DESTINATION ${SKBUILD_PLATLIB_DIR})
