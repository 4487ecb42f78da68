file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
add_library(scatterd_proto STATIC ${sources})
target_include_directories(scatterd_proto PUBLIC ${PROJECT_SOURCE_DIR})
target_link_libraries(scatterd_proto PUBLIC nlohmann_json::nlohmann_json fmt::fmt PkgConfig::cbor PkgConfig::lz4)
