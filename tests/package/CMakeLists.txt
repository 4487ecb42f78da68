# A user's project, which tests/e2e/test_packages.py builds against the installed library.
cmake_minimum_required(VERSION 3.22)
project(user LANGUAGES CXX)
find_package(scatterd 0.1 REQUIRED)
add_executable(user user.cpp)
target_link_libraries(user PRIVATE scatterd::scatterd)
