# Shortens builds with ccache and mold, where they are installed, and with a precompiled header.
option(SCATTERD_PRECOMPILE "Precompile the headers of the standard library and fmt" ON)

find_program(CCACHE ccache)
if(CCACHE AND NOT CMAKE_CXX_COMPILER_LAUNCHER)
  # ccache needs this sloppiness for precompiled headers. The base folder lets checkouts share their objects.
  set(CMAKE_CXX_COMPILER_LAUNCHER env CCACHE_SLOPPINESS=pch_defines,time_macros,include_file_mtime,include_file_ctime
      CCACHE_BASEDIR=${PROJECT_SOURCE_DIR} CCACHE_DEPEND=1 CCACHE_INODECACHE=1 ${CCACHE})
endif()

include(CheckLinkerFlag)
check_linker_flag(CXX -fuse-ld=mold HAS_MOLD)
if(HAS_MOLD)
  add_link_options(-fuse-ld=mold)
endif()

# JSON and OpenCL are not among these: GCC would instantiate their templates again in every source, which takes
# longer than parsing them in the sources that need them.
set(precompiled_headers <algorithm> <array> <atomic> <chrono> <cmath> <condition_variable> <deque> <filesystem>
    <fmt/format.h> <functional> <map> <memory> <mutex> <numeric> <optional> <set> <span> <string> <thread>
    <unordered_map> <variant> <vector>)

# Compiles the sources of a target with the library's precompiled header.
function(use_precompiled_header target)
  if(NOT SCATTERD_PRECOMPILE)
    return()
  elseif(target STREQUAL scatterd_core)
    target_precompile_headers(scatterd_core PRIVATE ${precompiled_headers})
  else()
    target_precompile_headers(${target} REUSE_FROM scatterd_core)
  endif()
endfunction()
