# An engine with its own ONNX classes, in its own namespace, on protobuf's lite runtime.
cmake_minimum_required(VERSION 3.22)
project(own_onnx LANGUAGES CXX)

find_package(Protobuf CONFIG REQUIRED)

file(READ ${PROTO} proto)
string(REPLACE "package onnx;" "package acme_onnx;" proto "${proto}")
file(WRITE ${PROJECT_BINARY_DIR}/acme.proto "${proto}")
file(WRITE ${PROJECT_BINARY_DIR}/onnx/onnx_pb.h "#include \"acme.pb.h\"\n")
execute_process(COMMAND ${PROTOC} --cpp_out=lite:. acme.proto WORKING_DIRECTORY ${PROJECT_BINARY_DIR}
                COMMAND_ERROR_IS_FATAL ANY)

add_library(onnx_proto STATIC ${PROJECT_BINARY_DIR}/acme.pb.cc)
target_include_directories(onnx_proto PUBLIC ${PROJECT_BINARY_DIR})
target_compile_definitions(onnx_proto PUBLIC ONNX_NAMESPACE=acme_onnx)
target_link_libraries(onnx_proto PUBLIC protobuf::libprotobuf-lite)

add_subdirectory(${CHECKOUT} opmap)
get_target_property(linked opmap::onnx INTERFACE_LINK_LIBRARIES)
message(STATUS "opmap::onnx links ${linked}.")

add_executable(copy copy.cpp)
target_link_libraries(copy PRIVATE opmap::onnx)
