file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
list(REMOVE_ITEM sources ${CMAKE_CURRENT_SOURCE_DIR}/main.cpp)
add_library(scatterd_core STATIC ${sources})
target_include_directories(scatterd_core SYSTEM PUBLIC ${CPPZMQ_INCLUDE_DIR} ${VALIJSON_INCLUDE_DIR})
target_compile_definitions(scatterd_core PUBLIC CL_TARGET_OPENCL_VERSION=120 SCATTERD_VERSION="${PROJECT_VERSION}")
target_link_libraries(scatterd_core PUBLIC
  scatterd_proto Threads::Threads OpenCL::OpenCL hdf5::hdf5 spdlog::spdlog TIFF::TIFF ZLIB::ZLIB
  PkgConfig::zmq PkgConfig::xxhash PkgConfig::systemd PkgConfig::httplib)

file(GLOB texts CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/kernels/*.cl ${PROJECT_SOURCE_DIR}/config/*.schema.json)
embed(scatterd_core ${texts})
