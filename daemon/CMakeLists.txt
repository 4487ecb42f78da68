# What the project's own sources are compiled with. Users of the installed library see none of it.
add_library(scatterd_internal INTERFACE)
target_include_directories(scatterd_internal INTERFACE ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/include)
target_include_directories(scatterd_internal SYSTEM INTERFACE ${CPPZMQ_INCLUDE_DIR} ${GEMMI_INCLUDE_DIR})
target_compile_definitions(scatterd_internal INTERFACE CL_TARGET_OPENCL_VERSION=120)
set(libraries Threads::Threads OpenCL::OpenCL hdf5::hdf5 hwy::hwy ICU::uc ICU::i18n simdjson::simdjson spdlog::spdlog
    TIFF::TIFF ZLIB::ZLIB PkgConfig::cbor PkgConfig::deflate PkgConfig::isal PkgConfig::lz4 PkgConfig::xxhash
    PkgConfig::zip PkgConfig::zmq BZip2::BZip2 PkgConfig::blosc PkgConfig::zstd PkgConfig::cminpack)
target_link_libraries(scatterd_internal INTERFACE ${libraries} fmt::fmt nlohmann_json::nlohmann_json)

# The library is proto/ and all of daemon/ but the service. Its headers need fmt and nothing else.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp ${PROJECT_SOURCE_DIR}/proto/*.cpp)
file(GLOB_RECURSE service CONFIGURE_DEPENDS service/*.cpp)
list(REMOVE_ITEM sources ${service})
add_library(scatterd_core STATIC ${sources})
target_compile_features(scatterd_core PUBLIC cxx_std_20)
target_link_libraries(scatterd_core PUBLIC fmt::fmt $<BUILD_INTERFACE:scatterd_internal> PRIVATE ${libraries})
use_precompiled_header(scatterd_core)
# At -O2, GCC does not vectorize the loop that shuffles bytes. GCC 12 crashes if -O3 meets the header that
# a sanitized build precompiles with -Og.
if(NOT SCATTERD_SANITIZE)
  set_source_files_properties(formats/hdf5/deflate.cpp PROPERTIES COMPILE_OPTIONS -O3)
endif()
set_source_files_properties(calibration/crystal_block.cpp PROPERTIES COMPILE_OPTIONS -std=c++17 SKIP_PRECOMPILE_HEADERS ON)

file(GLOB_RECURSE texts CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/kernels/*.cl stages/*.cl stages/*.schema.json
     ${PROJECT_SOURCE_DIR}/config/*.schema.json ${PROJECT_SOURCE_DIR}/proto/openapi.json
     service/page/*.html service/page/*.css service/page/*.js)
embed(scatterd_core ${texts})

# Matrices are cached on disk under a checksum that covers the code that makes them.
file(GLOB matrix_code CONFIGURE_DEPENDS calibration/geometry/*pp stages/integrate/cs*pp
     stages/integrate/ell.*pp stages/integrate/*layout*pp)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${matrix_code})
foreach(file ${matrix_code})
  file(SHA1 ${file} checksum)
  string(SHA1 matrix_checksum "${matrix_checksum}${checksum}")
endforeach()
set_source_files_properties(stages/integrate/matrix_cache.cpp PROPERTIES
                            COMPILE_DEFINITIONS SCATTERD_MATRIX_CODE="${matrix_checksum}")

list(REMOVE_ITEM service ${CMAKE_CURRENT_SOURCE_DIR}/service/main.cpp)
add_library(scatterd_service STATIC ${service})
target_link_libraries(scatterd_service PUBLIC scatterd_core PkgConfig::systemd PkgConfig::httplib)
use_precompiled_header(scatterd_service)

# The page's plotting library is compiled in, and sent as it is compressed here.
set(plotly ${CMAKE_CURRENT_BINARY_DIR}/plotly.js.gz)
add_custom_command(OUTPUT ${plotly} COMMAND gzip --stdout --no-name < ${PLOTLY_JS} > ${plotly} DEPENDS ${PLOTLY_JS})
target_sources(scatterd_service PRIVATE ${plotly})
set_source_files_properties(service/page/sources.cpp PROPERTIES OBJECT_DEPENDS ${plotly}
                            COMPILE_DEFINITIONS SCATTERD_PLOTLY_FILE="${plotly}")

add_executable(scatterd service/main.cpp)
target_link_libraries(scatterd PRIVATE scatterd_service CLI11::CLI11)
