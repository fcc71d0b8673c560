# The tests that need only the core, as a project of their own: `./dev platforms` builds it with other toolchains.

cmake_minimum_required(VERSION 3.22)
project(opmap_platforms LANGUAGES CXX)
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(tests ${PROJECT_SOURCE_DIR}/..)
add_compile_options(-Wall -Wextra -Wpedantic -Wshadow -Wconversion)

if(MINGW) # Its own linker takes minutes for each of these programs, and its g++ calls no other.
  execute_process(COMMAND ${CMAKE_CXX_COMPILER} -print-libgcc-file-name OUTPUT_VARIABLE libgcc)
  cmake_path(GET libgcc PARENT_PATH runtime)
  set(linker "clang++-19 --target=x86_64-w64-mingw32 -fuse-ld=lld -L${runtime} -static -pthread")
  set(CMAKE_CXX_LINK_EXECUTABLE "${linker} <OBJECTS> -o <TARGET> <LINK_LIBRARIES>")
endif()

set(OPMAP_WITH_ONNX OFF)
set(OPMAP_WITH_JSON OFF)
add_subdirectory(../.. opmap)
target_compile_options(opmap_compiled PRIVATE -O1)

# Catch2 2 is one header. It is copied, since the folder around it holds the C library of this machine.
file(COPY /usr/include/catch2 DESTINATION include)
add_library(test_main OBJECT ${tests}/support/catch2_main.cpp)
target_include_directories(test_main SYSTEM PUBLIC ${PROJECT_BINARY_DIR}/include)
target_include_directories(test_main PUBLIC ${tests})

enable_testing()
foreach(folder core graph infer eval network file rewrite rules/simplify rules/decompose rules/fuse layout lower mapping
        precision testing targets)
  string(REPLACE / _ name test_${folder})
  file(GLOB files CONFIGURE_DEPENDS ${tests}/${folder}/*.cpp)
  add_executable(${name} ${files})
  set_target_properties(${name} PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
  target_link_libraries(${name} PRIVATE test_main opmap::compiled)
  if(WIN32 AND folder STREQUAL rules/decompose) # MinGW's assembler takes only 10 MB of section names in an object.
    set_target_properties(${name} PROPERTIES UNITY_BUILD_BATCH_SIZE 4)
  endif()
  add_test(NAME ${folder} COMMAND ${name})
endforeach()
