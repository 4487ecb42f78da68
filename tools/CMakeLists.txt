file(GLOB_RECURSE sources CONFIGURE_DEPENDS scatter/*.cpp)
add_executable(scatter ${sources})
target_link_libraries(scatter PRIVATE scatterd_core CLI11::CLI11)
