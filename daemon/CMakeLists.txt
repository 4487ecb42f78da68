add_library(scatterd_dependencies INTERFACE)
target_include_directories(scatterd_dependencies SYSTEM INTERFACE
                           $<BUILD_INTERFACE:${CPPZMQ_INCLUDE_DIR}> $<BUILD_INTERFACE:${VALIJSON_INCLUDE_DIR}>)
target_compile_definitions(scatterd_dependencies INTERFACE CL_TARGET_OPENCL_VERSION=120
                           SCATTERD_VERSION="${PROJECT_VERSION}")
target_link_libraries(scatterd_dependencies INTERFACE
  scatterd_proto Threads::Threads OpenCL::OpenCL hdf5::hdf5 spdlog::spdlog TIFF::TIFF ZLIB::ZLIB
  PkgConfig::zmq PkgConfig::xxhash PkgConfig::systemd PkgConfig::httplib PkgConfig::zip PkgConfig::deflate)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
list(REMOVE_ITEM sources ${CMAKE_CURRENT_SOURCE_DIR}/main.cpp)
add_library(scatterd_core STATIC ${sources})
target_link_libraries(scatterd_core PUBLIC scatterd_dependencies)

file(GLOB texts CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/kernels/*.cl ${PROJECT_SOURCE_DIR}/config/*.schema.json
     ${PROJECT_SOURCE_DIR}/proto/openapi.json live/page/*)
foreach(name dygraph.min.js dygraph.css)
  configure_file(${DYGRAPHS_DIR}/${name} live/page/${name} COPYONLY)
  list(APPEND texts ${CMAKE_CURRENT_BINARY_DIR}/live/page/${name})
endforeach()
embed(scatterd_core ${texts})

# Matrices are cached on disk under a checksum that covers the code that makes them.
file(GLOB matrix_code CONFIGURE_DEPENDS geometry/*pp integrate/tiles.*pp integrate/padded.*pp integrate/rows.*pp)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${matrix_code})
foreach(file ${matrix_code})
  file(SHA1 ${file} checksum)
  string(SHA1 matrix_checksum "${matrix_checksum}${checksum}")
endforeach()
set_source_files_properties(integrate/cached.cpp PROPERTIES COMPILE_DEFINITIONS SCATTERD_MATRIX_CODE="${matrix_checksum}")

add_executable(scatterd main.cpp)
target_link_libraries(scatterd PRIVATE scatterd_core CLI11::CLI11)
