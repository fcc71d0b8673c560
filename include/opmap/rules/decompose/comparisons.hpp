#pragma once

#include "opmap/rewrite/language.hpp"
#include "opmap/rules/decompose/numerics.hpp"

namespace opmap::rules {

/// not isnan(x), without Equal
template <class Ops>
Term<Ops> is_ordered(const Term<Ops>& x) {
  return (x < 1) | (x > 0);
}

/// x > y = y < x
struct GreaterAsLess {
  static constexpr auto accuracy = Accuracy::exact;
  using emits = OpSet<ops::Less>;
  static Replacement apply(Builder<emits>& b, Node<ops::Greater> node) { return b.term(node.input(1)) < node.input(0); }
};

/// x >= y = y <= x
struct GreaterOrEqualAsLessOrEqual {
  static constexpr auto accuracy = Accuracy::exact;
  using emits = OpSet<ops::LessOrEqual>;
  static Replacement apply(Builder<emits>& b, Node<ops::GreaterOrEqual> node) {
    return b.term(node.input(1)) <= node.input(0);
  }
};

/// x <= y = x < y or x == y; for integers, which have no NaN, it is not (y < x)
struct LessOrEqualViaLess {
  static constexpr auto accuracy = Accuracy::exact;
  using emits = OpSet<ops::Less, ops::Equal, ops::Or, ops::Not>;
  static Replacement apply(Builder<emits>& b, Node<ops::LessOrEqual> node) {
    const auto x = b.term(node.input(0)), y = b.term(node.input(1));
    return is_integer(x.dtype()) ? ~(y < x) : (x < y) | equal(x, y);
  }
};

/// isnan(x) = not (x == x)
struct IsNaNViaEqual {
  static constexpr auto accuracy = Accuracy::exact;
  using emits = OpSet<ops::Equal, ops::Not>;
  static Replacement apply(Builder<emits>& b, Node<ops::IsNaN> node) {
    const auto x = b.term(node.input(0));
    return ~equal(x, x);
  }
};

/// isnan(x) = not (x < 1 or 0 < x)
struct IsNaNViaLess {
  static constexpr auto accuracy = Accuracy::exact;
  using emits = OpSet<ops::Less, ops::Or, ops::Not, ops::Cast>;
  static Replacement apply(Builder<emits>& b, Node<ops::IsNaN> node) {
    const auto x = b.term(node.input(0));
    return ~is_ordered(x.dtype() == f64 ? x : x.to(f32));
  }
};

/// isinf(x) = largest < x or x < -largest
struct IsInfViaLess {
  static constexpr auto accuracy = Accuracy::exact;
  using emits = OpSet<ops::Less, ops::Or, ops::Cast>;
  static Replacement apply(Builder<emits>& b, Node<ops::IsInf> node) {
    const auto given = b.term(node.input(0));
    const auto x = given.dtype() == f16 || given.dtype() == f64 ? given : given.to(f32);
    const double largest = largest_finite(x.dtype());
    if (node->detect_negative == 0) return x > (node->detect_positive != 0 ? largest : inf);
    return node->detect_positive != 0 ? (x < -largest) | (x > largest) : x < -largest;
  }
};

/// x < y = y > x
struct LessAsGreater {
  static constexpr auto accuracy = Accuracy::exact;
  using emits = OpSet<ops::Greater>;
  static Replacement apply(Builder<emits>& b, Node<ops::Less> node) {
    return b(ops::Greater{}, node.input(1), node.input(0));
  }
};

/// x <= y = y >= x
struct LessOrEqualAsGreaterOrEqual {
  static constexpr auto accuracy = Accuracy::exact;
  using emits = OpSet<ops::GreaterOrEqual>;
  static Replacement apply(Builder<emits>& b, Node<ops::LessOrEqual> node) {
    return b(ops::GreaterOrEqual{}, node.input(1), node.input(0));
  }
};

/// x < y = x <= y and not (y <= x); integers need only the second half
struct LessViaLessOrEqual {
  static constexpr auto accuracy = Accuracy::exact;
  using emits = OpSet<ops::LessOrEqual, ops::And, ops::Not>;
  static Replacement apply(Builder<emits>& b, Node<ops::Less> node) {
    const auto x = b.term(node.input(0)), y = b.term(node.input(1));
    const auto not_above = ~(y <= x);
    return is_integer(x.dtype()) ? not_above : (x <= y) & not_above;
  }
};

/// x < y = bool(relu(y - x)), unless that difference is NaN
struct LessAsArithmetic {
  static constexpr auto accuracy = Accuracy::approximate;
  using emits = OpSet<ops::Sub, ops::Relu, ops::Cast>;
  static Replacement apply(Builder<emits>& b, Node<ops::Less> node) {
    require_floats(node.input(0));
    return relu(b.term(node.input(1)) - node.input(0)).to(boolean);
  }
};

/// x == y = not (x < y or y < x), and neither is NaN
struct EqualViaLess {
  static constexpr auto accuracy = Accuracy::exact;
  using emits = OpSet<ops::Less, ops::Or, ops::And, ops::Not>;
  static Replacement apply(Builder<emits>& b, Node<ops::Equal> node) {
    const auto x = b.term(node.input(0)), y = b.term(node.input(1));
    if (!is_float(x.dtype()) && !is_integer(x.dtype())) return refuse("it is for numbers");
    auto same = ~((x < y) | (y < x));
    for (const auto& side : {x, y}) {
      if (is_float(side.dtype()) && !is_finite_constant(side)) same = same & is_ordered(side);
    }
    return same;
  }
};

/// x == y = not bool(x - y), for integers
struct EqualAsDifference {
  static constexpr bool is_special_case = true;
  static constexpr auto accuracy = Accuracy::exact;
  using emits = OpSet<ops::Sub, ops::Cast, ops::Not>;
  static Replacement apply(Builder<emits>& b, Node<ops::Equal> node) {
    if (!is_integer(node.input(0).dtype())) return refuse("it is for integers");
    return ~(b.term(node.input(0)) - node.input(1)).to(boolean);
  }
};

/// x == y = not (x xor y), for bool
struct EqualViaXor {
  static constexpr bool is_special_case = true;
  static constexpr auto accuracy = Accuracy::exact;
  using emits = OpSet<ops::Xor, ops::Not>;
  static Replacement apply(Builder<emits>& b, Node<ops::Equal> node) {
    if (node.input(0).dtype() != boolean) return refuse("it is for bool");
    return ~b.term(ops::Xor{}, node.input(0), node.input(1));
  }
};

}  // namespace opmap::rules
