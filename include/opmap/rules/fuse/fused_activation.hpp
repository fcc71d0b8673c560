#pragma once

// For an op that applies an activation to its result, as an enum among its attributes says.

#include <algorithm>
#include <limits>

#include "opmap/rewrite/language.hpp"

namespace opmap {

/// The activation clip(x, Low, High).
template <int Low, int High>
struct Clamp {};

/// One value of the enum, and its activation: a Clamp, or a standard op with default attributes, such as ops::Tanh.
template <class Function, auto Enumerator>
struct Activates {};

namespace rules {

struct Interval {
  double low = -std::numeric_limits<double>::infinity();
  double high = std::numeric_limits<double>::infinity();

  friend bool operator==(const Interval&, const Interval&) = default;
};

template <class Function>
inline constexpr std::optional<Interval> interval_of_function{};
template <>
inline constexpr std::optional<Interval> interval_of_function<ops::Relu> = Interval{.low = 0};
template <int Low, int High>
inline constexpr std::optional<Interval> interval_of_function<Clamp<Low, High>> = Interval{Low, High};

/// What a standard node clamps x to, if that is all it does.
inline std::optional<Interval> interval_of_clamp(const AnyNode& node, Value x) {
  const auto bound = [&](Value given, double otherwise) -> std::optional<double> {
    if (!given) return otherwise;
    return is_lone_number(given) && given.rank() <= x.rank() ? single_number(given) : std::nullopt;
  };
  const Interval all;
  std::optional<double> low, high;
  if (node.is<ops::Relu>()) {
    low = 0;
    high = all.high;
  } else if (node.is<ops::Clip>() && node.input(0) == x) {
    low = bound(node.input(1), all.low);
    high = bound(node.input(2), all.high);
  } else if (is_any<ops::Max, ops::Min>(node) && node.input_count() == 2) {
    const Value other = node.input(node.input(0) == x ? 1 : 0);
    low = bound(node.is<ops::Max>() ? other : none, all.low);
    high = bound(node.is<ops::Min>() ? other : none, all.high);
  }
  return low && high && *low <= *high ? std::optional(Interval{*low, *high}) : std::nullopt;
}

/// f(layer(x)) = layer(x) with the activation f. Clamps in a row are one. f may be an op of the target, if its
/// reference decomposition is one standard node.
template <class Layer, auto Member, class... Cases>
struct FuseActivationInto;

template <class Layer, auto Member, class... Function, auto... Enumerator>
struct FuseActivationInto<Layer, Member, Activates<Function, Enumerator>...> {
  static constexpr auto pattern = any_node<"f">;
  using emits = OpSet<Layer>;

  static bool applies(const AnyNode& f) { return f.output_count() == 1 && position_of_layer(f).has_value(); }

  static Replacement apply(Builder<emits>& b, const auto& match) { return fuse(b, get<"f">(match)); }

  static Replacement fuse(Builder<emits>& b, const AnyNode& f) {
    if (!applies(f)) return refuse("it is not the only reader of a ", Layer::schema.name);
    const std::size_t position = *position_of_layer(f);
    const Node<Layer> layer = *f.input(position).template produced_by<Layer>();
    const std::optional<Graph<>> reference = reference_of(f);
    if (reference &&
        (reference->nodes().size() != 1 || reference->outputs()[0].value != reference->nodes()[0].output()))
      return refuse("it stands for more than one node");
    const AnyNode step = reference ? AnyNode(reference->nodes()[0]) : f;
    const Value x = reference ? reference->inputs()[position] : f.input(position);

    Layer fused = *layer;
    const bool is_plain = fused.*Member == Layer().*Member;
    std::optional<Interval> before = is_plain ? std::optional(Interval()) : std::nullopt;
    ((before = !is_plain && fused.*Member == Enumerator ? interval_of_function<Function> : before), ...);
    const std::optional<Interval> after = is_in(step.inputs(), x) ? interval_of_clamp(step, x) : std::nullopt;
    std::optional<Interval> both;
    if (before && after) both = Interval{std::max(before->low, after->low), std::min(before->high, after->high)};

    const auto choose = [&]<class Candidate>(std::type_identity<Candidate>, auto enumerator) {
      bool fits = both && both == interval_of_function<Candidate>;
      if constexpr (!interval_of_function<Candidate>)
        fits = is_plain && step.is<Candidate>() && step.inputs() == Values{x} && has_default_attributes(step);
      if (fits) fused.*Member = enumerator;
      return fits;
    };
    if (!(choose(std::type_identity<Function>(), Enumerator) || ...))
      return refuse(Layer::schema.name, " has no such activation");
    return b(fused, layer.inputs());
  }

  /// The input that is the only result of a layer, which nothing else reads.
  static std::optional<std::size_t> position_of_layer(const AnyNode& f) {
    for (std::size_t k = 0; k < std::min<std::size_t>(f.input_count(), 2); ++k) {
      const auto layer = f.input(k).produced_by<Layer>();
      if (layer && layer->output_count() == 1 && f.input(k).use_count() == 1) return k;
    }
    return std::nullopt;
  }
};

}  // namespace rules
}  // namespace opmap
