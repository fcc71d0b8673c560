#pragma once

// Pow, Sqrt, Exp, Log and Reciprocal, by each other.

#include <bit>
#include <cmath>
#include <numbers>

#include "opmap/rewrite/language.hpp"
#include "opmap/rules/decompose/math_terms.hpp"

namespace opmap::rules::math {

inline double constant_exponent(const AnyNode& power) {
  const Value y = power.input(1);
  if (!single_number(y)) throw_unsupported("the exponent is not a single number");
  if (y.rank() > 0 && y.rank() > power.input(0).rank()) throw_unsupported("the exponent would raise the rank");
  return *single_number(y);
}

/// x, but inf for -inf, whose fractional powers are those of inf. Emits Max and Sub.
inline Term base_of_fraction(Term x) {
  require_floats(x);
  return max(x, -largest_finite(x.dtype()) - x - 1);
}

}  // namespace opmap::rules::math

namespace opmap::rules {

/// x^n = x x ... x, by squaring, for a whole n up to 64; x^-n = (1/x)^n
struct PowAsProduct {
  static constexpr bool is_special_case = true;
  using emits = OpSet<ops::Mul, ops::Reciprocal, ops::Cast>;
  static Replacement apply(Builder<emits>& b, Node<ops::Pow> node) {
    const double exponent = math::constant_exponent(node);
    const double size = std::fabs(exponent);
    if (size != std::floor(size) || size < 1 || size > 64) return refuse("the exponent's size is not one of 1 to 64");
    auto x = term_of(b, node.input(0));
    if (size > 4) x = x.wide();  // Each step multiplies the error so far.
    if (exponent < 0) {
      require_floats(x);
      x = x.through(ops::Reciprocal{});
    }
    const auto n = static_cast<unsigned>(size);
    auto y = x;
    for (unsigned bit = std::bit_floor(n) / 2; bit > 0; bit /= 2) y = (n & bit) != 0 ? square(y) * x : square(y);
    return y.as(node.input(0).dtype());
  }
};

/// x^0.5 = sqrt(x), and x^-0.5 = 1 / sqrt(x)
struct PowAsSqrt {
  static constexpr bool is_special_case = true;
  using emits = OpSet<ops::Sqrt, ops::Reciprocal, ops::Max, ops::Sub, ops::Add>;
  static Replacement apply(Builder<emits>& b, Node<ops::Pow> node) {
    const double exponent = math::constant_exponent(node);
    if (std::fabs(exponent) != 0.5) return refuse("the exponent is neither 0.5 nor -0.5");
    const auto root = sqrt(base_of_fraction(term_of(b, node.input(0))));
    return exponent > 0 ? root : (root + 0).through(ops::Reciprocal{});  // -0 + 0 = 0
  }
};

/// x^y = exp(y log x), for a constant fraction y, or a positive constant x other than 1
struct PowViaExp {
  static constexpr bool is_special_case = true;
  using emits = OpSet<ops::Exp, ops::Log, ops::Mul, ops::Max, ops::Sub, ops::Cast>;
  static Replacement apply(Builder<emits>& b, Node<ops::Pow> node) {
    using namespace math;
    const Term x(b, node.input(0)), y(b, node.input(1));
    require_floats(x);
    const bool is_positive = constant_where(x, [](double base) { return base > 0 && base != 1 && base < endless; });
    if (!is_positive && !constant_where(y, [](double exponent) { return std::floor(exponent) < exponent; }))
      return refuse("the base may be negative, and the exponent whole");
    const auto logarithm = log(is_positive ? wide_for(x, node) : base_of_fraction(wide_for(x, node)));
    return exp(logarithm * y.as(logarithm.dtype())).as(x.dtype());
  }
};

/// x^y = exp(y log |x|), negated for a negative x and an odd y, and NaN for a finite negative x and a fraction y
struct PowByCases {
  using emits = OpSet<ops::Exp, ops::Log, ops::Mul, ops::Abs, ops::Neg, ops::Floor, ops::Less, ops::Equal, ops::And,
                      ops::Or, ops::Where, ops::Reciprocal, ops::Cast>;
  static Replacement apply(Builder<emits>& b, Node<ops::Pow> node) {
    using namespace math;
    require_floats(node.input(0));
    const auto x = wide_for(Term(b, node.input(0)), node);
    if (!is_float(node.input(1).dtype()) || bit_width(node.input(1).dtype()) > bit_width(x.dtype()))
      return refuse(x.dtype() == f64 ? "f64" : "f32", " may not hold the exponent");
    const auto y = x.beside(node.input(1)).as(x.dtype());
    const auto a = abs(x);
    const auto is_unit = equals(a, 1);
    const auto is_one = is_unit | equals(y, 0);
    const auto size = pick(is_one, 1, exp(y * log(a)));
    const auto half = y * 0.5, is_below = x < 0;
    const auto is_negative = is_below | (x.through(ops::Reciprocal{}) < 0);  // -0 too
    const auto is_not_even = floor(half) < half, is_whole = equals(floor(y), y);
    const auto is_odd = is_whole & is_not_even;
    const auto negated = -size;
    const auto value = pick(is_negative & is_odd, negated, size);
    // The logarithm of a negative number gives the NaN, and that of -inf is left out.
    const auto has_no_root = is_below & (a < endless);
    const auto fraction = pick(has_no_root, log(x), size);
    return pick(is_whole, value, fraction).as(node.input(0).dtype());
  }
};

/// x^y = the same with both in one float dtype
struct PowInOneDtype {
  using emits = OpSet<ops::Pow, ops::Cast>;
  static Replacement apply(Builder<emits>& b, Node<ops::Pow> node) {
    const auto x = term_of(b, node.input(0)), y = x.beside(node.input(1));
    if (x.dtype() == i64) return refuse("no float holds every i64");
    if (x.dtype() == i32) return pow(x.as(f64), y.as(f64)).as(i32);
    if (x.dtype() == y.dtype()) return refuse("both have one dtype");
    const bool fits =
        y.is_constant() &&
        y.constant().to_vector() == Tensor::of(x.dtype(), y.constant().shape(), y.constant().to_vector()).to_vector();
    const bool is_short = x.dtype() != f64 && (bit_width(y.dtype()) < 32 || y.dtype() == f32);
    const DType common = fits ? x.dtype() : is_short ? f32 : f64;
    const auto base = x.as(common);
    return pow(base, y.as(common)).as(x.dtype());
  }
};

/// sqrt(x) = max(x, -1)^0.5. The bound is there since (-inf)^0.5 is inf.
struct SqrtAsPow {
  using emits = OpSet<ops::Pow, ops::Max, ops::Cast>;
  static Replacement apply(Builder<emits>& b, Node<ops::Sqrt> node) {
    const auto x = term_of(b, node.input(0));
    return pow(max(algebra::is_soon_truncated(node.output()) ? wide_for(x, node) : x, -1), 0.5).as(x.dtype());
  }
};

/// sqrt(x) = exp(log(x) / 2)
struct SqrtViaExp {
  using emits = OpSet<ops::Exp, ops::Log, ops::Mul, ops::Cast>;
  static Replacement apply(Builder<emits>& b, Node<ops::Sqrt> node) {
    return exp(log(wide_for(term_of(b, node.input(0)), node)) * 0.5).as(node.input(0).dtype());
  }
};

/// reciprocal(x) = x^-1
struct ReciprocalAsPow {
  using emits = OpSet<ops::Pow>;
  static Replacement apply(Builder<emits>& b, Node<ops::Reciprocal> node) { return pow(term_of(b, node.input(0)), -1); }
};

/// exp(x) = e^x
struct ExpAsPow {
  using emits = OpSet<ops::Pow, ops::Cast>;
  static Replacement apply(Builder<emits>& b, Node<ops::Exp> node) {
    const auto x = term_of(b, node.input(0)).wide();
    return pow(x.beside(std::numbers::e), x).as(node.input(0).dtype());
  }
};

/// log(x) = 2^(k+1) atanh(t), where t = (s - 1) / (s + 1) is small, as s is x after k square roots. Each root divides
/// s - 1 by s + 1, so no digit cancels.
struct LogViaSqrt {
  using emits = OpSet<ops::Sqrt, ops::Add, ops::Mul, ops::Div, ops::Less, ops::Where, ops::Cast>;
  static Replacement apply(Builder<emits>& b, Node<ops::Log> node) {
    const auto x = wide_for(term_of(b, node.input(0)), node);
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
    const auto positive = pick(2 < s, x, finite);
    return pick(s < 0.5, -math::endless, positive).as(node.input(0).dtype());
  }
};

/// log1p(x) = x log(u) / (u - 1), where u = 1 + x; or x where u is 1 or infinite. The rounding of u cancels out.
struct Log1pViaLog {
  using emits = OpSet<ops::Log, ops::Add, ops::Sub, ops::Mul, ops::Div, ops::Equal, ops::Where, ops::Cast>;
  static Replacement apply(Builder<emits>& b, Node<ops::Log1p> node) {
    const auto x = term_of(b, node.input(0)).wide();
    const auto u = x + 1, log_u = log(u);
    const auto slope = log_u / (u - 1);
    const auto finite_slope = pick(equals(u, math::endless), 1, slope);
    return (x * pick(equals(u, 1), 1, finite_slope)).as(node.input(0).dtype());
  }
};

/// expm1(x) = u - 1, where u = exp(x). Up to 1 in size it is x (u - 1) / log(u), in which the rounding of u cancels
/// out.
struct Expm1ViaExp {
  using emits =
      OpSet<ops::Exp, ops::Log, ops::Abs, ops::Sub, ops::Mul, ops::Div, ops::Equal, ops::Less, ops::Where, ops::Cast>;
  static Replacement apply(Builder<emits>& b, Node<ops::Expm1> node) {
    const auto x = term_of(b, node.input(0)).wide();
    const auto u = exp(x), large = u - 1, slope = large / log(u);
    const auto small = x * pick(equals(u, 1), 1, slope);
    return pick(1 < abs(x), large, small).as(node.input(0).dtype());
  }
};

}  // namespace opmap::rules
