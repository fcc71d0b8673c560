#pragma once

#include <cmath>

#include "opmap/rewrite/language.hpp"

namespace opmap::rules {

/// x or y = not (not x and not y)
struct OrViaAnd {
  static constexpr auto accuracy = Accuracy::exact;
  using emits = OpSet<ops::Not, ops::And>;
  static Replacement apply(Builder<emits>& b, Node<ops::Or> node) {
    const auto x = b.term(node.input(0)), y = b.term(node.input(1));
    return ~(~x & ~y);
  }
};

/// x and y = not (not x or not y)
struct AndViaOr {
  static constexpr auto accuracy = Accuracy::exact;
  using emits = OpSet<ops::Not, ops::Or>;
  static Replacement apply(Builder<emits>& b, Node<ops::And> node) {
    const auto x = b.term(node.input(0)), y = b.term(node.input(1));
    return ~(~x | ~y);
  }
};

/// x xor y = (x or y) and not (x and y)
struct XorViaAnd {
  static constexpr auto accuracy = Accuracy::exact;
  using emits = OpSet<ops::Not, ops::And, ops::Or>;
  static Replacement apply(Builder<emits>& b, Node<ops::Xor> node) {
    const auto x = b.term(node.input(0)), y = b.term(node.input(1));
    return (x | y) & ~(x & y);
  }
};

/// x and y = bool(x y), x or y = bool(x + y), and x xor y = bool(x - y)
template <class Logic, class Arithmetic>
struct LogicAsArithmetic {
  static constexpr auto accuracy = Accuracy::exact;
  using emits = OpSet<Arithmetic, ops::Cast>;
  static Replacement apply(Builder<emits>& b, Node<Logic> node) {
    const auto x = b.term(node.input(0)).to(f32), y = b.term(node.input(1)).to(f32);
    return x.through(Arithmetic{}, y).to(boolean);
  }
};

/// not x = bool(1 - x)
struct NotAsArithmetic {
  static constexpr auto accuracy = Accuracy::exact;
  using emits = OpSet<ops::Sub, ops::Cast>;
  static Replacement apply(Builder<emits>& b, Node<ops::Not> node) {
    return (1 - b.term(node.input(0)).to(f32)).to(boolean);
  }
};

/// c ? x : y = (c and x) or (not c and y), for bool
struct WhereAsLogic {
  static constexpr bool is_special_case = true;
  static constexpr auto accuracy = Accuracy::exact;
  using emits = OpSet<ops::And, ops::Or, ops::Not>;
  static Replacement apply(Builder<emits>& b, Node<ops::Where> node) {
    if (node.input(1).dtype() != boolean) return refuse("it is for bool");
    const auto c = b.term(node.input(0));
    return (c & node.input(1)) | (~c & node.input(2));
  }
};

/// c ? x : y = c x + (1 - c) y, for integers and finite constants
struct WhereAsArithmetic {
  static constexpr bool is_special_case = true;
  static constexpr auto accuracy = Accuracy::exact;
  using emits = OpSet<ops::Cast, ops::Mul, ops::Add, ops::Sub>;
  static Replacement apply(Builder<emits>& b, Node<ops::Where> node) {
    const Value x = node.input(1), y = node.input(2);
    if (!is_integer(x.dtype()) && !(is_float(x.dtype()) && is_finite_constant(x) && is_finite_constant(y)))
      return refuse("the side that is not chosen may not be a finite number");
    const auto c = b.term(node.input(0)).to(x.dtype());
    return c * x + (1 - c) * y;
  }
};

/// c ? x : y = c x + (1 - c) y, where a constant infinity becomes the largest finite number.
/// Any other infinity or NaN on the side that is not chosen spoils the result.
struct WhereWithFiniteMask {
  static constexpr auto accuracy = Accuracy::approximate;
  using emits = OpSet<ops::Cast, ops::Mul, ops::Add, ops::Sub>;
  static Replacement apply(Builder<emits>& b, Node<ops::Where> node) {
    require_floats(node.input(1));
    // These guard against the very numbers that would spoil the sum.
    if (comes_from<ops::IsNaN, ops::IsInf>(node.input(0))) return refuse("it chooses by NaN or infinity");
    const auto finite = [&](Value side) {
      if (!side.is_constant()) return side;
      if (!constant_where(side, [](double element) { return !std::isnan(element); }))
        throw_unsupported("a side holds NaN");
      return b.compute(ops::Clip{}, side);
    };
    const auto c = b.term(node.input(0)).to(node.input(1).dtype());
    return c * finite(node.input(1)) + (1 - c) * finite(node.input(2));
  }
};

}  // namespace opmap::rules
