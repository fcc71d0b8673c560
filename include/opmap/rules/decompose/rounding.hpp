#pragma once

// Floor, Ceil, Round and Sign.

#include <cmath>

#include "opmap/rewrite/language.hpp"

namespace opmap::rules {

/// ceil(x) = -floor(-x)
struct CeilViaFloor {
  static constexpr auto accuracy = Accuracy::exact;
  using emits = OpSet<ops::Floor, ops::Neg>;
  static Replacement apply(Builder<emits>& b, Node<ops::Ceil> node) { return -floor(-b.term(node.input(0))); }
};

/// floor(x) = -ceil(-x)
struct FloorViaCeil {
  static constexpr auto accuracy = Accuracy::exact;
  using emits = OpSet<ops::Ceil, ops::Neg>;
  static Replacement apply(Builder<emits>& b, Node<ops::Floor> node) { return -ceil(-b.term(node.input(0))); }
};

/// floor(x) = r - (x < r), where r = round(x)
struct FloorViaRound {
  static constexpr auto accuracy = Accuracy::exact;
  using emits = OpSet<ops::Round, ops::Less, ops::Cast, ops::Sub>;
  static Replacement apply(Builder<emits>& b, Node<ops::Floor> node) {
    const auto x = b.term(node.input(0));
    const auto r = x.through(ops::Round{});
    return r - (x < r).to(x.dtype());
  }
};

/// floor(x) = t - (x < t), where t is x cast to an integer and back, or x itself where it is too large for a fraction
struct FloorViaCast {
  static constexpr auto accuracy = Accuracy::exact;
  using emits = OpSet<ops::Cast, ops::Less, ops::Where, ops::Abs, ops::Sub>;
  static Replacement apply(Builder<emits>& b, Node<ops::Floor> node) {
    const auto x = b.term(node.input(0));
    const DType dtype = x.dtype();
    const auto is_small = abs(x) < std::ldexp(1.0, static_cast<int>(significant_bits(dtype)) - 1);
    const auto t = where(is_small, x, 0).to(dtype == f64 ? i64 : i32).to(dtype);
    return where(is_small, t - (x < t).to(dtype), x);
  }
};

/// round(x) = f + (1/2 < x - f), where f = floor(x), but 2 floor((f + 1) / 2) for a tie
struct RoundViaFloor {
  static constexpr auto accuracy = Accuracy::exact;
  using emits = OpSet<ops::Floor, ops::Add, ops::Sub, ops::Mul, ops::Less, ops::Equal, ops::Where>;
  static Replacement apply(Builder<emits>& b, Node<ops::Round> node) {
    const auto x = b.term(node.input(0));
    const auto f = floor(x);
    const auto next = f + 1, fraction = x - f;
    const auto nearest = where(fraction > 0.5, next, f);
    const auto even = floor(next * 0.5) * 2;
    return where(equal(fraction, 0.5), even, nearest);
  }
};

/// sign(x) = 0 < x ? 1 : x < 0 ? -1 : x
struct SignAsWhere {
  static constexpr auto accuracy = Accuracy::exact;
  using emits = OpSet<ops::Less, ops::Where>;
  static Replacement apply(Builder<emits>& b, Node<ops::Sign> node) {
    const auto x = b.term(node.input(0));
    const auto otherwise = is_unsigned_integer(x.dtype()) ? x : where(x < 0, -1, x);
    return where(x > 0, 1, otherwise);
  }
};

}  // namespace opmap::rules
