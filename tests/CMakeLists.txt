find_package(Catch2 REQUIRED)
if(TARGET Catch2::Catch2WithMain AND Catch2_VERSION VERSION_GREATER_EQUAL 3)
  add_library(test_main INTERFACE)
  target_link_libraries(test_main INTERFACE Catch2::Catch2WithMain)
else()
  add_library(test_main STATIC support/catch2_main.cpp)
  target_link_libraries(test_main PUBLIC Catch2::Catch2)
endif()

# One program for a folder's files. They compile without optimization, and link the optimized library.
function(opmap_add_tests folder)
  string(REPLACE / _ name test_${folder})
  file(GLOB files CONFIGURE_DEPENDS ${folder}/*.cpp)
  add_executable(${name} ${files})
  target_compile_options(${name} PRIVATE -O0)
  target_include_directories(${name} PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
  target_link_libraries(${name} PRIVATE test_main ${ARGN})
  add_test(NAME ${folder} COMMAND ${name})
endfunction()

# Reports a test that needs what this machine lacks.
function(opmap_skip_test name reason)
  add_test(NAME ${name} COMMAND ${CMAKE_COMMAND} -E echo "skipped: ${reason}")
  set_tests_properties(${name} PROPERTIES SKIP_REGULAR_EXPRESSION "skipped: ")
endfunction()

opmap_add_tests(core opmap::compiled)
if(OPMAP_WITH_ONNX)
  opmap_add_tests(onnx opmap::onnx_compiled)
endif()
opmap_add_tests(eval opmap::compiled)

# ONNX's Python package holds its test data. The list of known gaps is that of ONNX 1.22.
find_package(Python3 COMPONENTS Interpreter QUIET)
if(Python3_FOUND AND NOT OPMAP_ONNX_TEST_DATA)
  execute_process(
    COMMAND ${Python3_EXECUTABLE} -c "import onnx; assert onnx.__version__.startswith('1.22.'); print(onnx.__path__[0])"
    OUTPUT_VARIABLE onnx_package OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
  if(onnx_package)
    set(OPMAP_ONNX_TEST_DATA ${onnx_package}/backend/test/data)
  endif()
endif()
if(OPMAP_WITH_ONNX AND IS_DIRECTORY "${OPMAP_ONNX_TEST_DATA}/node")
  opmap_add_tests(conformance opmap::onnx_compiled)
  target_compile_definitions(test_conformance PRIVATE OPMAP_ONNX_TEST_DATA="${OPMAP_ONNX_TEST_DATA}")
else()
  opmap_skip_test(conformance "it needs opmap::onnx, and the test data of the Python package onnx 1.22")
endif()
