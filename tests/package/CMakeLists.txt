# A user's project, which tests/e2e/test_packages.py builds against the installed library.
cmake_minimum_required(VERSION 3.22)
project(user LANGUAGES CXX)
find_package(scatterd 0.1 REQUIRED)
foreach(program user sink_user release_0_1_user)
  add_executable(${program} ${program}.cpp)
  target_link_libraries(${program} PRIVATE scatterd::scatterd)
endforeach()
