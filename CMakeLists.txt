cmake_minimum_required(VERSION 3.22)
project(scatterd VERSION 0.1.0 LANGUAGES C CXX)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()
set(CMAKE_CXX_FLAGS_RELEASE "-O2")

option(SCATTERD_TESTS "Build the tests" ON)
option(SCATTERD_WERROR "Treat warnings as errors" OFF)

add_compile_options(-Wall -Wextra -Wpedantic -Wshadow -Wconversion -Wno-sign-conversion
                    -Wno-missing-field-initializers $<$<BOOL:${SCATTERD_WERROR}>:-Werror>)

include(GNUInstallDirs)
include(tools/cmake/dependencies.cmake)
include(tools/cmake/embed.cmake)

add_subdirectory(proto)
add_subdirectory(daemon)
add_subdirectory(tools)
if(SCATTERD_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
