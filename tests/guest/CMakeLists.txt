if(NOT (OPMAP_PYTHON AND OPMAP_WITH_ONNX))
  opmap_skip_test(guest "it needs Python and opmap::onnx")
  return()
endif()

# What the scripts need to compile any header. The target itself is never built.
add_library(guest_dependencies OBJECT EXCLUDE_FROM_ALL public_templates.cpp)
target_link_libraries(guest_dependencies PRIVATE opmap::onnx opmap::describe opmap::litert Catch2::Catch2)
set(folders $<TARGET_PROPERTY:guest_dependencies,INCLUDE_DIRECTORIES>)
set(definitions $<TARGET_PROPERTY:guest_dependencies,COMPILE_DEFINITIONS>)
file(GENERATE OUTPUT toolchain.txt CONTENT "${CMAKE_CXX_COMPILER}\n${folders}\n${definitions}\n")

set(python ${OPMAP_PYTHON} -B)
set(here ${CMAKE_CURRENT_SOURCE_DIR})
add_test(NAME guest/layers COMMAND ${python} ${here}/layers_test.py)
add_test(NAME guest/names COMMAND ${python} ${here}/names_test.py)
add_test(NAME guest/standard_includes COMMAND ${python} ${here}/standard_includes_test.py)
add_test(NAME guest/inline COMMAND ${python} ${here}/strong_symbols.py ${CMAKE_NM} $<TARGET_FILE:opmap_compiled>
                                   $<TARGET_FILE:opmap_onnx_compiled> $<TARGET_FILE:opmap_describe_compiled>
                                   $<TARGET_FILE:opmap_ascend_compiled>)

find_program(OPMAP_CLANG clang++-22)
if(OPMAP_CLANG)
  add_test(NAME guest/alone COMMAND ${python} ${here}/alone.py ${PROJECT_BINARY_DIR} ${OPMAP_CLANG} --documented)
else()
  opmap_skip_test(guest/alone "it needs clang 22")
endif()
