#pragma once

#include <cmath>
#include <cstdint>
#include <string>
#include <vector>

#include "opmap/eval/detail/kernels/support/axes.hpp"
#include "opmap/eval/detail/kernels/support/compute_types.hpp"
#include "opmap/graph/kernel.hpp"

namespace opmap::detail::kernels {

/// For each element, in `KernelCall::spend`.
inline constexpr double steps_to_sort = 128;

/// Holds a result against the memory limit, unless one of the inputs has as many elements.
inline void reserve_growth(const KernelCall& call, DType dtype, const Ints& shape) {
  const std::size_t count = element_count(shape);
  for (const Datum& operand : call.operands()) {
    if (count <= operand.tensor.size()) return;
  }
  if (dtype != DType::string) return call.reserve(dtype, shape);
  call.reserve(u8, {static_cast<std::int64_t>(count), sizeof(std::string)});
}

inline std::vector<Tensor> all_inputs(const KernelCall& call) {
  std::vector<Tensor> inputs;
  for (std::size_t k = 0; k < call.input_count(); ++k) inputs.push_back(call.input(k));
  return inputs;
}

/// An optional list of integers.
inline Ints ints_or(const KernelCall& call, std::size_t index, const Ints& otherwise) {
  return call.has_input(index) ? ints_of(call.input(index)) : otherwise;
}

/// Floats, truncated to an integer dtype of any width. ONNX leaves undefined what does not fit.
inline void require_in_range(const Tensor& floats, DType dtype) {
  const bool is_signed = is_signed_integer(dtype) || dtype == DType::i4 || dtype == DType::i2;
  const double end = std::ldexp(1.0, static_cast<int>(bit_width(dtype)) - (is_signed ? 1 : 0));
  for (const double value : ElementsAs<double>(floats)) {
    if (!(value < end && std::trunc(value) >= (is_signed ? -end : 0)))
      throw_unsupported(value, " does not fit ", dtype);
  }
}

/// As `converted`, but throws where a float does not fit an integer dtype.
inline Tensor converted_in_range(const Tensor& tensor, DType dtype) {
  if (is_float(tensor.dtype()) && is_integer(dtype)) require_in_range(tensor, dtype);
  return converted(tensor, dtype);
}

}  // namespace opmap::detail::kernels
