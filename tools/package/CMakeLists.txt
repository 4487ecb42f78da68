# What `cmake --install` puts in place, and the Debian packages of it: tools/deb.
include(CMakePackageConfigHelpers)
set(root ${PROJECT_SOURCE_DIR})
set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME programs)

install(TARGETS scatterd scatter)

# The units. That for several detectors is the plain one, with the instance's name as its config's.
file(READ ${root}/config/scatterd.service unit)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${root}/config/scatterd.service)
string(REPLACE "/config.json" "/%i.json" unit "${unit}")
string(REPLACE "Description=scatterd:" "Description=scatterd for %i:" unit "${unit}")
set(instance ${PROJECT_BINARY_DIR}/scatterd@.service)
file(GENERATE OUTPUT ${instance} CONTENT "${unit}")
install(FILES ${root}/config/scatterd.service ${root}/config/scatter-tee.service ${instance} DESTINATION lib/systemd/system)

set(pages ${CMAKE_CURRENT_BINARY_DIR}/scatterd.1.gz ${CMAKE_CURRENT_BINARY_DIR}/scatter.1.gz)
add_custom_command(
  OUTPUT ${pages}
  COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/man-pages $<TARGET_FILE_DIR:scatter> ${PROJECT_VERSION}
  DEPENDS scatterd scatter man-pages scatterd.1 scatter.1
  VERBATIM)
if(NOT SCATTERD_SANITIZE)
  add_custom_target(man_pages ALL DEPENDS ${pages})
endif()
install(FILES ${pages} DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)

install(DIRECTORY ${root}/docs TYPE DOC)
install(FILES ${root}/README.md TYPE DOC)
install(DIRECTORY ${root}/proto ${root}/config TYPE DOC FILES_MATCHING
        REGEX "\\.(md|json|poni|cl|yml)$|/scatter-epics@" REGEX "/(codecs|dectris|native)$" EXCLUDE)

# The library. Programs for release 0.1 name its headers from inside include/scatterd.
set_target_properties(scatterd_core PROPERTIES EXPORT_NAME scatterd)
install(TARGETS scatterd_core EXPORT scatterd ARCHIVE COMPONENT library
        INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR} ${CMAKE_INSTALL_INCLUDEDIR}/scatterd)
install(DIRECTORY ${root}/include/scatterd TYPE INCLUDE COMPONENT library)
set(cmake_folder ${CMAKE_INSTALL_LIBDIR}/cmake/scatterd)
install(EXPORT scatterd NAMESPACE scatterd:: FILE targets.cmake DESTINATION ${cmake_folder} COMPONENT library)
write_basic_package_version_file(scatterdConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(FILES scatterdConfig.cmake ${CMAKE_CURRENT_BINARY_DIR}/scatterdConfigVersion.cmake
        ${root}/tools/cmake/dependencies.cmake DESTINATION ${cmake_folder} COMPONENT library)

# Only dpkg may put these in place, since it leaves an edited config alone.
install(FILES ${root}/config/service.json DESTINATION /etc/scatterd RENAME config.json COMPONENT debian EXCLUDE_FROM_ALL)
install(FILES ${root}/config/pilatus1m.poni DESTINATION /etc/scatterd COMPONENT debian EXCLUDE_FROM_ALL)
install(FILES /usr/share/doc/python3-plotly/copyright TYPE DOC RENAME copyright.plotly
        COMPONENT debian EXCLUDE_FROM_ALL OPTIONAL)

set(CPACK_GENERATOR DEB)
set(CPACK_STRIP_FILES ON)
set(CPACK_PACKAGE_CONTACT "The scatterd project" CACHE STRING "The packages' Maintainer field")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "reduces X-ray detector frames on a GPU")
set(CPACK_DEB_COMPONENT_INSTALL ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_COMPRESSION_TYPE xz)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)
set(CPACK_DEBIAN_RUN_PACKAGE_NAME scatterd)
set(CPACK_DEBIAN_RUN_PACKAGE_SECTION science)
set(CPACK_DEBIAN_RUN_DESCRIPTION "The daemon takes compressed frames over ZeroMQ, and publishes and writes
their patterns and events. scatter is its command line.")
set(CPACK_DEBIAN_RUN_PACKAGE_DEPENDS "adduser, procps")
set(CPACK_DEBIAN_RUN_PACKAGE_RECOMMENDS "pocl-opencl-icd | opencl-icd")
file(GLOB CPACK_DEBIAN_RUN_PACKAGE_CONTROL_EXTRA debian/*)
set(CPACK_DEBIAN_DEV_PACKAGE_NAME libscatterd-dev)
set(CPACK_DEBIAN_DEV_PACKAGE_SECTION libdevel)
set(CPACK_DEBIAN_DEV_DESCRIPTION "The static library, its headers and its CMake package.")
file(STRINGS ${root}/tools/package/libraries.txt libraries REGEX "^[a-z]")
list(JOIN libraries ", " CPACK_DEBIAN_DEV_PACKAGE_DEPENDS)
set(CPACK_COMPONENTS_ALL programs debian library)
include(CPack)
cpack_add_component(programs GROUP run)
cpack_add_component(debian GROUP run)
cpack_add_component(library GROUP dev)
