file(GLOB sources CONFIGURE_DEPENDS *.cpp)
if(NOT SCATTERD_SANITIZE MATCHES fuzzer)
  # Compiled all the same, so that the targets keep up with the code.
  add_library(scatterd_fuzz OBJECT ${sources})
  target_link_libraries(scatterd_fuzz PRIVATE scatterd_core)
  return()
endif()

# The parsers alone, which take a third of the whole library's time to build.
set(daemon ${PROJECT_SOURCE_DIR}/daemon)
set(scatter ${PROJECT_SOURCE_DIR}/tools/scatter)
file(GLOB base CONFIGURE_DEPENDS ${daemon}/base/*.cpp)
file(GLOB_RECURSE parsers CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/proto/*.cpp ${daemon}/config/*.cpp
     ${daemon}/calibration/geometry/*.cpp ${daemon}/formats/*.cpp)
add_executable(scatterd_fuzz ${sources} ${base} ${parsers} ${daemon}/calibration/given_matrix.cpp
               ${daemon}/stages/sparse/lit_pixels.cpp ${daemon}/stages/sparse/lz4_runs.cpp
               ${daemon}/stages/sparse/plane_reader.cpp
               ${scatter}/files/names.cpp ${scatter}/reduce/text_table.cpp ${scatter}/reduce/value_table.cpp
               ${scatter}/init/pyfai_job.cpp)
embed(scatterd_fuzz ${PROJECT_SOURCE_DIR}/config/config.schema.json)
target_link_libraries(scatterd_fuzz PRIVATE scatterd_internal)
target_link_options(scatterd_fuzz PRIVATE -fsanitize=fuzzer)

# Clang instantiates the templates of a precompiled header once, so JSON is worth having in this one. ccache
# can use it only if it has no time stamp.
target_precompile_headers(scatterd_fuzz PRIVATE ${precompiled_headers} <nlohmann/json.hpp>)
target_compile_options(scatterd_fuzz PRIVATE "SHELL:-Xclang -fno-pch-timestamp")
