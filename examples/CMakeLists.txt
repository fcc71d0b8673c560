# Builds example_NAME, and runs it as a test with the remaining arguments.
function(opmap_add_example name source libraries)
  add_executable(example_${name} ${source})
  target_compile_options(example_${name} PRIVATE -O0)
  target_link_libraries(example_${name} PRIVATE ${libraries})
  add_test(NAME examples/${name} COMMAND example_${name} ${ARGN})
endfunction()

set(models ${CMAKE_CURRENT_SOURCE_DIR}/models)
opmap_add_example(engine engine/main.cpp opmap::onnx_compiled ${models}/classifier.onnx)
opmap_add_example(mobile mobile/main.cpp opmap::onnx_compiled ${models}/classifier.onnx)
opmap_add_example(rule_test rule_test.cpp "opmap::compiled;test_main")
opmap_add_example(own_ops own_ops.cpp opmap::compiled)
opmap_add_example(custom_op custom_op.cpp opmap::onnx_compiled ${models}/mish.onnx mish_plain.onnx)

# opmap is linked privately, so that its C++20 does not spread to the engine.
add_library(tiny_compiler STATIC no_exceptions/compiler.cpp)
target_compile_options(tiny_compiler PRIVATE -O0)
target_link_libraries(tiny_compiler PRIVATE opmap::onnx_compiled)
opmap_add_example(no_exceptions no_exceptions/main.cpp tiny_compiler)
set_target_properties(example_no_exceptions PROPERTIES CXX_STANDARD 17)
target_compile_options(example_no_exceptions PRIVATE -fno-exceptions)

add_subdirectory(onednn_engine)
