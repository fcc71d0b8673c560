#pragma once

// Circular and hyperbolic functions, and their inverses.

#include <numbers>
#include <vector>

#include "opmap/rewrite/language.hpp"
#include "opmap/rules/decompose/math_terms.hpp"

namespace opmap::rules::math {

/// Beyond this, x^2 + 1 and x^2 - 1 round to x^2 even in f64.
inline constexpr double dwarfs_one = 0x1p28;

}  // namespace opmap::rules::math

namespace opmap::rules {

/// tan(x) = sin(x) / cos(x)
struct TanViaSin {
  using emits = OpSet<ops::Sin, ops::Cos, ops::Div>;
  static Replacement apply(Builder<emits>& b, Node<ops::Tan> node) {
    const auto x = term_of(b, node.input(0));
    const auto sine = x.through(ops::Sin{});
    return sine / x.through(ops::Cos{});
  }
};

/// cos(x) = 1 - 2 sin(x/2)^2. Unlike x + pi/2, halving rounds nothing.
struct CosViaSin {
  using emits = OpSet<ops::Sin, ops::Mul, ops::Add>;
  static Replacement apply(Builder<emits>& b, Node<ops::Cos> node) {
    math::require_small_errors_to_stay_small(node.output());
    return square((term_of(b, node.input(0)) * 0.5).through(ops::Sin{})) * -2 + 1;
  }
};

/// sin(x) = cos(x - pi/2), to within the rounding of that difference
struct SinViaCos {
  static constexpr auto accuracy = Accuracy::approximate;
  using emits = OpSet<ops::Cos, ops::Sub>;
  static Replacement apply(Builder<emits>& b, Node<ops::Sin> node) {
    return (term_of(b, node.input(0)) - std::numbers::pi / 2).through(ops::Cos{});
  }
};

/// sin(x) = the series of r = x - 2 pi round(x / 2 pi), to within 2e-6 for |x| up to 50,000
struct SinAsSeries {
  static constexpr auto accuracy = Accuracy::approximate;
  using emits = OpSet<ops::Floor, ops::Mul, ops::Add, ops::Cast>;
  static Replacement apply(Builder<emits>& b, Node<ops::Sin> node) {
    constexpr double turn = 2 * std::numbers::pi;
    // The first two parts of a turn have so few bits that their multiples are exact.
    constexpr double coarse = 6.28125, fine = 0x1.FBp-10;
    const auto x = term_of(b, node.input(0)).wide();
    const auto turns = floor(x * (1 / turn) + 0.5);
    auto r = x;
    for (const double part : {coarse, fine, turn - coarse - fine}) r = r + turns * -part;
    std::vector<double> series{1};
    for (int power = 3; power <= 17; power += 2) series.push_back(-series.back() / (power * (power - 1)));
    return (r * polynomial(square(r), series)).as(node.input(0).dtype());
  }
};

/// asin(x) = atan(x / sqrt((1 - x)(1 + x)))
struct AsinViaAtan {
  using emits = OpSet<ops::Atan, ops::Sqrt, ops::Add, ops::Sub, ops::Mul, ops::Div>;
  static Replacement apply(Builder<emits>& b, Node<ops::Asin> node) {
    const auto x = term_of(b, node.input(0));
    const auto below = 1 - x;
    return (x / sqrt(below * (x + 1))).through(ops::Atan{});
  }
};

/// acos(x) = 2 atan(sqrt((1 - x) / (1 + x)))
struct AcosViaAtan {
  using emits = OpSet<ops::Atan, ops::Sqrt, ops::Add, ops::Sub, ops::Mul, ops::Div>;
  static Replacement apply(Builder<emits>& b, Node<ops::Acos> node) {
    const auto x = term_of(b, node.input(0));
    const auto below = 1 - x;
    return sqrt(below / (x + 1)).through(ops::Atan{}) * 2;
  }
};

/// atan(x) = 8 (t - t^3/3 + t^5/5 - ...), where t is x after three times t = t / (1 + sqrt(1 + t^2)), which halves the
/// angle
struct AtanAsSeries {
  using emits = OpSet<ops::Clip, ops::Sqrt, ops::Add, ops::Mul, ops::Div, ops::Cast>;
  static Replacement apply(Builder<emits>& b, Node<ops::Atan> node) {
    auto t = clip(term_of(b, node.input(0)).wide(), -0x1p60, 0x1p60);
    for (int k = 0; k < 3; ++k) t = t / (sqrt(square(t) + 1) + 1);
    std::vector<double> series;
    for (int k = 0; k < (t.dtype() == f64 ? 11 : 5); ++k) series.push_back((k % 2 == 0 ? 8.0 : -8.0) / (2 * k + 1));
    return (t * polynomial(square(t), series)).as(node.input(0).dtype());
  }
};

/// cosh(x) = (h/2) h + (1/2 / h) / h, where h = exp(x/2). This overflows no earlier than the result.
struct CoshViaExp {
  using emits = OpSet<ops::Exp, ops::Add, ops::Mul, ops::Div>;
  static Replacement apply(Builder<emits>& b, Node<ops::Cosh> node) {
    const auto h = exp(term_of(b, node.input(0)) * 0.5);
    const auto rising = h * 0.5 * h;
    return rising + 0.5 / h / h;
  }
};

/// sinh(x) = tanh(x) cosh(x). Unlike a difference of exponentials, this keeps a small x.
struct SinhViaTanh {
  using emits = OpSet<ops::Tanh, ops::Cosh, ops::Mul>;
  static Replacement apply(Builder<emits>& b, Node<ops::Sinh> node) {
    const auto x = term_of(b, node.input(0));
    const auto t = tanh(x);
    return t * x.through(ops::Cosh{});
  }
};

/// asinh(x) = log(1 + a + a^2 / (1 + sqrt(1 + a^2))) with the sign of x, where a = |x|, or log(a) + log 2 for a large a
struct AsinhViaLog {
  using emits = OpSet<ops::Abs, ops::Neg, ops::Log, ops::Sqrt, ops::Add, ops::Sub, ops::Mul, ops::Div, ops::Less,
                      ops::Where, ops::Cast>;
  static Replacement apply(Builder<emits>& b, Node<ops::Asinh> node) {
    const auto x = term_of(b, node.input(0)).wide();
    const auto a = abs(x), s = square(x);
    const auto moderate = log_of_one_plus(a + s / (sqrt(s + 1) + 1));
    const auto large = log(a) + std::numbers::ln2;
    const auto size = pick(a < math::dwarfs_one, moderate, large);
    const auto negated = -size;
    return pick(x < 0, negated, size).as(node.input(0).dtype());
  }
};

/// acosh(x) = log(1 + (x - 1) + sqrt(x - 1) sqrt(x + 1)), or log(x) + log 2 for a large x
struct AcoshViaLog {
  using emits = OpSet<ops::Log, ops::Sqrt, ops::Add, ops::Sub, ops::Mul, ops::Div, ops::Less, ops::Where, ops::Cast>;
  static Replacement apply(Builder<emits>& b, Node<ops::Acosh> node) {
    const auto x = term_of(b, node.input(0)).wide();
    const auto t = x - 1, root = sqrt(t);
    const auto moderate = log_of_one_plus(t + root * sqrt(x + 1));
    const auto large = log(x) + std::numbers::ln2;
    return pick(x < math::dwarfs_one, moderate, large).as(node.input(0).dtype());
  }
};

/// atanh(x) = (log(u / v) + what rounding u = 1 + x and v = 1 - x took from x) / 2
struct AtanhViaLog {
  using emits = OpSet<ops::Log, ops::Add, ops::Sub, ops::Mul>;
  static Replacement apply(Builder<emits>& b, Node<ops::Atanh> node) {
    const auto x = term_of(b, node.input(0));
    const auto u = x + 1, v = 1 - x;
    const auto lost_in_u = x - (u - 1), lost_in_v = x - (1 - v);
    const auto log_u = log(u);
    const auto ratio = log_u - log(v);
    return (ratio + (lost_in_u + lost_in_v)) * 0.5;
  }
};

}  // namespace opmap::rules
