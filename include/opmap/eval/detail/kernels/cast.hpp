#pragma once

#include <algorithm>
#include <cmath>
#include <string>

#include "opmap/core/detail/parse_number.hpp"
#include "opmap/eval/detail/evaluator.hpp"
#include "opmap/eval/detail/kernels/support/low_bit.hpp"
#include "opmap/eval/detail/kernels/support/results.hpp"
#include "opmap/ops/detail/op_structs.hpp"

namespace opmap {
namespace detail::kernels {

/// To f8e8m0, which holds only the powers of two from 2^-127 to 2^127.
inline Tensor to_powers_of_two(const Tensor& x, bool saturate, const std::string& mode) {
  if (mode != "up" && mode != "down" && mode != "nearest") throw_invalid("the round_mode ", quote(mode), " is unknown");
  const Canvas canvas(DType::f8e8m0, x.shape());
  std::ranges::transform(ElementsAs<double>(x), canvas.at(0), [&](double value) {
    constexpr std::byte nan{0xFF};
    if (value < 0) throw_unsupported(value, " does not fit ", DType::f8e8m0);
    if (std::isnan(value) || (!saturate && (value < 0x1p-127 || value > 0x1p127))) return nan;
    int exponent = 0;
    const double fraction = std::frexp(std::clamp(value, 0x1p-127, 0x1p127), &exponent);
    const bool goes_up = mode == "up" ? fraction > 0.5 : mode == "nearest" && fraction >= 0.75;
    return static_cast<std::byte>(exponent + (goes_up ? 127 : 126));
  });
  return canvas.finish();
}

inline Tensor parsed(const Tensor& strings, DType dtype) {
  if (dtype == boolean) throw_unsupported("a cast from string to bool has no defined result");
  return visit_compute_type(low_bit_floats.contains(dtype) ? f32 : dtype, [&]<class T>(T) {
    const Result<T> numbers(strings.shape());
    std::ranges::transform(strings.strings(), numbers.begin(), [&](const std::string& text) {
      const std::optional<T> number = parse_number<T>(std::string_view(text).substr(text.starts_with('+') ? 1 : 0));
      if (!number) throw_unsupported(quote(text), " is no ", dtype);
      return *number;
    });
    return numbers.as(dtype_of<T>);
  });
}

inline Tensor printed(const Tensor& x) {
  if (!is_integer(x.dtype())) throw_unsupported("runtimes differ on how to write ", x.dtype(), " as a string");
  Strings strings;
  for (std::size_t k = 0; k < x.size(); ++k) {
    strings.push_back(x.dtype() == u64 ? cat(x.at<std::uint64_t>(k)) : cat(x.at<std::int64_t>(k)));
  }
  return Tensor::of_strings(x.shape(), std::move(strings));
}

inline Tensor cast(const KernelCall& call, DType to, bool saturate, const std::string& round_mode) {
  const Tensor& input = call.input(0);
  if (input.dtype() == to) return input;
  if (bit_width(to) > bit_width(input.dtype())) call.reserve(to, input.shape());
  const Tensor x = input.dtype() == DType::string ? parsed(input, to) : widened(input);
  if (to == DType::string) return printed(x);
  if (to == DType::f8e8m0) return to_powers_of_two(x, saturate, round_mode);
  // Real models cast log(0) to an integer and then mask it out, so a run saturates.
  if (is_float(x.dtype()) && is_integer(to) && call.evaluator().is_folding()) require_in_range(x, to);
  if (is_float(x.dtype()) && low_bit_integers.contains(to)) {
    require_in_range(x, to);
    for (const double value : ElementsAs<double>(x)) {
      if (std::trunc(value) != value) throw_unsupported("runtimes differ on how to round ", value, " to ", to);
    }
  }
  return narrowed(x, to, saturate);
}

}  // namespace detail::kernels

template <>
struct Kernel<ops::Cast> {
  static void apply(const ops::Cast& op, KernelCall& call) {
    call.set_output(0, detail::kernels::cast(call, op.to, op.saturate != 0, op.round_mode));
  }
};

template <>
struct Kernel<ops::CastLike> {
  static void apply(const ops::CastLike& op, KernelCall& call) {
    call.set_output(0, detail::kernels::cast(call, call.input(1).dtype(), op.saturate != 0, op.round_mode));
  }
};

template <>
struct Kernel<ops::BitCast> {
  static void apply(const ops::BitCast& op, KernelCall& call) {
    const auto x = std::make_shared<const Tensor>(call.input(0));
    if (bit_width(op.to) != bit_width(x->dtype())) throw_invalid(x->dtype(), " and ", op.to, " differ in width");
    const Tensor bits(op.to, x->shape(), x->bytes(), x);
    call.set_output(0, op.to == boolean ? detail::kernels::converted(bits, boolean) : bits);
  }
};

}  // namespace opmap
