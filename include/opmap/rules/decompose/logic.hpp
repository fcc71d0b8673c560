#pragma once

#include "opmap/rules/decompose/helpers.hpp"

namespace opmap::rules {

/// x > y = y < x
struct GreaterAsLess {
  static constexpr auto accuracy = Accuracy::exact;
  using emits = OpSet<ops::Less>;
  static Replacement apply(Builder<emits>& b, Node<ops::Greater> node) {
    return b(ops::Less{}, node.input(1), node.input(0));
  }
};

/// x >= y = y <= x
struct GreaterOrEqualAsLessOrEqual {
  static constexpr auto accuracy = Accuracy::exact;
  using emits = OpSet<ops::LessOrEqual>;
  static Replacement apply(Builder<emits>& b, Node<ops::GreaterOrEqual> node) {
    return b(ops::LessOrEqual{}, node.input(1), node.input(0));
  }
};

/// x <= y = x < y or x == y; for integers, which have no NaN, it is not (y < x)
struct LessOrEqualViaLess {
  static constexpr auto accuracy = Accuracy::exact;
  using emits = OpSet<ops::Less, ops::Equal, ops::Or, ops::Not>;
  static Replacement apply(Builder<emits>& b, Node<ops::LessOrEqual> node) {
    const Value x = node.input(0);
    const Value y = node.input(1);
    if (is_integer(x.dtype())) return b(ops::Not{}, b(ops::Less{}, y, x));
    const Value less = b(ops::Less{}, x, y);
    return b(ops::Or{}, less, b(ops::Equal{}, x, y));
  }
};

/// x or y = not (not x and not y)
struct OrViaAnd {
  static constexpr auto accuracy = Accuracy::exact;
  using emits = OpSet<ops::Not, ops::And>;
  static Replacement apply(Builder<emits>& b, Node<ops::Or> node) {
    const Value not_x = b(ops::Not{}, node.input(0));
    return b(ops::Not{}, b(ops::And{}, not_x, b(ops::Not{}, node.input(1))));
  }
};

/// max(x, y) = x < y ? y : x, and min(x, y) = x < y ? x : y, for integers, which have no NaN
template <class Extreme>
struct ExtremeAsWhere {
  static constexpr auto accuracy = Accuracy::exact;
  using emits = OpSet<ops::Less, ops::Where>;
  static Replacement apply(Builder<emits>& b, Node<Extreme> node) {
    constexpr bool is_max = std::is_same_v<Extreme, ops::Max>;
    Value x = node.input(0);
    if (!is_integer(x.dtype())) return refuse("a comparison would lose NaN");
    for (std::size_t k = 1; k < node.input_count(); ++k) {
      const Value y = node.input(k);
      x = b(ops::Where{}, b(ops::Less{}, x, y), is_max ? y : x, is_max ? x : y);
    }
    return x;
  }
};

/// isnan(x) = not (x == x)
struct IsNaNViaEqual {
  static constexpr auto accuracy = Accuracy::exact;
  using emits = OpSet<ops::Equal, ops::Not>;
  static Replacement apply(Builder<emits>& b, Node<ops::IsNaN> node) {
    return b(ops::Not{}, b(ops::Equal{}, node.input(0), node.input(0)));
  }
};

}  // namespace opmap::rules
