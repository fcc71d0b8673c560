#pragma once

// Mathematical functions of one element.

#include <cmath>

#include "opmap/eval/detail/kernels/support/float_math.hpp"
#include "opmap/eval/detail/kernels/support/low_bit.hpp"
#include "opmap/ops/detail/op_structs.hpp"

namespace opmap::detail::kernels {

/// MinGW's sin and cos reduce a large angle with only 66 bits of pi, but its tan is exact.
inline auto reduced_angle(auto x) {
#ifdef __MINGW32__
  return std::fabs(x) > 0x1p20 ? 2 * std::atan(std::tan(double{x} / 2)) : double{x};
#else
  return x;
#endif
}

}  // namespace opmap::detail::kernels

namespace opmap {

template <>
struct Kernel<ops::Acos> {
  static void apply(const ops::Acos& /*op*/, KernelCall& call) {
    detail::kernels::map_floats(call, [](auto x) { return std::acos(x); });
  }
};

template <>
struct Kernel<ops::Acosh> {
  static void apply(const ops::Acosh& /*op*/, KernelCall& call) {
    detail::kernels::map_floats(call, []<class T>(T x) { return static_cast<T>(std::acosh(double{x})); });
  }
};

template <>
struct Kernel<ops::Asin> {
  static void apply(const ops::Asin& /*op*/, KernelCall& call) {
    detail::kernels::map_floats(call, [](auto x) { return std::asin(x); });
  }
};

template <>
struct Kernel<ops::Asinh> {
  static void apply(const ops::Asinh& /*op*/, KernelCall& call) {
    detail::kernels::map_floats(call, [](auto x) { return std::asinh(x); });
  }
};

template <>
struct Kernel<ops::Atan> {
  static void apply(const ops::Atan& /*op*/, KernelCall& call) {
    detail::kernels::map_floats(call, [](auto x) { return std::atan(x); });
  }
};

template <>
struct Kernel<ops::Atanh> {
  static void apply(const ops::Atanh& /*op*/, KernelCall& call) {
    detail::kernels::map_floats(call, [](auto x) { return std::atanh(x); });
  }
};

template <>
struct Kernel<ops::Ceil> {
  static void apply(const ops::Ceil& /*op*/, KernelCall& call) {
    detail::kernels::map_floats(call, [](auto x) { return std::ceil(x); });
  }
};

template <>
struct Kernel<ops::Cos> {
  static void apply(const ops::Cos& /*op*/, KernelCall& call) {
    detail::kernels::map_floats(
        call, []<class T>(T x) { return static_cast<T>(std::cos(detail::kernels::reduced_angle(x))); });
  }
};

template <>
struct Kernel<ops::Cosh> {
  static void apply(const ops::Cosh& /*op*/, KernelCall& call) {
    detail::kernels::map_floats(call, [](auto x) { return std::cosh(x); });
  }
};

template <>
struct Kernel<ops::Floor> {
  static void apply(const ops::Floor& /*op*/, KernelCall& call) {
    detail::kernels::map_floats(call, [](auto x) { return std::floor(x); });
  }
};

template <>
struct Kernel<ops::Log> {
  static void apply(const ops::Log& /*op*/, KernelCall& call) {
    detail::kernels::map_floats(call, [](auto x) { return std::log(x); });
  }
};

template <>
struct Kernel<ops::Log1p> {
  static void apply(const ops::Log1p& /*op*/, KernelCall& call) {
    detail::kernels::map_floats(call, [](auto x) { return std::log1p(x); });
  }
};

template <>
struct Kernel<ops::Expm1> {
  static void apply(const ops::Expm1& /*op*/, KernelCall& call) {
    detail::kernels::map_floats(call, [](auto x) { return std::expm1(x); });
  }
};

template <>
struct Kernel<ops::Sin> {
  static void apply(const ops::Sin& /*op*/, KernelCall& call) {
    detail::kernels::map_floats(
        call, []<class T>(T x) { return static_cast<T>(std::sin(detail::kernels::reduced_angle(x))); });
  }
};

template <>
struct Kernel<ops::Sinh> {
  static void apply(const ops::Sinh& /*op*/, KernelCall& call) {
    detail::kernels::map_floats(call, [](auto x) { return std::sinh(x); });
  }
};

template <>
struct Kernel<ops::Sqrt> {
  static void apply(const ops::Sqrt& /*op*/, KernelCall& call) {
    detail::kernels::map_floats(call, [](auto x) { return std::sqrt(x); });
  }
};

template <>
struct Kernel<ops::Tan> {
  static void apply(const ops::Tan& /*op*/, KernelCall& call) {
    detail::kernels::map_floats(call, [](auto x) { return std::tan(x); });
  }
};

template <>
struct Kernel<ops::Round> {
  static void apply(const ops::Round& /*op*/, KernelCall& call) {
    detail::kernels::map_floats(call, [](auto x) { return std::nearbyint(x); });
  }
};

template <>
struct Kernel<ops::Reciprocal> {
  static void apply(const ops::Reciprocal& /*op*/, KernelCall& call) {
    detail::kernels::map_floats(call, [](auto x) { return 1 / x; });
  }
};

template <>
struct Kernel<ops::Exp> {
  static void apply(const ops::Exp& /*op*/, KernelCall& call) {
    detail::kernels::map_input_in_blocks(
        call, 80, [](const auto& x) { return x.exp(); }, [](auto x) { return std::exp(x); });
  }
};

template <>
struct Kernel<ops::Tanh> {
  static void apply(const ops::Tanh& /*op*/, KernelCall& call) {
    detail::kernels::map_input_in_blocks(
        call, 5, [](const auto& x) { return x.tanh(); }, [](auto x) { return std::tanh(x); });
  }
};

template <>
struct Kernel<ops::Erf> {
  static void apply(const ops::Erf& /*op*/, KernelCall& call) {
    detail::kernels::map_input_in_blocks(
        call, 3, [](const auto& x) { return x.erf(); }, [](auto x) { return std::erf(x); });
  }
};

template <>
struct Kernel<ops::Abs> {
  static void apply(const ops::Abs& /*op*/, KernelCall& call) {
    detail::kernels::map_numbers(call, detail::kernels::absolute);
  }
};

template <>
struct Kernel<ops::Neg> {
  static void apply(const ops::Neg& /*op*/, KernelCall& call) {
    detail::kernels::map_numbers(call, detail::kernels::negated);
  }
};

template <>
struct Kernel<ops::Sign> {
  static void apply(const ops::Sign& /*op*/, KernelCall& call) {
    detail::kernels::map_numbers(call, []<class T>(T x) { return x > 0 ? T{1} : T{0} > x ? static_cast<T>(-1) : x; });
  }
};

template <>
struct Kernel<ops::Not> {
  static void apply(const ops::Not& /*op*/, KernelCall& call) {
    call.set_output(0, detail::kernels::mapped<bool>(call.input(0), [](bool x) { return !x; }));
  }
};

template <>
struct Kernel<ops::BitwiseNot> {
  static void apply(const ops::BitwiseNot& /*op*/, KernelCall& call) {
    const Tensor& x = call.input(0);
    detail::kernels::set_like_input(
        call, detail::kernels::mapped<std::uint64_t>(x, [](std::uint64_t bits) { return ~bits; }));
  }
};

template <>
struct Kernel<ops::IsNaN> {
  static void apply(const ops::IsNaN& /*op*/, KernelCall& call) {
    call.set_output(0, detail::kernels::mapped<double>(detail::kernels::widened(call.input(0)),
                                                       [](double x) { return std::isnan(x); }));
  }
};

template <>
struct Kernel<ops::IsInf> {
  static void apply(const ops::IsInf& op, KernelCall& call) {
    const auto is_inf = [op](double x) {
      return std::isinf(x) && (x > 0 ? op.detect_positive : op.detect_negative) != 0;
    };
    call.set_output(0, detail::kernels::mapped<double>(detail::kernels::widened(call.input(0)), is_inf));
  }
};

}  // namespace opmap
