#pragma once

// Pow, Sqrt, Exp, Log and Reciprocal, by each other.

#include <bit>
#include <cmath>
#include <numbers>

#include "opmap/rewrite/language.hpp"
#include "opmap/rules/decompose/numerics.hpp"
#include "opmap/rules/simplify/operands.hpp"

namespace opmap::rules {

/// Throws, and so refuses, unless the exponent is one number that leaves the shape as it is.
inline double constant_exponent(const AnyNode& power) {
  const Value y = power.input(1);
  if (!single_number(y)) throw_unsupported("the exponent is not a single number");
  if (y.rank() > 0 && y.rank() > power.input(0).rank()) throw_unsupported("the exponent would raise the rank");
  return *single_number(y);
}

/// x, but inf for -inf, whose fractional powers are those of inf.
template <class Ops>
Term<Ops> base_of_fraction(const Term<Ops>& x) {
  require_floats(x);
  return max(x, -largest_finite(x.dtype()) - x - 1);
}

/// x^n = x x ... x, by squaring, for a whole n up to 64; x^-n = (1/x)^n
struct PowAsProduct {
  static constexpr bool is_special_case = true;
  using emits = OpSet<ops::Mul, ops::Reciprocal, ops::Cast>;
  static Replacement apply(Builder<emits>& b, Node<ops::Pow> node) {
    const double exponent = constant_exponent(node);
    const double size = std::fabs(exponent);
    if (size != std::floor(size) || size < 1 || size > 64) return refuse("the exponent's size is not one of 1 to 64");
    auto x = b.term(node.input(0));
    if (size > 4) x = x.widened();  // Each step multiplies the error so far.
    if (exponent < 0) {
      require_floats(x);
      x = x.through(ops::Reciprocal{});
    }
    const auto n = static_cast<unsigned>(size);
    auto y = x;
    for (unsigned bit = std::bit_floor(n) / 2; bit > 0; bit /= 2) y = (n & bit) != 0 ? square(y) * x : square(y);
    return y.to(node.input(0).dtype());
  }
};

/// x^0.5 = sqrt(x), and x^-0.5 = 1 / sqrt(x)
struct PowAsSqrt {
  static constexpr bool is_special_case = true;
  using emits = OpSet<ops::Sqrt, ops::Reciprocal, ops::Max, ops::Sub, ops::Add>;
  static Replacement apply(Builder<emits>& b, Node<ops::Pow> node) {
    const double exponent = constant_exponent(node);
    if (std::fabs(exponent) != 0.5) return refuse("the exponent is neither 0.5 nor -0.5");
    const auto root = sqrt(base_of_fraction(b.term(node.input(0))));
    return exponent > 0 ? root : without_negative_zero(root).through(ops::Reciprocal{});
  }
};

/// x^y = exp(y log x), for a constant fraction y, or a positive constant x other than 1
struct PowViaExp {
  static constexpr bool is_special_case = true;
  using emits = OpSet<ops::Exp, ops::Log, ops::Mul, ops::Max, ops::Sub, ops::Cast>;
  static Replacement apply(Builder<emits>& b, Node<ops::Pow> node) {
    const auto x = b.term(node.input(0)), y = b.term(node.input(1));
    require_floats(x);
    const bool is_positive = constant_where(x, [](double base) { return base > 0 && base != 1 && base < inf; });
    if (!is_positive && !constant_where(y, [](double exponent) { return std::floor(exponent) < exponent; }))
      return refuse("the base may be negative, and the exponent whole");
    const auto wide = widened_for(x, node);
    const auto logarithm = log(is_positive ? wide : base_of_fraction(wide));
    return exp(logarithm * y.to(logarithm.dtype())).to(x.dtype());
  }
};

/// x^y = exp(y log |x|), negated for a negative x and an odd y, and NaN for a finite negative x and a fraction y
struct PowByCases {
  using emits = OpSet<ops::Exp, ops::Log, ops::Mul, ops::Abs, ops::Neg, ops::Floor, ops::Less, ops::Equal, ops::And,
                      ops::Or, ops::Where, ops::Reciprocal, ops::Cast>;
  static Replacement apply(Builder<emits>& b, Node<ops::Pow> node) {
    require_floats(node.input(0));
    const auto x = widened_for(b.term(node.input(0)), node);
    if (!is_float(node.input(1).dtype()) || bit_width(node.input(1).dtype()) > bit_width(x.dtype()))
      return refuse(x.dtype() == f64 ? "f64" : "f32", " may not hold the exponent");
    const auto y = b.term(node.input(1)).to(x.dtype());
    const auto a = abs(x);
    const auto size = where(equal(a, 1) | equal(y, 0), 1, exp(y * log(a)));
    const auto is_below_zero = x < 0;
    const auto has_minus_sign = is_below_zero | (x.through(ops::Reciprocal{}) < 0);  // That includes -0.
    const auto is_whole = equal(floor(y), y);
    const auto half = y * 0.5;
    const auto is_odd = is_whole & (floor(half) < half);
    const auto whole_power = where(has_minus_sign & is_odd, -size, size);
    // The logarithm of a negative number gives the NaN, and that of -inf is left out.
    const auto root = where(is_below_zero & (a < inf), log(x), size);
    return where(is_whole, whole_power, root).to(node.input(0).dtype());
  }
};

/// x^y = cast(x)^cast(y), with both in one float dtype
struct PowInOneDtype {
  using emits = OpSet<ops::Pow, ops::Cast>;
  static Replacement apply(Builder<emits>& b, Node<ops::Pow> node) {
    const auto x = b.term(node.input(0)), y = b.term(node.input(1));
    if (x.dtype() == i64) return refuse("no float holds every i64");
    if (x.dtype() == i32) return pow(x.to(f64), y.to(f64)).to(i32);
    if (x.dtype() == y.dtype()) return refuse("both have one dtype");
    const bool fits =
        y.is_constant() &&
        y.constant().to_vector() == Tensor::of(x.dtype(), y.constant().shape(), y.constant().to_vector()).to_vector();
    const bool is_short = x.dtype() != f64 && (bit_width(y.dtype()) < 32 || y.dtype() == f32);
    const DType holds_both = is_short ? f32 : f64;
    const DType common = fits ? x.dtype() : holds_both;
    return pow(x.to(common), y.to(common)).to(x.dtype());
  }
};

/// sqrt(x) = max(x, -1)^0.5. The bound is there since (-inf)^0.5 is inf.
struct SqrtAsPow {
  using emits = OpSet<ops::Pow, ops::Max, ops::Cast>;
  static Replacement apply(Builder<emits>& b, Node<ops::Sqrt> node) {
    const auto x = b.term(node.input(0));
    const auto base = algebra::is_soon_truncated(node.output()) ? widened_for(x, node) : x;
    return pow(max(base, -1), 0.5).to(x.dtype());
  }
};

/// sqrt(x) = exp(log(x) / 2)
struct SqrtViaExp {
  using emits = OpSet<ops::Exp, ops::Log, ops::Mul, ops::Cast>;
  static Replacement apply(Builder<emits>& b, Node<ops::Sqrt> node) {
    return exp(log(widened_for(b.term(node.input(0)), node)) * 0.5).to(node.input(0).dtype());
  }
};

/// reciprocal(x) = x^-1
struct ReciprocalAsPow {
  using emits = OpSet<ops::Pow>;
  static Replacement apply(Builder<emits>& b, Node<ops::Reciprocal> node) { return pow(b.term(node.input(0)), -1); }
};

/// exp(x) = e^x
struct ExpAsPow {
  using emits = OpSet<ops::Pow, ops::Cast>;
  static Replacement apply(Builder<emits>& b, Node<ops::Exp> node) {
    const auto x = b.term(node.input(0)).widened();
    return pow(std::numbers::e, x).to(node.input(0).dtype());
  }
};

/// log(x) = 2^(k+1) atanh(t), where t = (s - 1) / (s + 1) is small, as s is x after k square roots. Each root divides
/// s - 1 by s + 1, so no digit cancels.
struct LogViaSqrt {
  using emits = OpSet<ops::Sqrt, ops::Add, ops::Mul, ops::Div, ops::Less, ops::Where, ops::Cast>;
  static Replacement apply(Builder<emits>& b, Node<ops::Log> node) {
    const auto x = widened_for(b.term(node.input(0)), node);
    const int roots = x.dtype() == f64 ? 11 : 8;  // They bring every positive finite number between 0.6 and 1.5.
    auto s = x, t = x + -1, above = x;
    for (int k = 0; k < roots; ++k) {
      s = sqrt(s);
      above = s + 1;
      t = t / above;
    }
    t = t / above;
    std::vector<double> series;
    for (int k = 0; k < (x.dtype() == f64 ? 11 : 5); ++k) series.push_back(std::ldexp(2.0, roots) / ((2 * k) + 1));
    const auto finite = t * polynomial(square(t), series);
    const auto positive = where(s > 2, x, finite);
    return where(s < 0.5, -inf, positive).to(node.input(0).dtype());
  }
};

/// log1p(x) = x log(u) / (u - 1), where u = 1 + x; or x where u is 1 or infinite. The rounding of u cancels out.
struct Log1pViaLog {
  using emits = OpSet<ops::Log, ops::Add, ops::Sub, ops::Mul, ops::Div, ops::Equal, ops::Where, ops::Cast>;
  static Replacement apply(Builder<emits>& b, Node<ops::Log1p> node) {
    const auto x = b.term(node.input(0)).widened();
    const auto u = x + 1;
    const auto slope = log(u) / (u - 1);
    const auto finite_slope = where(equal(u, inf), 1, slope);
    return (x * where(equal(u, 1), 1, finite_slope)).to(node.input(0).dtype());
  }
};

/// expm1(x) = u - 1, where u = exp(x). Up to 1 in size it is x (u - 1) / log(u), in which the rounding of u cancels
/// out.
struct Expm1ViaExp {
  using emits =
      OpSet<ops::Exp, ops::Log, ops::Abs, ops::Sub, ops::Mul, ops::Div, ops::Equal, ops::Less, ops::Where, ops::Cast>;
  static Replacement apply(Builder<emits>& b, Node<ops::Expm1> node) {
    const auto x = b.term(node.input(0)).widened();
    const auto u = exp(x);
    const auto large = u - 1;
    const auto small = x * where(equal(u, 1), 1, large / log(u));
    return where(abs(x) > 1, large, small).to(node.input(0).dtype());
  }
};

}  // namespace opmap::rules
