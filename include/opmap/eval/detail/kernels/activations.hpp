#pragma once

#include <cmath>
#include <limits>
#include <numbers>

#include "opmap/eval/detail/kernels/support/float_math.hpp"
#include "opmap/ops/detail/op_structs.hpp"

namespace opmap {
namespace detail::kernels {

/// Neither overflows, and both keep the tail's relative precision.
inline constexpr auto sigmoid = []<class T>(T x) {
  const T tail = std::exp(-std::fabs(x));
  return (x < 0 ? tail : T{1}) / (1 + tail);
};
inline constexpr auto softplus = []<class T>(T x) { return larger(x, T{0}) + std::log1p(std::exp(-std::fabs(x))); };

template <class T>
T hard_sigmoid(T x, T alpha, T beta) {
  return smaller(larger((alpha * x) + beta, T{0}), T{1});
}

inline constexpr auto erf_gelu = []<class T>(T x) { return x / 2 * std::erfc(-x / std::numbers::sqrt2_v<T>); };

/// (1 + tanh(u)) / 2 = sigmoid(2 u)
inline constexpr double gelu_scale = 2 * std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
inline constexpr auto tanh_gelu = []<class T>(T x) {
  return x * sigmoid(static_cast<T>(gelu_scale) * (x + (static_cast<T>(0.044715) * x * x * x)));
};

inline void gelu_by_erf(KernelCall& call) {
  // Further out, 1 + erf cancels.
  map_input_in_blocks(
      call, 2.5F, [](const FloatBlock& x) { return 0.5F * x * (1 + (x * (std::numbers::sqrt2_v<float> / 2)).erf()); },
      erf_gelu);
}

inline void gelu_by_tanh(KernelCall& call) {
  map_input_in_blocks(
      call, 8,
      [](const FloatBlock& x) {
        return x / (1 + (-static_cast<float>(gelu_scale) * (x + (0.044715F * x.cube()))).exp());
      },
      tanh_gelu);
}

/// activation(a) b, rounded once
template <class Activation>
void gate_second_input(KernelCall& call, const Activation& activation) {
  const Tensor& a = call.input(0);
  const Tensor& b = call.input(1);
  require_same_dtype(a, b);
  if (a.shape() != b.shape()) throw_invalid("A and B have the shapes ", a.shape(), " and ", b.shape());
  set_like_input(call, combined<double>(call, a, b, [&](double gate, double x) { return activation(gate) * x; }));
}

}  // namespace detail::kernels

template <>
struct Kernel<ops::Relu> {
  static void apply(const ops::Relu& /*op*/, KernelCall& call) {
    detail::kernels::map_numbers(call, []<class T>(T x) { return T{0} > x ? T{0} : x; });
  }
};

template <>
struct Kernel<ops::LeakyRelu> {
  static void apply(const ops::LeakyRelu& op, KernelCall& call) {
    detail::kernels::map_floats(call, [op](auto x) { return x < 0 ? op.alpha * x : x; });
  }
};

template <>
struct Kernel<ops::ThresholdedRelu> {
  static void apply(const ops::ThresholdedRelu& op, KernelCall& call) {
    detail::kernels::map_floats(call, [op]<class T>(T x) { return x > op.alpha ? x : T{0}; });
  }
};

template <>
struct Kernel<ops::PRelu> {
  static void apply(const ops::PRelu& /*op*/, KernelCall& call) {
    detail::kernels::broadcast_strides(call.input(1).shape(), call.input(0).shape());  // only the slope may broadcast
    detail::kernels::combine_inputs(
        call, []<class T>(T x, T slope) { return T{0} > x ? detail::kernels::times(x, slope) : x; });
  }
};

template <>
struct Kernel<ops::Elu> {
  static void apply(const ops::Elu& op, KernelCall& call) {
    detail::kernels::map_floats(call, [op](auto x) { return x < 0 ? op.alpha * std::expm1(x) : x; });
  }
};

template <>
struct Kernel<ops::Selu> {
  static void apply(const ops::Selu& op, KernelCall& call) {
    detail::kernels::map_floats(call, [op](auto x) { return op.gamma * (x > 0 ? x : op.alpha * std::expm1(x)); });
  }
};

template <>
struct Kernel<ops::Celu> {
  static void apply(const ops::Celu& op, KernelCall& call) {
    detail::kernels::map_floats(call, [op](auto x) { return x > 0 ? x : op.alpha * std::expm1(x / op.alpha); });
  }
};

template <>
struct Kernel<ops::Sigmoid> {
  static void apply(const ops::Sigmoid& /*op*/, KernelCall& call) {
    detail::kernels::map_input_in_blocks(
        call, 80, [](const auto& x) { return (1 + (-x).exp()).inverse(); }, detail::kernels::sigmoid);
  }
};

template <>
struct Kernel<ops::HardSigmoid> {
  static void apply(const ops::HardSigmoid& op, KernelCall& call) {
    detail::kernels::map_floats(call,
                                [op]<class T>(T x) { return detail::kernels::hard_sigmoid<T>(x, op.alpha, op.beta); });
  }
};

template <>
struct Kernel<ops::HardSwish> {
  static void apply(const ops::HardSwish& /*op*/, KernelCall& call) {
    detail::kernels::map_floats(call,
                                []<class T>(T x) { return x * detail::kernels::hard_sigmoid<T>(x, T{1} / 6, T{0.5}); });
  }
};

template <>
struct Kernel<ops::Swish> {
  static void apply(const ops::Swish& op, KernelCall& call) {
    detail::kernels::map_floats(call, [op](auto x) { return x * detail::kernels::sigmoid(op.alpha * x); });
  }
};

template <>
struct Kernel<ops::Softplus> {
  static void apply(const ops::Softplus& /*op*/, KernelCall& call) {
    detail::kernels::map_floats(call, detail::kernels::softplus);
  }
};

template <>
struct Kernel<ops::Softsign> {
  static void apply(const ops::Softsign& /*op*/, KernelCall& call) {
    detail::kernels::map_floats(call, [](auto x) { return x / (1 + std::fabs(x)); });
  }
};

template <>
struct Kernel<ops::Mish> {
  static void apply(const ops::Mish& /*op*/, KernelCall& call) {
    detail::kernels::map_floats(call, [](auto x) { return x * std::tanh(detail::kernels::softplus(x)); });
  }
};

template <>
struct Kernel<ops::Gelu> {
  static void apply(const ops::Gelu& op, KernelCall& call) {
    if (op.approximate == "none") return detail::kernels::gelu_by_erf(call);
    if (op.approximate == "tanh") return detail::kernels::gelu_by_tanh(call);
    throw_invalid("the approximation ", detail::quote(op.approximate), " is unknown");
  }
};

template <>
struct Kernel<ops::GeGLU> {
  static void apply(const ops::GeGLU& op, KernelCall& call) {
    using namespace detail::kernels;
    if (op.approximate == "none") return gate_second_input(call, erf_gelu);
    if (op.approximate == "tanh") return gate_second_input(call, tanh_gelu);
    throw_invalid("the approximation ", detail::quote(op.approximate), " is unknown");
  }
};

template <>
struct Kernel<ops::SwiGLU> {
  static void apply(const ops::SwiGLU& op, KernelCall& call) {
    detail::kernels::gate_second_input(call, [op](double x) { return x * detail::kernels::sigmoid(op.alpha * x); });
  }
};

template <>
struct Kernel<ops::Shrink> {
  static void apply(const ops::Shrink& op, KernelCall& call) {
    const Tensor& x = call.input(0);
    const auto shrink = [op, is_whole = is_integer(x.dtype())](double value) {
      if (is_whole && std::fabs(value) >= 0x1p53) throw_unsupported(value, " is too large to shrink exactly");
      return value < -op.lambd ? value + op.bias : value > op.lambd ? value - op.bias : 0.0;
    };
    call.set_output(0, detail::kernels::converted_in_range(detail::kernels::mapped<double>(x, shrink), x.dtype()));
  }
};

template <>
struct Kernel<ops::Clip> {
  static void apply(const ops::Clip& /*op*/, KernelCall& call) {
    using namespace detail::kernels;
    const Tensor& x = call.input(0);
    set_like_input(call, visit_compute_type(x.dtype(), [&]<class T>(T) {
                     using Limits = std::numeric_limits<T>;
                     // An omitted bound is the dtype's finite extreme, so it clips an infinity.
                     const bool is_short = x.dtype() == f16 || x.dtype() == bf16;
                     const T top = is_short ? detail::convert_element<T>(x.dtype() == f16 ? 0x1.FFCp15 : 0x1.FEp127)
                                            : Limits::max();
                     const T bottom = is_short ? negated(top) : Limits::lowest();
                     const T low = call.has_input(1) ? scalar_of<T>(call.input(1), "min") : bottom;
                     const T high = call.has_input(2) ? scalar_of<T>(call.input(2), "max") : top;
                     if (std::isnan(low) || std::isnan(high)) throw_unsupported("a bound of NaN has no defined result");
                     return mapped<T>(x, [low, high](T value) {
                       const T raised = value < low ? low : value;
                       return high < raised ? high : raised;
                     });
                   }));
  }
};

}  // namespace opmap
