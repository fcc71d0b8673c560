# Wants only the core, and sets no option.
cmake_minimum_required(VERSION 3.22)
project(bare_parent LANGUAGES CXX)

add_subdirectory(${CHECKOUT} opmap)
add_library(twice STATIC ${CHECKOUT}/tests/package/light/twice.cpp)
target_link_libraries(twice PUBLIC opmap::opmap)
