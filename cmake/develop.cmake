# Settings for work on opmap itself. A parent project never sees them.

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()
set(CMAKE_CXX_FLAGS_RELEASE "-O2")
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
add_compile_options(-Wall -Wextra -Wpedantic -Wshadow -Wconversion)

# Most of a file's time goes into headers that its neighbours share. -DCMAKE_UNITY_BUILD=OFF makes edits quicker.
option(CMAKE_UNITY_BUILD "Compile several files as one" ON)
set(CMAKE_UNITY_BUILD_BATCH_SIZE 12)

# Compiles the sources whose paths match the same pattern as one, since they instantiate the same templates.
function(opmap_group_sources target)
  set_target_properties(${target} PROPERTIES UNITY_BUILD_MODE GROUP)
  get_target_property(sources ${target} SOURCES)
  foreach(source ${sources})
    file(RELATIVE_PATH path ${PROJECT_BINARY_DIR}/opmap_sources ${source})
    set(group 0)
    foreach(pattern ${ARGN})
      if(path MATCHES ${pattern})
        break()
      endif()
      math(EXPR group "${group} + 1")
    endforeach()
    set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${group})
  endforeach()
endfunction()

# Compiles these groups of a target at -O1, which takes a third less time.
function(opmap_optimize_less target)
  foreach(group ${ARGN})
    set_source_files_properties(${PROJECT_BINARY_DIR}/CMakeFiles/${target}.dir/Unity/unity_${group}_cxx.cxx
                                PROPERTIES COMPILE_OPTIONS $<$<CONFIG:Release>:-O1>)
  endforeach()
endfunction()

# Eigen picks its vector width at compile time, and one program must not mix widths: so this covers the whole build.
option(OPMAP_NATIVE "Use this machine's instruction set; the programs may not run on another" ON)
include(CheckCXXCompilerFlag)
check_cxx_compiler_flag(-march=native OPMAP_HAS_MARCH_NATIVE)
if(OPMAP_NATIVE AND OPMAP_HAS_MARCH_NATIVE)
  add_compile_options(-march=native)
  # Eigen 5 has unrolled AVX-512 products, which take three times as long to compile as its generic ones.
  add_compile_definitions(EIGEN_USE_AVX512_GEMM_KERNELS=0)
endif()
# Otherwise a * b + c would round differently from one instruction set to the next.
add_compile_options(-ffp-contract=off)

find_program(OPMAP_CCACHE ccache)
if(OPMAP_CCACHE)
  set(CMAKE_CXX_COMPILER_LAUNCHER ${CMAKE_COMMAND} -E env CCACHE_BASEDIR=${PROJECT_SOURCE_DIR} ${OPMAP_CCACHE})
endif()

# For `./dev sanitize` and `./dev fuzz`, which share one library. It needs clang, and no build type.
option(OPMAP_SANITIZE "Build with AddressSanitizer and UndefinedBehaviorSanitizer" OFF)
option(OPMAP_FUZZ "With OPMAP_SANITIZE: add the fuzzers, their counters, and line numbers for stack traces" ON)
if(OPMAP_SANITIZE)
  # The checks left out take a quarter of the compile time, and most of what they find AddressSanitizer finds too.
  add_compile_options(-O1 $<$<BOOL:${OPMAP_FUZZ}>:-gline-tables-only> -fsanitize=address,undefined -fno-sanitize-recover=all
                      -fno-sanitize=function,null,object-size,pointer-overflow,vptr)
  add_compile_definitions(_GLIBCXX_ASSERTIONS)
  add_link_options(-fsanitize=address,undefined)
endif()
