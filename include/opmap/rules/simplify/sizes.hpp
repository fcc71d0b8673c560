#pragma once

#include <optional>

#include "opmap/rewrite/language.hpp"

namespace opmap::rules {

/// shape(f(x))[k] = shape(x)[j]: each size and list of sizes is computed once, from the graph's inputs if they tell it
struct SimplifySizes {
  static constexpr auto pattern = any_node<"node">;
  static constexpr auto accuracy = Accuracy::exact;
  using emits = SizeOps;
  using memory = SizeSources;

  static bool applies(const AnyNode& node, memory&) {
    return node.output_count() == 1 && node.body_count() == 0 && node.output() && node.output().type().contents;
  }

  static Replacement apply(Builder<emits>& b, const auto& match, memory& sources) {
    const AnyNode node = get<"node">(match);
    const Value y = node.output();
    const auto sizes = applies(node, sources) ? SizeList::in(y) : std::nullopt;
    if (!sizes) return refuse("its result is no list of known sizes");
    if (const auto numbers = static_sizes(sizes->elements))
      return b.constant(Tensor::of(i64, sizes->is_scalar ? Ints() : Ints{std::ssize(*numbers)}, *numbers));
    if (const Value held = sources.holder_of(*sizes); held && held != y) return held;

    // The model's own arithmetic is seldom longer than ours, so only a Shape is replaced by any.
    const Value built = sources.rebuild(b, *sizes, y, node.is<ops::Shape>());
    if (built && built != y && !is_as_good(node, built)) return built;
    sources.note(*sizes, y, !built && !only(Work::reshapes, node) && !node.is<ops::Concat>());
    return refuse(built ? "it already reads its sizes from their sources" : "nothing earlier tells its sizes");
  }

  /// Whether the node reads what `built` does.
  static bool is_as_good(const AnyNode& node, Value built) {
    if (const auto gather = built.produced_by<ops::Gather>(); gather && node.is<ops::Shape>()) {
      const auto whole = gather->input(0).produced_by<ops::Shape>();
      return whole && whole->input(0) == node.input(0) && !node.input(0).producer();
    }
    return built.producer() && variables_among(built.producer()->inputs()) == variables_among(node.inputs());
  }
};

/// x[size - 2 : size] = x[-2 :]
struct SimplifySliceBounds {
  static constexpr auto pattern = is<ops::Slice, "slice">(var<"x">);
  static constexpr auto accuracy = Accuracy::exact;
  using emits = OpSet<ops::Slice>;

  static bool applies(const AnyNode& slice) { return !slice.input(1).is_constant() || !slice.input(2).is_constant(); }

  static Replacement apply(Builder<emits>& b, const auto& match) {
    const AnyNode slice = get<"slice">(match);
    const Ints steps = slice.input(4) ? constant_ints(slice.input(4)) : Ints();
    if (any_of(steps, [](std::int64_t step) { return step < 1; })) return refuse("it goes backwards");
    Values inputs = slice.inputs();
    for (std::size_t slot = 1; slot <= 2; ++slot) {
      if (const auto numbers = constant_bounds(slice, inputs[slot])) inputs[slot] = b.constant(Tensor::list(*numbers));
    }
    if (inputs == slice.inputs()) return refuse("no computed bound is a fixed distance from the end");
    return b(ops::Slice{}, inputs);
  }

  static std::optional<Ints> constant_bounds(const AnyNode& slice, Value list) {
    const std::optional<Shape> bounds = list.is_constant() ? std::nullopt : known_elements(list);
    if (!bounds) return std::nullopt;

    const Ints axes = slice.input(3) ? constant_ints(slice.input(3)) : axis_range(0, std::ssize(*bounds));
    if (axes.size() != bounds->size()) return std::nullopt;
    Ints numbers;
    for (const Dim& bound : *bounds) {
      const Dim size = resolved(list, slice.input(0).dim(axes[numbers.size()]));
      const std::optional<std::int64_t> from_end = (bound - size).constant();
      if (bound.is_constant())
        numbers.push_back(*bound.constant());
      else if (at_most(list, size, bound))
        numbers.push_back(axis_end);
      else if (from_end && *from_end < 0 && at_most(list, 0, bound))  // a negative bound would count from the end again
        numbers.push_back(*from_end);
      else
        return std::nullopt;
    }
    return numbers;
  }
};

}  // namespace opmap::rules
