cmake_minimum_required(VERSION 3.22)
project(consumer LANGUAGES CXX)

if(FETCH_FROM)
  include(FetchContent)
  # The folder is where the test puts the package too, so that ccache sees the same paths.
  FetchContent_Declare(opmap GIT_REPOSITORY ${FETCH_FROM} GIT_TAG main SOURCE_DIR ${PROJECT_SOURCE_DIR}/../opmap)
  FetchContent_MakeAvailable(opmap)
else()
  find_package(opmap REQUIRED COMPONENTS onnx)
endif()

add_executable(convert convert.cpp)
target_link_libraries(convert PRIVATE opmap::${LINK})

if(OWN_IMPLEMENTATION)
  file(WRITE ${PROJECT_BINARY_DIR}/opmap.cpp "#include <opmap/implementation.hpp>\n")
  target_sources(convert PRIVATE ${PROJECT_BINARY_DIR}/opmap.cpp)
  target_compile_definitions(convert PRIVATE OPMAP_COMPILED OPMAP_WITH_ONNX)
endif()
