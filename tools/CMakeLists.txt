find_package(CLI11 CONFIG REQUIRED)
find_package(Threads REQUIRED)

foreach(name ethos-u55 ethos-u85 openvino tensorrt tvm)
  file(READ ${PROJECT_SOURCE_DIR}/profiles/${name}.json ${name}_profile)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/profiles/${name}.json)
endforeach()
configure_file(opmap/shipped_profiles.hpp.in generated/shipped_profiles.hpp @ONLY)

file(GLOB sources CONFIGURE_DEPENDS opmap/*.cpp)
list(FILTER sources EXCLUDE REGEX /main.cpp$)
add_library(opmap_command STATIC ${sources}) # The Python package links it too.
set_source_files_properties(opmap/litert.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON) # It compiles beside the rest.
target_include_directories(opmap_command SYSTEM PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/generated)
target_include_directories(opmap_command INTERFACE opmap)
target_compile_options(opmap_command PUBLIC $<$<CONFIG:Release>:-O1>)
target_link_libraries(opmap_command PUBLIC opmap::onnx_compiled opmap::describe_compiled opmap::ascend_compiled opmap::litert
                      opmap::samples PRIVATE CLI11::CLI11 Threads::Threads)
target_link_options(opmap_command INTERFACE $<$<PLATFORM_ID:Linux>:LINKER:--as-needed>) # protobuf names some 80 libraries

add_executable(opmap opmap/main.cpp)
target_link_libraries(opmap PRIVATE opmap_command)

add_executable(generate_decomposition_edges generate_decomposition_edges.cpp)
target_compile_options(generate_decomposition_edges PRIVATE -O0)
target_link_libraries(generate_decomposition_edges PRIVATE opmap::compiled)
add_test(NAME generate_decomposition_edges
         COMMAND generate_decomposition_edges ${PROJECT_SOURCE_DIR}/include/opmap/lower/detail/decomposition_edges.hpp --check)
