# Each test builds projects of its own, outside the checkout, with this build's compiler and packages.

if(NOT (OPMAP_PYTHON AND OPMAP_WITH_ONNX AND OPMAP_INSTALL))
  opmap_skip_test(package "it needs Python, opmap::onnx and OPMAP_INSTALL")
  return()
endif()

# These do not compile the library. ./dev guest runs the rest, which read the variables below.
add_test(NAME package COMMAND ${OPMAP_PYTHON} -B ${CMAKE_CURRENT_SOURCE_DIR}/package_test.py FindPackage Subdirectory)
set_tests_properties(package PROPERTIES ENVIRONMENT OPMAP_BUILD=${PROJECT_BINARY_DIR})

find_program(OPMAP_GIT git)
find_program(OPMAP_PROTOC protoc)
set(OPMAP_ONNX_PROTO ${onnx_package}/onnx-ml.proto CACHE INTERNAL "")
