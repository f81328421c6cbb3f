# The toolkit-shaped tree. It has only relative links, so it can be moved.
install(DIRECTORY include/ ${PROJECT_BINARY_DIR}/include/ DESTINATION include)
install(DIRECTORY python/ DESTINATION python/site-packages
        FILES_MATCHING PATTERN *.py PATTERN *.html PATTERN *.js PATTERN __pycache__ EXCLUDE
        PATTERN pytest_plugin EXCLUDE)
# Apart, since only `hostcann check` puts it on Python's path.
install(DIRECTORY python/pytest_plugin DESTINATION python PATTERN __pycache__ EXCLUDE)
install(FILES cmake/set_env.sh LICENSE DESTINATION .)

# A wheel cannot hold an empty folder.
file(WRITE ${PROJECT_BINARY_DIR}/opp/README.txt "Scripts expect ASCEND_OPP_PATH to exist.\n")
install(DIRECTORY ${PROJECT_BINARY_DIR}/opp DESTINATION .)

set(install_info ${PROJECT_BINARY_DIR}/ascend_toolkit_install.info)
file(WRITE ${install_info} "package_name=hostcann\nversion=8.5.0\nhostcann=${PROJECT_VERSION}\n")
install(FILES ${install_info} DESTINATION .)

function(install_link link target)
  install(CODE "
    set(link \"\$ENV{DESTDIR}\${CMAKE_INSTALL_PREFIX}/${link}\")
    get_filename_component(folder \"\${link}\" DIRECTORY)
    file(MAKE_DIRECTORY \"\${folder}\")
    file(CREATE_LINK \"${target}\" \"\${link}\" SYMBOLIC)")
endfunction()

# Build scripts look for the same files under several names.
foreach(alias runtime compiler acllib ${CMAKE_SYSTEM_PROCESSOR}-linux)
  foreach(folder include lib64 bin data)
    install_link(${alias}/${folder} ../${folder})
  endforeach()
endforeach()
foreach(entry include lib64 bin python opp tools runtime compiler acllib ${CMAKE_SYSTEM_PROCESSOR}-linux)
  install_link(latest/${entry} ../${entry})
endforeach()

install_link(bin/msprof ../${MSPROF_SCRIPT})
install_link(lib64/libhcomm.so libhccl.so) # where some clients look for the group calls

get_property(libraries GLOBAL PROPERTY HOSTCANN_VENDOR_LIBRARIES)
list(APPEND libraries hostcann)
foreach(name ${libraries})
  install_link(lib64/stub/lib${name}.so ../lib${name}.so)
endforeach()

# These go under share/, since Debian's CMake does not look in lib64/.
include(CMakePackageConfigHelpers)
configure_file(cmake/hostcann.pc.in share/pkgconfig/hostcann.pc @ONLY)
configure_file(cmake/hostcann-config.cmake.in share/cmake/hostcann/hostcann-config.cmake @ONLY)
write_basic_package_version_file(share/cmake/hostcann/hostcann-config-version.cmake
                                 COMPATIBILITY SameMajorVersion)
install(DIRECTORY ${PROJECT_BINARY_DIR}/share DESTINATION .)
