#pragma once

// Clip, Relu, Max and Min all keep a value between two bounds.

#include <algorithm>
#include <cmath>
#include <limits>
#include <optional>

#include "opmap/rewrite/language.hpp"

namespace opmap::rules {
namespace algebra {

inline constexpr double unbounded = std::numeric_limits<double>::infinity();

/// min(max(x, low), high), where low <= high
struct Clamp {
  Value x;
  double low = -unbounded;
  double high = unbounded;
};

/// The bound, if it is one number that a double holds exactly.
inline std::optional<double> bound_in(Value bound) {
  const std::optional<double> number = single_number(bound);
  if (!number || std::isnan(*number) || (!is_float(bound.dtype()) && std::fabs(*number) >= 0x1p53)) return std::nullopt;
  return number;
}

/// The producer of `y`, if that is a clamp with constant bounds.
inline std::optional<Clamp> clamp_behind(Value y) {
  if (!comes_from<ops::Relu, ops::Clip, ops::Max, ops::Min>(y) || !is_computable(y.dtype())) return std::nullopt;
  const AnyNode node = *y.producer();
  if (node.is<ops::Relu>()) return Clamp{.x = node.input(0), .low = 0};
  if (node.is<ops::Clip>()) {
    const double extreme = is_float(y.dtype()) ? largest_finite(y.dtype()) : unbounded;  // it does clip an infinity
    const std::optional<double> low = node.input(1) ? bound_in(node.input(1)) : -extreme;
    const std::optional<double> high = node.input(2) ? bound_in(node.input(2)) : extreme;
    if (!low || !high) return std::nullopt;
    return Clamp{node.input(0), std::min(*low, *high), *high};
  }
  for (std::size_t side = 0; side < 2 && node.input_count() == 2; ++side) {
    const Value x = node.input(side);
    const std::optional<double> bound = bound_in(node.input(1 - side));
    if (!bound || !broadcasts_into(node.input(1 - side), x)) continue;
    return node.is<ops::Max>() ? Clamp{.x = x, .low = *bound} : Clamp{.x = x, .high = *bound};
  }
  return std::nullopt;
}

}  // namespace algebra

/// clip(clip(x, a, b), c, d) = clip(x, clip(a, c, d), clip(b, c, d)), also for Relu, and Max and Min with a scalar
struct MergeClamps {
  static constexpr auto inner = named<"middle">(either(is<ops::Clip, "inner_clip">(), is<ops::Relu>(var<"x">),
                                                       is<ops::Max>(rest<"xs">), is<ops::Min>(rest<"xs">)));
  static constexpr auto pattern =
      named<"y">(either(is<ops::Clip, "outer_clip">(inner), is<ops::Relu>(inner), is<ops::Max>(inner, constant<"c">),
                        is<ops::Min>(inner, constant<"c">)));
  static constexpr auto accuracy = Accuracy::exact;
  using emits = OpSet<ops::Clip, ops::Max, ops::Min>;

  static Replacement apply(Builder<emits>& b, const auto& match) {
    const Value middle = get<"middle">(match);
    const std::optional<algebra::Clamp> first = algebra::clamp_behind(middle),
                                        second = algebra::clamp_behind(get<"y">(match));
    if (!first || !second || second->x != middle) return refuse("a bound is not one plain number");
    const double low = std::clamp(first->low, second->low, second->high);
    const double high = std::clamp(first->high, second->low, second->high);
    if (low == first->low && high == first->high) return middle;

    const Value x = first->x;
    const auto bound = [&](double number) { return b.constant(Tensor::scalar(x.dtype(), number)); };
    const bool had_clip = get_if<"inner_clip">(match) || get_if<"outer_clip">(match);
    if (high == algebra::unbounded)
      return had_clip ? b(ops::Clip{}, x, bound(low), bound(high)) : b(ops::Max{}, x, bound(low));
    if (low == -algebra::unbounded && !had_clip) return b(ops::Min{}, x, bound(high));
    if (!had_clip && x.dtype() != f32 && b.has_quirk(Quirk::lacks_rare_dtypes))
      return refuse("the runtime may lack a Clip on ", x.dtype());
    return b(ops::Clip{}, x, bound(low), bound(high));
  }
};

}  // namespace opmap::rules
