find_package(Catch2 2.13 REQUIRED)
file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
list(FILTER sources EXCLUDE REGEX "/tests/(fuzz|faults|package)/")
add_executable(scatterd_tests ${sources})
target_link_libraries(scatterd_tests PRIVATE scatter_commands Catch2::Catch2)
if(SCATTERD_PRECOMPILE)
  target_precompile_headers(scatterd_tests PRIVATE ${precompiled_headers} <catch2/catch.hpp>)
  set_source_files_properties(support/main.cpp PROPERTIES SKIP_PRECOMPILE_HEADERS ON)
endif()
if(NOT SCATTERD_SANITIZE)
  target_compile_options(scatterd_tests PRIVATE -O1)
endif()
add_test(NAME unit COMMAND scatterd_tests)

add_subdirectory(fuzz)

# It is loaded before a sanitizer's runtime, so it must not need one.
add_library(faults MODULE faults/faults.cpp)
target_compile_options(faults PRIVATE -fno-sanitize=all)
target_link_options(faults PRIVATE -fno-sanitize=all)
set_target_properties(faults PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)

# Compiled here too, for the warnings.
file(GLOB users CONFIGURE_DEPENDS package/*.cpp)
add_library(package_user OBJECT ${users})
target_include_directories(package_user PRIVATE ${PROJECT_SOURCE_DIR}/include/scatterd)
target_link_libraries(package_user PRIVATE scatterd_core)
