# Two units that use a light part of opmap, header-only.
cmake_minimum_required(VERSION 3.22)
project(light LANGUAGES CXX)

find_package(opmap ${REQUEST})
find_package(opmap ${REQUEST}) # as another folder of the project may
message(STATUS "version ${opmap_VERSION}, onnx ${opmap_onnx_FOUND}, describe ${opmap_describe_FOUND}")

add_library(twice STATIC twice.cpp)
target_link_libraries(twice PUBLIC opmap::opmap)
add_executable(light main.cpp)
target_link_libraries(light PRIVATE twice)

# An engine can export a library that links opmap's targets.
add_library(engine INTERFACE)
target_link_libraries(engine INTERFACE opmap::compiled)
install(TARGETS twice engine EXPORT light)
install(EXPORT light DESTINATION share/light)
