# `./dev fuzz` builds and runs these.

set(coverage -fsanitize-coverage=inline-8bit-counters,pc-table)
foreach(library opmap_compiled opmap_onnx_compiled opmap_describe_compiled)
  target_compile_options(${library} PRIVATE ${coverage})
endforeach()

function(opmap_add_fuzzer name library)
  add_executable(fuzz_${name} ${name}.cpp)
  target_compile_options(fuzz_${name} PRIVATE ${coverage})
  target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer)
  target_link_libraries(fuzz_${name} PRIVATE ${library})
endfunction()

opmap_add_fuzzer(onnx opmap::onnx_compiled)
opmap_add_fuzzer(json opmap::describe_compiled)
opmap_add_fuzzer(expressions opmap::compiled)
