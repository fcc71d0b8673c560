#pragma once

// Circular and hyperbolic functions, and their inverses.

#include <numbers>
#include <vector>

#include "opmap/rewrite/language.hpp"
#include "opmap/rules/decompose/numerics.hpp"

namespace opmap::rules {

/// Beyond this, x^2 + 1 and x^2 - 1 round to x^2 even in f64.
inline constexpr double dwarfs_one = 0x1p28;

/// tan(x) = sin(x) / cos(x)
struct TanViaSin {
  using emits = OpSet<ops::Sin, ops::Cos, ops::Div>;
  static Replacement apply(Builder<emits>& b, Node<ops::Tan> node) {
    const auto x = b.term(node.input(0));
    return sin(x) / cos(x);
  }
};

/// cos(x) = 1 - 2 sin(x/2)^2. Unlike x + pi/2, halving rounds nothing.
struct CosViaSin {
  using emits = OpSet<ops::Sin, ops::Mul, ops::Add>;
  static Replacement apply(Builder<emits>& b, Node<ops::Cos> node) {
    require_small_errors_to_stay_small(node.output());
    return square(sin(b.term(node.input(0)) * 0.5)) * -2 + 1;
  }
};

/// sin(x) = cos(x - pi/2), to within the rounding of that difference
struct SinViaCos {
  static constexpr auto accuracy = Accuracy::approximate;
  using emits = OpSet<ops::Cos, ops::Sub>;
  static Replacement apply(Builder<emits>& b, Node<ops::Sin> node) {
    return cos(b.term(node.input(0)) - std::numbers::pi / 2);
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
    const auto x = b.term(node.input(0)).widened();
    const auto turns = floor(x * (1 / turn) + 0.5);
    auto r = x;
    for (const double part : {coarse, fine, turn - coarse - fine}) r = r + turns * -part;
    std::vector<double> series{1};
    for (int power = 3; power <= 17; power += 2) series.push_back(-series.back() / (power * (power - 1)));
    return (r * polynomial(square(r), series)).to(node.input(0).dtype());
  }
};

/// asin(x) = atan(x / sqrt((1 - x)(1 + x)))
struct AsinViaAtan {
  using emits = OpSet<ops::Atan, ops::Sqrt, ops::Add, ops::Sub, ops::Mul, ops::Div>;
  static Replacement apply(Builder<emits>& b, Node<ops::Asin> node) {
    const auto x = b.term(node.input(0));
    return (x / sqrt((1 - x) * (x + 1))).through(ops::Atan{});
  }
};

/// acos(x) = 2 atan(sqrt((1 - x) / (1 + x)))
struct AcosViaAtan {
  using emits = OpSet<ops::Atan, ops::Sqrt, ops::Add, ops::Sub, ops::Mul, ops::Div>;
  static Replacement apply(Builder<emits>& b, Node<ops::Acos> node) {
    const auto x = b.term(node.input(0));
    return sqrt((1 - x) / (x + 1)).through(ops::Atan{}) * 2;
  }
};

/// atan(x) = 8 (t - t^3/3 + t^5/5 - ...), where t is x after three times t = t / (1 + sqrt(1 + t^2)), which halves the
/// angle
struct AtanAsSeries {
  using emits = OpSet<ops::Clip, ops::Sqrt, ops::Add, ops::Mul, ops::Div, ops::Cast>;
  static Replacement apply(Builder<emits>& b, Node<ops::Atan> node) {
    auto t = clip(b.term(node.input(0)).widened(), -0x1p60, 0x1p60);
    for (int k = 0; k < 3; ++k) t = t / (sqrt(square(t) + 1) + 1);
    std::vector<double> series;
    for (int k = 0; k < (t.dtype() == f64 ? 11 : 5); ++k) series.push_back((k % 2 == 0 ? 8.0 : -8.0) / (2 * k + 1));
    return (t * polynomial(square(t), series)).to(node.input(0).dtype());
  }
};

/// cosh(x) = (h/2) h + (1/2 / h) / h, where h = exp(x/2). This overflows no earlier than the result.
struct CoshViaExp {
  using emits = OpSet<ops::Exp, ops::Add, ops::Mul, ops::Div>;
  static Replacement apply(Builder<emits>& b, Node<ops::Cosh> node) {
    const auto h = exp(b.term(node.input(0)) * 0.5);
    return h * 0.5 * h + 0.5 / h / h;
  }
};

/// sinh(x) = tanh(x) cosh(x). Unlike a difference of exponentials, this keeps a small x.
struct SinhViaTanh {
  using emits = OpSet<ops::Tanh, ops::Cosh, ops::Mul>;
  static Replacement apply(Builder<emits>& b, Node<ops::Sinh> node) {
    const auto x = b.term(node.input(0));
    return tanh(x) * x.through(ops::Cosh{});
  }
};

/// asinh(x) = log(1 + a + a^2 / (1 + sqrt(1 + a^2))) with the sign of x, where a = |x|, or log(a) + log 2 for a large a
struct AsinhViaLog {
  using emits = OpSet<ops::Abs, ops::Neg, ops::Log, ops::Sqrt, ops::Add, ops::Sub, ops::Mul, ops::Div, ops::Less,
                      ops::Where, ops::Cast>;
  static Replacement apply(Builder<emits>& b, Node<ops::Asinh> node) {
    const auto x = b.term(node.input(0)).widened();
    const auto a = abs(x), s = square(x);
    const auto moderate = log_of_one_plus(a + s / (sqrt(s + 1) + 1));
    const auto large = log(a) + std::numbers::ln2;
    const auto size = where(a < dwarfs_one, moderate, large);
    return where(x < 0, -size, size).to(node.input(0).dtype());
  }
};

/// acosh(x) = log(1 + (x - 1) + sqrt(x - 1) sqrt(x + 1)), or log(x) + log 2 for a large x
struct AcoshViaLog {
  using emits = OpSet<ops::Log, ops::Sqrt, ops::Add, ops::Sub, ops::Mul, ops::Div, ops::Less, ops::Where, ops::Cast>;
  static Replacement apply(Builder<emits>& b, Node<ops::Acosh> node) {
    const auto x = b.term(node.input(0)).widened();
    const auto t = x - 1;
    const auto moderate = log_of_one_plus(t + sqrt(t) * sqrt(x + 1));
    const auto large = log(x) + std::numbers::ln2;
    return where(x < dwarfs_one, moderate, large).to(node.input(0).dtype());
  }
};

/// atanh(x) = (log(u / v) + what rounding u = 1 + x and v = 1 - x took from x) / 2
struct AtanhViaLog {
  using emits = OpSet<ops::Log, ops::Add, ops::Sub, ops::Mul>;
  static Replacement apply(Builder<emits>& b, Node<ops::Atanh> node) {
    const auto x = b.term(node.input(0));
    const auto u = x + 1, v = 1 - x;
    const auto lost_in_u = x - (u - 1), lost_in_v = x - (1 - v);
    return (log(u) - log(v) + (lost_in_u + lost_in_v)) * 0.5;
  }
};

}  // namespace opmap::rules
