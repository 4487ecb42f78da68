find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
find_package(pybind11 2.10 CONFIG REQUIRED)
Python_add_library(_engine MODULE WITH_SOABI engine.cpp)
target_link_libraries(_engine PRIVATE scatterd_core pybind11::headers)
target_link_options(_engine PRIVATE LINKER:--exclude-libs,ALL)
set_target_properties(_engine PROPERTIES CXX_VISIBILITY_PRESET hidden
                      LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/python/scatterd)

if(SKBUILD)
  install(TARGETS _engine DESTINATION scatterd)
  install(TARGETS scatterd scatter DESTINATION ${SKBUILD_SCRIPTS_DIR})
else()
  # The package as it would be installed, for PYTHONPATH=build/python.
  file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/python/scatterd/epics)
  file(GLOB_RECURSE modules CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} scatterd/*.py)
  foreach(module ${modules})
    file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/${module} ${PROJECT_BINARY_DIR}/python/${module} SYMBOLIC)
  endforeach()
endif()
