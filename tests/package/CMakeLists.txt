# Each test builds projects of its own, outside the checkout, with this build's compiler and packages.
function(opmap_add_package_test name class)
  add_test(NAME package/${name} COMMAND ${OPMAP_PYTHON} -B ${CMAKE_CURRENT_SOURCE_DIR}/package_test.py ${class})
  set_tests_properties(package/${name} PROPERTIES ENVIRONMENT OPMAP_BUILD=${PROJECT_BINARY_DIR})
endfunction()

option(OPMAP_TEST_HEADER_ONLY "Test a program that loads, converts and saves without the compiled library" ON)

if(NOT (OPMAP_PYTHON AND OPMAP_WITH_ONNX AND OPMAP_INSTALL))
  opmap_skip_test(package "it needs Python, opmap::onnx and OPMAP_INSTALL")
  return()
endif()

opmap_add_package_test(find_package FindPackage)
opmap_add_package_test(subdirectory Subdirectory)

find_program(OPMAP_PROTOC protoc)
if(OPMAP_PROTOC AND onnx_package)
  set(OPMAP_ONNX_PROTO ${onnx_package}/onnx-ml.proto CACHE INTERNAL "")
  opmap_add_package_test(own_onnx OwnOnnx)
else()
  opmap_skip_test(package/own_onnx "it needs protoc, and the Python package onnx 1.22")
endif()

find_program(OPMAP_GIT git)
if(OPMAP_TEST_HEADER_ONLY AND OPMAP_GIT)
  opmap_add_package_test(three_ways ThreeWays)
  set_tests_properties(package/three_ways PROPERTIES COST 1000) # The longest starts first.
else()
  opmap_skip_test(package/three_ways "it needs git, and OPMAP_TEST_HEADER_ONLY")
endif()
