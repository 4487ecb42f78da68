file(GLOB sources CONFIGURE_DEPENDS *.cpp)
if(NOT SCATTERD_SANITIZE MATCHES fuzzer)
  # Compiled all the same, so that the targets keep up with the code.
  add_library(scatterd_fuzz OBJECT ${sources})
  target_link_libraries(scatterd_fuzz PRIVATE scatterd_core)
  return()
endif()

# The parsers alone, which take a third of the whole library's time to build.
set(daemon ${PROJECT_SOURCE_DIR}/daemon)
file(GLOB_RECURSE parsers ${daemon}/base/*.cpp ${daemon}/config/*.cpp ${daemon}/geometry/*.cpp ${daemon}/hdf5/*.cpp
     ${daemon}/images/*.cpp)
add_executable(scatterd_fuzz ${sources} ${parsers} ${daemon}/correct/given_matrix.cpp ${daemon}/sources/names.cpp
               ${daemon}/sources/value_table.cpp ${PROJECT_SOURCE_DIR}/tools/scatter/pyfai_job.cpp)
embed(scatterd_fuzz ${PROJECT_SOURCE_DIR}/config/config.schema.json)
target_link_libraries(scatterd_fuzz PRIVATE scatterd_dependencies)
target_link_options(scatterd_fuzz PRIVATE -fsanitize=fuzzer)
