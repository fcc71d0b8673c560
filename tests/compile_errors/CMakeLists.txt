add_library(without_mistakes OBJECT mistakes.cpp)
target_compile_options(without_mistakes PRIVATE -O0)
target_link_libraries(without_mistakes PRIVATE opmap::compiled)

function(opmap_expect_error mistake words culprit)
  add_test(NAME compile_errors/${mistake}
           COMMAND ${CMAKE_COMMAND} -DCOMPILER=${CMAKE_CXX_COMPILER} -DINCLUDE=${PROJECT_SOURCE_DIR}/include
                   -DSOURCE=${CMAKE_CURRENT_SOURCE_DIR}/mistakes.cpp -DMISTAKE=${mistake} -DWORDS=${words}
                   -DCULPRIT=${culprit} -P ${CMAKE_CURRENT_SOURCE_DIR}/expect_error.cmake)
endfunction()

opmap_expect_error(misspelt_attribute "'alpah'" "LeakyRelu")
opmap_expect_error(misspelt_capture "the pattern has no capture of this name" "\"ex\"")
opmap_expect_error(misspelt_port "a limit names a port that the op does not have" "Leak")
opmap_expect_error(unmapped_attribute "MapTo leaves this attribute unmapped" "\"alpha\"")
opmap_expect_error(unset_attribute "MapTo leaves this attribute unmapped" "\"slope\"")
opmap_expect_error(unvisited_member "must visit every member" "Leak")
opmap_expect_error(missing_from_emits "this op is missing from `emits`" "ops::Mul")
opmap_expect_error(missing_overload "visit has no overload for this op" "ops::Mul")
opmap_expect_error(late_specialization "specialization of .*Mapping<.*Relu, Npu>.* after instantiation" "Npu")
opmap_expect_error(not_covered "the target does not cover this op" "ops::LSTM")
opmap_expect_error(term_outside_emits "this op is missing from `emits`" "ops::Tanh")
opmap_expect_error(helper_outside_emits "an op that this helper needs is missing from `emits`" "ops::Add")
opmap_expect_error(misspelt_rules "`rule` is no member" "Npu")
opmap_expect_error(misspelt_limits "`limit` is no member" "Npu")
opmap_expect_error(limits_not_static "`limits` must be public, static and constexpr" "Npu")
opmap_expect_error(misspelt_support "`limit` is no member" "ops::Mul")
opmap_expect_error(unknown_support "this Support has none of the members" "ops::Mul")
