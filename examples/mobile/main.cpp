// Usage: example_mobile MODEL [OUT]. Converts a model to an op set unlike ONNX's, and verifies the result.

#include <iostream>

#include <opmap/onnx.hpp>
#include <opmap/opmap.hpp>

#include "target.hpp"

int main(int argc, char** argv) try {
  if (argc < 2) throw std::invalid_argument("usage: example_mobile MODEL [OUT]");
  opmap::Graph<> model = opmap::onnx::load(argv[1]);
  const auto inputs = model.inputs();
  for (const opmap::Value input : inputs) {
    if (input.dtype() == opmap::i64) model = opmap::with_io_type(model, input.name(), opmap::i32);
  }
  const auto result = opmap::convert_and_verify<mobile::Phone>(model);
  std::cout << to_string(result.conversion.report());
  const auto graph = result.value();
  if (argc > 2) opmap::onnx::save(graph, argv[2]);
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
