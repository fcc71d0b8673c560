#pragma once

// Eigen's vectorized float functions, used only in the range where they are accurate.

#include <algorithm>
#include <cmath>
#include <cstdint>

// g++ 12 warns about its own AVX-512 intrinsics.
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wuninitialized"
#ifndef __clang__
#pragma GCC diagnostic ignored "-Wmaybe-uninitialized"
#endif
#include <Eigen/Core>
#include <unsupported/Eigen/SpecialFunctions>
#pragma GCC diagnostic pop

#include "opmap/eval/detail/kernels/support/pointwise.hpp"

namespace opmap::detail::kernels {

/// Always whole packets, so that an element's result does not depend on its position.
using FloatBlock = Eigen::Array<float, 64, 1>;

[[gnu::noinline]] inline void map_floats_in_blocks(KernelCall& call, float reach,
                                                   FunctionRef<FloatBlock(const FloatBlock&)> fast,
                                                   FunctionRef<float(float)> exact) {
  const Tensor& x = call.input(0);
  constexpr float tiny = 1e-12F;
  const ElementsAs<float> in(x);
  const Result<float> out(x.shape());
  FloatBlock block = FloatBlock::Ones();
  for (std::size_t first = 0; first < in.size(); first += FloatBlock::SizeAtCompileTime) {
    const std::size_t count = std::min<std::size_t>(FloatBlock::SizeAtCompileTime, in.size() - first);
    std::copy_n(in.data() + first, count, block.data());
    const FloatBlock results = fast(block);
    std::copy_n(results.data(), count, out.data() + first);
    const auto is_outside = [&](float value) {
      return (std::fabs(value) <= reach ? 0 : 1) + (std::fabs(value) < tiny ? 1 : 0);
    };
    int outside = 0;
    for (const float value : block) outside += is_outside(value);
    for (std::size_t k = first; outside != 0 && k < first + count; ++k) {
      if (is_outside(in[k]) != 0) out[k] = exact(in[k]);
    }
  }
  call.set_output(0, out.as(x.dtype()));
}

/// Applies `fast` to a FloatBlock for magnitudes up to `reach`, but not tiny ones, and `exact` to each other element.
template <class Fast, class Exact>
void map_input_in_blocks(KernelCall& call, float reach, const Fast& fast, const Exact& exact) {
  const Tensor& x = call.input(0);
  if (is_float(x.dtype()) && x.dtype() != f64) return map_floats_in_blocks(call, reach, fast, exact);
  call.set_output(0, converted_in_range(mapped<double>(x, exact), x.dtype()));
}

}  // namespace opmap::detail::kernels
