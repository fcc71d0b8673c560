find_package(dnnl 3 CONFIG QUIET)
if(NOT dnnl_FOUND)
  opmap_skip_test(examples/onednn "it needs oneDNN 3")
  return()
endif()

add_compile_options(-O0) # the time is spent in oneDNN

add_library(onednn_engine STATIC session.cpp)
target_include_directories(onednn_engine PUBLIC .)
target_link_libraries(onednn_engine PUBLIC opmap::onnx_compiled DNNL::dnnl)

add_executable(example_onednn main.cpp)
target_link_libraries(example_onednn PRIVATE onednn_engine)

find_package(Catch2 3 QUIET)
if(Catch2_FOUND)
  file(GLOB tests CONFIGURE_DEPENDS tests/*.cpp)
  add_executable(test_onednn ${tests})
  target_compile_definitions(test_onednn PRIVATE EXAMPLE_MODELS="${models}")
  target_link_libraries(test_onednn PRIVATE onednn_engine test_main)
  add_test(NAME examples/onednn COMMAND test_onednn)
else()
  opmap_skip_test(examples/onednn "it needs Catch2 3")
endif()

add_test(NAME examples/onednn_case COMMAND opmap extract ${models}/classifier.onnx --from image --to scores classes -o case)
add_test(NAME examples/onednn_program COMMAND example_onednn case)
set_tests_properties(examples/onednn_case PROPERTIES FIXTURES_SETUP onednn_case)
set_tests_properties(examples/onednn_program PROPERTIES FIXTURES_REQUIRED onednn_case)
# OpenMP's threads spin, and other tests run beside these.
set_tests_properties(examples/onednn examples/onednn_program PROPERTIES ENVIRONMENT OMP_WAIT_POLICY=passive)
