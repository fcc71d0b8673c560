// An engine in C++17, built with -fno-exceptions, that holds its model in memory.

#include <cmath>
#include <cstdio>

#include "program.hpp"

namespace {

float run(tiny::Program& program, float x) {
  program.values[program.input] = x;
  for (const tiny::Step& step : program.steps) {
    const float a = program.values[step.inputs.front()], b = program.values[step.inputs.back()];
    float& y = program.values[step.output];
    switch (step.kernel) {
      case tiny::Kernel::add: y = a + b; break;
      case tiny::Kernel::multiply: y = a * b; break;
      case tiny::Kernel::exp: y = std::exp(a); break;
      case tiny::Kernel::divide: y = a / b; break;
    }
  }
  return program.values[program.output];
}

}  // namespace

int main() {
  const tiny::Program broken = tiny::compile("no model");
  std::printf("a broken model gives: %s\n", broken.error.c_str());

  tiny::Program program = tiny::compile(tiny::example_model());
  if (broken.error.empty() || !program.error.empty()) {
    std::puts(program.error.c_str());
    return 1;
  }
  const float y = run(program, 2);
  std::printf("swish(2) = %g, in %zu steps\n", static_cast<double>(y), program.steps.size());
  return std::fabs(y - (2 / (1 + std::exp(-2.0F)))) < 1e-6F ? 0 : 1;
}
