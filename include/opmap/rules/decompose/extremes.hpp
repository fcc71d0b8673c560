#pragma once

// Max, Min, Relu, Clip and Abs, by each other and by comparisons.

#include <cmath>
#include <type_traits>
#include <utility>

#include "opmap/rewrite/language.hpp"
#include "opmap/rules/decompose/numerics.hpp"

namespace opmap::rules {

template <class Extreme>
inline constexpr bool is_max = std::is_same_v<Extreme, ops::Max>;

/// The two inputs of a Max or Min, a constant last.
template <class Ops>
std::pair<Term<Ops>, Term<Ops>> two_candidates(Builder<Ops>& b, const AnyNode& node) {
  if (node.input_count() != 2) throw_unsupported("it does not have two inputs");
  const std::size_t first = node.input(0).is_constant() ? 1 : 0;
  return {b.term(node.input(first)), b.term(node.input(1 - first))};
}

inline bool cannot_be_nan(Value x) {
  return is_integer(x.dtype()) || constant_where(x, [](double element) { return !std::isnan(element); });
}

/// The number that a Max or Min holds its other input against. Throws, and so refuses, if there is none.
inline double single_bound(Value x, Value bound) {
  if (!single_number(bound) || !cannot_be_nan(bound)) throw_unsupported("neither input is a single number");
  if (bound.rank() > 0 && bound.rank() > x.rank()) throw_unsupported("the bound would raise the rank");
  return *single_number(bound);
}

/// relu(x) = max(x, 0)
struct ReluAsMax {
  static constexpr auto accuracy = Accuracy::exact;
  using emits = OpSet<ops::Max>;
  static Replacement apply(Builder<emits>& b, Node<ops::Relu> node) { return max(b.term(node.input(0)), 0); }
};

/// clip(x, low, high) = min(max(x, low), high), where an omitted bound is the dtype's last finite number
struct ClipAsMaxMin {
  static constexpr auto accuracy = Accuracy::exact;
  using emits = OpSet<ops::Max, ops::Min>;
  static Replacement apply(Builder<emits>& b, Node<ops::Clip> node) {
    auto y = b.term(node.input(0));
    const Value low = node.input(1), high = node.input(2);
    for (const Value bound : {low, high}) {
      if (bound && bound.rank() > 0 && bound.rank() > y.rank()) return refuse("a bound would raise the rank");
    }
    const bool has_infinities = !is_integer(y.dtype());
    if (low || has_infinities) y = max(y, low ? low : y.beside(-largest_finite(y.dtype())));
    if (high || has_infinities) y = min(y, high ? high : y.beside(largest_finite(y.dtype())));
    return y;
  }
};

/// |x| = max(x, -x)
struct AbsAsMax {
  static constexpr auto accuracy = Accuracy::exact;
  using emits = OpSet<ops::Max, ops::Neg, ops::Add>;
  static Replacement apply(Builder<emits>& b, Node<ops::Abs> node) {
    const auto x = b.term(node.input(0));
    if (is_unsigned_integer(x.dtype())) return x;
    return is_float(x.dtype()) ? without_negative_zero(max(x, -x)) : max(x, -x);
  }
};

/// |x| = relu(x) + relu(-x)
struct AbsViaRelu {
  static constexpr auto accuracy = Accuracy::exact;
  using emits = OpSet<ops::Relu, ops::Neg, ops::Add>;
  static Replacement apply(Builder<emits>& b, Node<ops::Abs> node) {
    const auto x = b.term(node.input(0));
    require_floats(x);
    const auto rising = relu(x);
    return without_negative_zero(rising + relu(-x));
  }
};

/// max(x, y, z) = max(max(x, y), z), and so for min
template <class Extreme>
struct ExtremeInPairs {
  static constexpr auto accuracy = Accuracy::exact;
  using emits = OpSet<Extreme>;
  static Replacement apply(Builder<emits>& b, Node<Extreme> node) {
    if (node.input_count() == 2) return refuse("it is a pair");
    auto x = b.term(node.input(0));
    for (std::size_t k = 1; k < node.input_count(); ++k) x = x.through(Extreme{}, node.input(k));
    return x;
  }
};

/// max(x, 0) = relu(x)
struct MaxAsRelu {
  static constexpr bool is_special_case = true;
  static constexpr auto accuracy = Accuracy::exact;
  using emits = OpSet<ops::Relu>;
  static Replacement apply(Builder<emits>& b, Node<ops::Max> node) {
    const auto [x, bound] = two_candidates(b, node);
    if (single_bound(x, bound) != 0) return refuse("the bound is not 0");
    return relu(x);
  }
};

/// max(x, c) = clip(x, c, inf), and min(x, c) = clip(x, -inf, c)
template <class Extreme>
struct ExtremeAsClip {
  static constexpr bool is_special_case = true;
  static constexpr auto accuracy = Accuracy::exact;
  using emits = OpSet<ops::Clip>;
  static Replacement apply(Builder<emits>& b, Node<Extreme> node) {
    const auto [x, bound] = two_candidates(b, node);
    single_bound(x, bound);
    const auto closed = b.term(bound.constant().reshaped({}));
    const auto open = b.term(Tensor::scalar(x.dtype(), is_max<Extreme> ? inf : -inf));  // An integer saturates.
    return is_max<Extreme> ? clip(x, closed, open) : clip(x, open, closed);
  }
};

/// max(x, y) = -min(-x, -y), and the other way round
template <class Extreme>
struct ExtremeByNegation {
  using Opposite = std::conditional_t<is_max<Extreme>, ops::Min, ops::Max>;
  static constexpr auto accuracy = Accuracy::exact;
  using emits = OpSet<Opposite, ops::Neg>;
  static Replacement apply(Builder<emits>& b, Node<Extreme> node) {
    const auto [x, y] = two_candidates(b, node);
    require_floats(x);
    return -b.term(Opposite{}, -x, -y);
  }
};

/// max(x, y) = x < y ? y : x, and min(x, y) = y < x ? y : x, where y is never NaN
template <class Extreme>
struct ExtremeAsWhere {
  static constexpr auto accuracy = Accuracy::exact;
  using emits = OpSet<ops::Less, ops::Where>;
  static Replacement apply(Builder<emits>& b, Node<Extreme> node) {
    const auto [x, y] = two_candidates(b, node);
    if (!cannot_be_nan(y)) return refuse("a comparison would lose NaN");
    return where(is_max<Extreme> ? x < y : y < x, y, x);
  }
};

/// max(x, y) = x < y or isnan(y) ? y : x, and so for min
template <class Extreme>
struct ExtremeKeepingNaN {
  static constexpr auto accuracy = Accuracy::exact;
  using emits = OpSet<ops::Less, ops::Where, ops::IsNaN>;
  static Replacement apply(Builder<emits>& b, Node<Extreme> node) {
    const auto [x, y] = two_candidates(b, node);
    if (cannot_be_nan(y)) return refuse("there is no NaN to keep");
    const auto ordered = where(is_max<Extreme> ? x < y : y < x, y, x);
    return where(y.through(ops::IsNaN{}), y, ordered);
  }
};

/// max(x, y) = y + relu(x - y), to within the rounding of y, which must be finite
struct MaxViaRelu {
  static constexpr auto accuracy = Accuracy::approximate;
  using emits = OpSet<ops::Relu, ops::Add, ops::Sub>;
  static Replacement apply(Builder<emits>& b, Node<ops::Max> node) {
    const auto [x, y] = two_candidates(b, node);
    require_floats(x);
    if (y.is_constant() && !constant_where(y, [](double bound) { return std::fabs(bound) <= 1024; }))
      return refuse("so large a bound would round the other input away");
    return relu(x - y) + y;
  }
};

}  // namespace opmap::rules
