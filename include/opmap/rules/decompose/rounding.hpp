#pragma once

// Floor, Ceil, Round and Sign.

#include "opmap/rewrite/language.hpp"
#include "opmap/rules/decompose/math_terms.hpp"

namespace opmap::rules {

/// ceil(x) = -floor(-x)
struct CeilViaFloor {
  static constexpr auto accuracy = Accuracy::exact;
  using emits = OpSet<ops::Floor, ops::Neg>;
  static Replacement apply(Builder<emits>& b, Node<ops::Ceil> node) { return -floor(-term_of(b, node.input(0))); }
};

/// floor(x) = -ceil(-x)
struct FloorViaCeil {
  static constexpr auto accuracy = Accuracy::exact;
  using emits = OpSet<ops::Ceil, ops::Neg>;
  static Replacement apply(Builder<emits>& b, Node<ops::Floor> node) {
    return -(-term_of(b, node.input(0))).through(ops::Ceil{});
  }
};

/// floor(x) = r - (x < r), where r = round(x)
struct FloorViaRound {
  static constexpr auto accuracy = Accuracy::exact;
  using emits = OpSet<ops::Round, ops::Less, ops::Cast, ops::Sub>;
  static Replacement apply(Builder<emits>& b, Node<ops::Floor> node) {
    const auto x = term_of(b, node.input(0)), r = x.through(ops::Round{});
    return r - (x < r).as(x.dtype());
  }
};

/// floor(x) = t - (x < t), where t is x cast to an integer and back, or x itself where it is too large for a fraction
struct FloorViaCast {
  static constexpr auto accuracy = Accuracy::exact;
  using emits = OpSet<ops::Cast, ops::Less, ops::Where, ops::Abs, ops::Sub>;
  static Replacement apply(Builder<emits>& b, Node<ops::Floor> node) {
    const auto x = term_of(b, node.input(0));
    const DType dtype = x.dtype();
    const auto is_small = abs(x) < (dtype == f64 ? 0x1p52 : dtype == f16 ? 0x1p10 : 0x1p23);
    const auto t = pick(is_small, x, 0).as(dtype == f64 ? i64 : i32).as(dtype);
    return pick(is_small, t - (x < t).as(dtype), x);
  }
};

/// round(x) = f + (1/2 < x - f), where f = floor(x), but 2 floor((f + 1) / 2) for a tie
struct RoundViaFloor {
  static constexpr auto accuracy = Accuracy::exact;
  using emits = OpSet<ops::Floor, ops::Add, ops::Sub, ops::Mul, ops::Less, ops::Equal, ops::Where>;
  static Replacement apply(Builder<emits>& b, Node<ops::Round> node) {
    const auto x = term_of(b, node.input(0));
    const auto f = floor(x), next = f + 1, fraction = x - f;
    const auto nearest = pick(0.5 < fraction, next, f);
    const auto even = floor(next * 0.5) * 2;
    return pick(equals(fraction, 0.5), even, nearest);
  }
};

/// sign(x) = 0 < x ? 1 : x < 0 ? -1 : x
struct SignAsWhere {
  static constexpr auto accuracy = Accuracy::exact;
  using emits = OpSet<ops::Less, ops::Where>;
  static Replacement apply(Builder<emits>& b, Node<ops::Sign> node) {
    const auto x = term_of(b, node.input(0));
    const auto otherwise = is_unsigned_integer(x.dtype()) ? x : pick(x < 0, -1, x);
    return pick(0 < x, 1, otherwise);
  }
};

}  // namespace opmap::rules
