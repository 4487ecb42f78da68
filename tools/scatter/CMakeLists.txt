# All but main() is a library, which the unit tests link too.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
list(REMOVE_ITEM sources ${CMAKE_CURRENT_SOURCE_DIR}/main.cpp)
add_library(scatter_commands STATIC ${sources})
pkg_check_modules(png REQUIRED libpng)
target_link_libraries(scatter_commands PUBLIC scatterd_service ${png_LINK_LIBRARIES})
set_source_files_properties(calibrate/picture.cpp PROPERTIES INCLUDE_DIRECTORIES "${png_INCLUDE_DIRS}")
use_precompiled_header(scatter_commands)

# Each subcommand registers itself and nothing refers to it, so the program takes the objects.
add_executable(scatter main.cpp)
target_link_libraries(scatter PRIVATE $<TARGET_OBJECTS:scatter_commands> scatterd_service CLI11::CLI11
                      ${png_LINK_LIBRARIES})
