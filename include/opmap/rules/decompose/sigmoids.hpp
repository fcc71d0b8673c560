#pragma once

// Sigmoid, Tanh and Erf, by each other and by polynomials.

#include "opmap/rewrite/language.hpp"
#include "opmap/rules/decompose/numerics.hpp"

namespace opmap::rules {

/// sigmoid(x) = 1 / (1 + exp(-x))
struct SigmoidViaExp {
  using emits = OpSet<ops::Neg, ops::Exp, ops::Add, ops::Div>;
  static Replacement apply(Builder<emits>& b, Node<ops::Sigmoid> node) { return 1 / (exp(-b.term(node.input(0))) + 1); }
};

/// sigmoid(x) = tanh(x/2) / 2 + 1/2
struct SigmoidViaTanh {
  using emits = OpSet<ops::Tanh, ops::Mul, ops::Add>;
  static Replacement apply(Builder<emits>& b, Node<ops::Sigmoid> node) {
    require_small_errors_to_stay_small(node.output());
    return tanh(b.term(node.input(0)) * 0.5) * 0.5 + 0.5;
  }
};

/// tanh(x) = 2 sigmoid(2x) - 1, or its series near 0, where that difference cancels
struct TanhViaSigmoid {
  using emits = OpSet<ops::Sigmoid, ops::Mul, ops::Add, ops::Less, ops::Where>;
  static Replacement apply(Builder<emits>& b, Node<ops::Tanh> node) {
    const auto x = b.term(node.input(0));
    const auto s = square(x);
    const auto series = x * polynomial(s, {1, -1.0 / 3, 2.0 / 15, -17.0 / 315, 62.0 / 2835});
    const auto outside = sigmoid(x * 2) * 2 + -1;
    return where(s < (x.dtype() == f64 ? 0x1p-9 : 0x1p-3), series, outside);
  }
};

/// tanh(x) = 2 sigmoid(2x) - 1, to within the rounding of 1
struct TanhAsScaledSigmoid {
  static constexpr auto accuracy = Accuracy::approximate;
  using emits = OpSet<ops::Sigmoid, ops::Mul, ops::Add>;
  static Replacement apply(Builder<emits>& b, Node<ops::Tanh> node) {
    return sigmoid(b.term(node.input(0)) * 2) * 2 + -1;
  }
};

/// tanh(x) = clip(x P(x^2) / Q(x^2), -1, 1), with a relative error of 2e-8
struct TanhAsFraction {
  using emits = OpSet<ops::Clip, ops::Mul, ops::Add, ops::Div, ops::Cast>;
  static Replacement apply(Builder<emits>& b, Node<ops::Tanh> node) {
    const DType dtype = node.input(0).dtype();
    if (dtype == f64) return refuse("it has only the precision of f32");
    // A minimax fit on [0, 9]. Beyond that it passes 1, so that the result saturates exactly.
    const auto x = clip(b.term(node.input(0)).widened(), -12, 12);
    const auto s = square(x);
    const auto p = x * polynomial(s, {1, 0.133839735, 0.00349898801, 2.0661129e-05, 1.34196346e-08});
    const auto q = polynomial(s, {1, 0.46717295, 0.0258901758, 0.000329102515, 7.80465319e-07});
    return clip(p / q, -1, 1).to(dtype);
  }
};

/// erf(x) = tanh(x P(x^2)), with a relative error of 1e-7
struct ErfViaTanh {
  using emits = OpSet<ops::Clip, ops::Mul, ops::Add, ops::Tanh, ops::Cast>;
  static Replacement apply(Builder<emits>& b, Node<ops::Erf> node) {
    const DType dtype = node.input(0).dtype();
    require_floats(node.input(0));
    if (dtype == f64) return refuse("it has only the precision of f32");
    // A minimax fit on [0, 4]. At 4.5 it is so large that any Tanh gives exactly 1.
    std::vector<double> fit{1.12837927,     0.102769055,     -0.000191826715, -0.000619789732,
                            8.76399218e-05, -5.66903587e-06, 1.41894126e-07};
    // In units of 4, f16 holds all coefficients.
    const double unit = lacks_f32(node) ? 4 : 1;
    for (double power = unit; double& coefficient : fit) coefficient *= std::exchange(power, power * unit * unit);
    const auto x = clip(b.term(node.input(0)).widened(), -4.5, 4.5) * (1 / unit);
    return tanh(x * polynomial(square(x), fit)).to(dtype);
  }
};

/// erf(x) = tanh(x P(x^2) / Q(x^2)), with a relative error of 2e-15, for f64
struct ErfInDoublePrecision {
  static constexpr bool is_special_case = true;
  using emits = OpSet<ops::Clip, ops::Mul, ops::Add, ops::Div, ops::Tanh>;
  static Replacement apply(Builder<emits>& b, Node<ops::Erf> node) {
    if (node.input(0).dtype() != f64) return refuse("it is for f64");
    // A least-squares fit on [0, 6]. At 6.5 it is so large that Tanh gives exactly 1.
    const auto x = clip(b.term(node.input(0)), -6.5, 6.5);
    const auto s = square(x);
    const auto p = x * polynomial(s, {1.1283791670955128, 0.49590164092293254, 0.14295665847209135, 0.0252969025874653,
                                      0.003183458243753164, 0.00026177795001606726, 1.354033698012918e-05,
                                      3.278732094411929e-07, 9.836129085319366e-10});
    const auto q =
        polynomial(s, {1, 0.3484015383170866, 0.09514507459469454, 0.014340571722632789, 0.0016577987864782385,
                       0.0001104078565590452, 4.720117267352645e-06, 5.337843676632374e-08});
    return tanh(p / q);
  }
};

}  // namespace opmap::rules
