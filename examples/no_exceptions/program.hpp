#pragma once

// All that the engine sees of opmap: plain data, and one function that throws nothing. This is C++17.

#include <cstddef>
#include <string>
#include <vector>

namespace tiny {

enum class Kernel : unsigned char { add, multiply, exp, divide };

/// Its numbers are places in `Program::values`.
struct Step {
  Kernel kernel;
  std::vector<std::size_t> inputs;
  std::size_t output;
};

/// Of one scalar input and one scalar output.
struct Program {
  std::string error;  ///< Empty if the rest is valid.
  std::vector<float> values;
  std::vector<Step> steps;
  std::size_t input = 0;
  std::size_t output = 0;
};

Program compile(const std::string& onnx_bytes) noexcept;

/// y = x sigmoid(x), as the bytes that an app would ship.
std::string example_model() noexcept;

}  // namespace tiny
