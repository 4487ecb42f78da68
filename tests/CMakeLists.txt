find_package(Catch2 2.13 REQUIRED)
file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
list(FILTER sources EXCLUDE REGEX "/tests/(fuzz|faults|package)/")
add_executable(scatterd_tests ${sources})
target_link_libraries(scatterd_tests PRIVATE scatterd_core Catch2::Catch2)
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
add_library(package_user OBJECT package/user.cpp)
target_link_libraries(package_user PRIVATE scatterd_core)
