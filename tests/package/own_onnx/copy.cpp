// Copies a model through the only part of opmap that uses ONNX's classes, and prints the sizes of its input.

#include <fstream>
#include <iostream>

#include <onnx/onnx_pb.h>

#include "opmap/onnx/detail/files.hpp"

struct onnx;  // This compiles only if nothing has declared ONNX's usual namespace.

int main(int argc, char** argv) {
  if (argc != 3) return 2;
  opmap::detail::write_model_file(opmap::detail::read_model_file(argv[1]), argv[2]);

  acme_onnx::ModelProto copy;
  std::ifstream file(argv[2], std::ios::binary);
  if (!copy.ParseFromIstream(&file)) return 1;
  for (const auto& dim : copy.graph().input(0).type().tensor_type().shape().dim()) std::cout << dim.dim_value() << ' ';
}
