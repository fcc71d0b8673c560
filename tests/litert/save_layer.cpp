// Usage: save_layer FILE BYTES. Saves y = x [[1, 2], [3, 4]]' + [5, 6], with so many bytes for the FlatBuffer.

#include <iostream>
#include <string>

#include "opmap/litert/references.hpp"
#include "opmap/litert/writer.hpp"

int main(int argc, char** argv) try {
  using opmap::f32, opmap::Floats, opmap::Tensor;
  if (argc != 3) return 2;
  opmap::GraphBuilder<opmap::litert::Builtins> b;
  const Tensor weights = Tensor::of(f32, {2, 2}, Floats{1, 2, 3, 4});
  const Tensor bias = Tensor::of(f32, {2}, Floats{5, 6});
  b.output("y", b(opmap::litert::FullyConnected{}, b.input("x", f32, {1, 2}), weights, bias));
  opmap::litert::save(b.finish(), argv[1], {.most_inline_bytes = std::stoull(argv[2])});
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
