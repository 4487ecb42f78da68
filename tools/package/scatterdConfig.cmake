# find_package(scatterd) gives the target scatterd::scatterd.
enable_language(C)  # CMake needs it to find HDF5
include(${CMAKE_CURRENT_LIST_DIR}/dependencies.cmake)
include(${CMAKE_CURRENT_LIST_DIR}/targets.cmake)
