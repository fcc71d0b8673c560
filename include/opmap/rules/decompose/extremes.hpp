#pragma once

// Max, Min, Relu, Clip and Abs, by each other and by comparisons.

#include <cmath>
#include <type_traits>
#include <utility>

#include "opmap/rewrite/language.hpp"
#include "opmap/rules/decompose/math_terms.hpp"

namespace opmap::rules::math {

template <class Extreme>
inline constexpr bool is_max = std::is_same_v<Extreme, ops::Max>;

/// The two inputs of a Max or Min, a constant last.
inline std::pair<Value, Value> two_candidates(const AnyNode& node) {
  if (node.input_count() != 2) throw_unsupported("it has not two inputs");
  const std::size_t first = node.input(0).is_constant() ? 1 : 0;
  return {node.input(first), node.input(1 - first)};
}

inline bool is_never_nan(Value x) {
  return is_integer(x.dtype()) || constant_where(x, [](double element) { return !std::isnan(element); });
}

/// The number that a Max or Min holds its other input against.
inline double bound_of(Value x, Value bound) {
  if (!single_number(bound) || !is_never_nan(bound)) throw_unsupported("neither input is a single number");
  if (bound.rank() > 0 && bound.rank() > x.rank()) throw_unsupported("the bound would raise the rank");
  return *single_number(bound);
}

}  // namespace opmap::rules::math

namespace opmap::rules {

/// relu(x) = max(x, 0)
struct ReluAsMax {
  static constexpr auto accuracy = Accuracy::exact;
  using emits = OpSet<ops::Max>;
  static Replacement apply(Builder<emits>& b, Node<ops::Relu> relu) { return b(ops::Max{}, relu.input(0), 0); }
};

/// clip(x, low, high) = min(max(x, low), high), where an omitted bound is the dtype's last finite number
struct ClipAsMaxMin {
  static constexpr auto accuracy = Accuracy::exact;
  using emits = OpSet<ops::Max, ops::Min>;
  static Replacement apply(Builder<emits>& b, Node<ops::Clip> clip) {
    Value y = clip.input(0);
    for (const Value bound : {clip.input(1), clip.input(2)}) {
      if (bound && bound.rank() > 0 && bound.rank() > y.rank()) return refuse("a bound would raise the rank");
    }
    const double largest = is_integer(y.dtype()) ? 0 : largest_finite(y.dtype());
    if (clip.input(1) || largest > 0) y = clip.input(1) ? b(ops::Max{}, y, clip.input(1)) : b(ops::Max{}, y, -largest);
    if (clip.input(2) || largest > 0) y = clip.input(2) ? b(ops::Min{}, y, clip.input(2)) : b(ops::Min{}, y, largest);
    return y;
  }
};

/// |x| = max(x, -x)
struct AbsAsMax {
  static constexpr auto accuracy = Accuracy::exact;
  using emits = OpSet<ops::Max, ops::Neg, ops::Add>;
  static Replacement apply(Builder<emits>& b, Node<ops::Abs> node) {
    const auto x = term_of(b, node.input(0));
    if (is_unsigned_integer(x.dtype())) return x;
    return is_float(x.dtype()) ? max(x, -x) + 0 : max(x, -x);  // -0 + 0 = 0
  }
};

/// max(x, y, z) = max(max(x, y), z), and so for min
template <class Extreme>
struct ExtremeInPairs {
  static constexpr auto accuracy = Accuracy::exact;
  using emits = OpSet<Extreme>;
  static Replacement apply(Builder<emits>& b, Node<Extreme> node) {
    if (node.input_count() == 2) return refuse("it is a pair");
    Value x = node.input(0);
    for (std::size_t k = 1; k < node.input_count(); ++k) x = b(Extreme{}, x, node.input(k));
    return x;
  }
};

/// max(x, 0) = relu(x)
struct MaxAsRelu {
  static constexpr bool is_special_case = true;
  static constexpr auto accuracy = Accuracy::exact;
  using emits = OpSet<ops::Relu>;
  static Replacement apply(Builder<emits>& b, Node<ops::Max> node) {
    const auto [x, bound] = math::two_candidates(node);
    if (math::bound_of(x, bound) != 0) return refuse("the bound is not 0");
    return b(ops::Relu{}, x);
  }
};

/// max(x, c) = clip(x, c, inf), and min(x, c) = clip(x, -inf, c)
template <class Extreme>
struct ExtremeAsClip {
  static constexpr bool is_special_case = true;
  static constexpr auto accuracy = Accuracy::exact;
  using emits = OpSet<ops::Clip>;
  static Replacement apply(Builder<emits>& b, Node<Extreme> node) {
    using namespace math;
    const auto [x, bound] = two_candidates(node);
    bound_of(x, bound);
    const Value closed = b.constant(bound.constant().reshaped({}));
    const Value open = b.constant(Tensor::scalar(x.dtype(), is_max<Extreme> ? endless : -endless));
    return b(ops::Clip{}, x, is_max<Extreme> ? closed : open, is_max<Extreme> ? open : closed);
  }
};

/// max(x, y) = -min(-x, -y), and the other way round
template <class Extreme>
struct ExtremeByNegation {
  using Opposite = std::conditional_t<math::is_max<Extreme>, ops::Min, ops::Max>;
  static constexpr auto accuracy = Accuracy::exact;
  using emits = OpSet<Opposite, ops::Neg>;
  static Replacement apply(Builder<emits>& b, Node<Extreme> node) {
    const auto [x, y] = math::two_candidates(node);
    require_floats(x);
    const Value negated = b(ops::Neg{}, x);
    return b(ops::Neg{}, b(Opposite{}, negated, b(ops::Neg{}, y)));
  }
};

/// max(x, y) = x < y ? y : x, and min(x, y) = y < x ? y : x, where y is never NaN
template <class Extreme>
struct ExtremeAsWhere {
  static constexpr auto accuracy = Accuracy::exact;
  using emits = OpSet<ops::Less, ops::Where>;
  static Replacement apply(Builder<emits>& b, Node<Extreme> node) {
    using namespace math;
    const auto [first, second] = two_candidates(node);
    if (!is_never_nan(second)) return refuse("a comparison would lose NaN");
    const Term x(b, first), y(b, second);
    return pick(is_max<Extreme> ? x < y : y < x, y, x);
  }
};

/// max(x, y) = x < y or isnan(y) ? y : x, and so for min
template <class Extreme>
struct ExtremeKeepingNaN {
  static constexpr auto accuracy = Accuracy::exact;
  using emits = OpSet<ops::Less, ops::Where, ops::IsNaN>;
  static Replacement apply(Builder<emits>& b, Node<Extreme> node) {
    using namespace math;
    const auto [first, second] = two_candidates(node);
    if (is_never_nan(second)) return refuse("there is no NaN to keep");
    const Term x(b, first), y(b, second);
    const auto ordered = pick(is_max<Extreme> ? x < y : y < x, y, x);
    return pick(y.through(ops::IsNaN{}), y, ordered);
  }
};

/// max(x, y) = y + relu(x - y), to within the rounding of y, which must be finite
struct MaxViaRelu {
  static constexpr auto accuracy = Accuracy::approximate;
  using emits = OpSet<ops::Relu, ops::Add, ops::Sub>;
  static Replacement apply(Builder<emits>& b, Node<ops::Max> node) {
    using namespace math;
    const auto [x, y] = two_candidates(node);
    require_floats(x);
    if (y.is_constant() && !constant_where(y, [](double bound) { return std::fabs(bound) <= 1024; }))
      return refuse("so large a bound would round the other input away");
    return relu(Term(b, x) - y) + y;
  }
};

}  // namespace opmap::rules
