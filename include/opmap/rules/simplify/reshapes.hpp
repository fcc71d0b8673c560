#pragma once

#include <algorithm>
#include <optional>
#include <vector>

#include "opmap/rewrite/language.hpp"

namespace opmap::rules {

/// f(x) = x, for a Reshape, Flatten, Squeeze, Unsqueeze, Expand, Tile, Split, Transpose or Gather that moves nothing
struct RemoveIdleMovement {
  static constexpr auto pattern = any_node<"f">;
  static constexpr auto accuracy = Accuracy::exact;
  using emits = OpSet<>;

  static bool applies(const AnyNode& f) { return keeps_order(f) && same_shape(f.input(0), f.output()); }

  static Replacement apply(Builder<emits>&, const auto& match) {
    const AnyNode f = get<"f">(match);
    if (!keeps_order(f)) return refuse("it may change or reorder the elements");
    if (!applies(f)) return refuse("it may change the shape");
    return f.input(0);
  }

  static bool keeps_order(const AnyNode& f) {
    if (const auto transpose = f.as<ops::Transpose>())
      return (*transpose)->perm && std::is_sorted((*transpose)->perm->begin(), (*transpose)->perm->end());
    if (f.is<ops::Gather>()) {
      if (!f.input(1).is_constant() || f.input(1).rank() != 1) return false;
      const Tensor& indices = f.input(1).constant();
      std::size_t k = 0;
      while (k < indices.size() && std::cmp_equal(indices.at<std::int64_t>(k), k)) ++k;
      return k == indices.size();
    }
    return only(Work::reshapes, f) || is_any<ops::Expand, ops::Tile>(f) ||
           (f.is<ops::Split>() && f.output_count() == 1);
  }
};

/// g(f(x)) = h(x), where each is a Reshape, Flatten, Squeeze or Unsqueeze
struct MergeReshapes {
  static constexpr auto pattern = any_node<"g">;
  static constexpr auto accuracy = Accuracy::exact;
  using emits = PlannedOps;

  static bool applies(const AnyNode& g) {
    return only(Work::reshapes, g) && g.input(0).producer() && only(Work::reshapes, *g.input(0).producer());
  }

  static Replacement apply(Builder<emits>& b, const auto& match) {
    const AnyNode g = get<"g">(match);
    if (!applies(g)) return refuse("it is not one reshaping op on another");
    constexpr std::size_t max_skipped = 4;  // three may merge where no two do
    std::vector<AnyNode> chain{g};
    while (chain.size() <= max_skipped && applies(chain.back())) chain.push_back(*chain.back().input(0).producer());
    for (; chain.size() > 1; chain.pop_back()) {
      const Value x = chain.back().input(0);
      if (x.has_rank() && g.output().has_rank()) {
        const bool has_reshape = any_of(chain, [](const AnyNode& f) { return f.is<ops::Reshape>(); });
        if (const auto plan = ReshapePlan::between(resolved_shape(x), WantedShape(g), has_reshape))
          return follow_plan(b, *plan, x);
      }
      if (const auto reshape = g.as<ops::Reshape>(); reshape && target_suits(*reshape, x))
        return b(**reshape, x, g.input(1));
    }
    return refuse("no single op gives that shape for all sizes");
  }

  /// Whether the target means the same for `x`: a 0 in it would copy a size.
  static bool target_suits(Node<ops::Reshape> reshape, Value x) {
    if (reshape->allowzero != 0) return true;
    const std::optional<Shape> target = known_elements(reshape.input(1));
    if (!target) return false;
    const Value old = reshape.input(0);
    for (std::int64_t axis = 0; axis < std::ssize(*target); ++axis) {
      const Dim& element = nth(*target, axis);
      const bool copies_alike = x.has_rank() && old.has_rank() && axis < std::min(x.rank(), old.rank()) &&
                                same_size(x, x.dim(axis), old.dim(axis));
      if (element != -1 && !never_zero(x, element) && !copies_alike) return false;
    }
    return true;
  }
};

/// reshape(x, [batch, length, 4, 12]) = reshape(x, [0, 0, 4, 12]): numbers, 0 and -1 stand for all the sizes they can
struct SimplifyReshapeTarget {
  static constexpr auto pattern = is<ops::Reshape, "reshape">(var<"x">, var<"target">);
  static constexpr auto accuracy = Accuracy::exact;
  using emits = JoinOps<PlannedOps, ops::Gather, ops::Concat>;

  static bool applies(const AnyNode& reshape) { return !reshape.input(1).is_constant() && reshape.output().has_rank(); }

  static Replacement apply(Builder<emits>& b, const auto& match) {
    const Node<ops::Reshape> reshape = get<"reshape">(match);
    const Value x = reshape.input(0);
    if (reshape.input(1).is_constant()) return refuse("its target is a constant");
    const WantedShape wanted(reshape);
    const Shape from = x.has_rank() ? resolved_shape(x) : Shape();
    if (x.has_rank()) {
      if (const auto plan = ReshapePlan::between(from, wanted)) return follow_plan(b, *plan, x);
    } else if (const auto target = wanted.target_from(from)) {
      return b(ops::Reshape{}, x, *target);
    }
    return simplify_in_part(b, reshape, from, wanted);
  }

  static Replacement simplify_in_part(Builder<emits>& b, Node<ops::Reshape> reshape, const Shape& from,
                                      const WantedShape& wanted) {
    const std::optional<Shape> target = known_elements(reshape.input(1));
    if (!target || !reshape.input(1).produced_by<ops::Concat>()) return refuse("no constant target fits all sizes");
    std::vector<std::optional<std::int64_t>> numbers;
    std::vector<std::size_t> computed;
    for (std::size_t axis = 0; axis < target->size(); ++axis) {
      numbers.push_back(wanted.entry(axis, from));
      if (numbers.back()) continue;
      if (reshape->allowzero != 0 && (*target)[axis] != -1 && !wanted.is_positive[axis])
        return refuse("a size may be zero, which only allowzero can say");
      numbers.back() = (*target)[axis].constant();
      if (!numbers.back()) computed.push_back(axis);
    }
    const auto is_never_the_rest = [&](std::size_t axis) { return at_most(reshape.output(), 0, (*target)[axis]); };
    if (count_of(numbers, -1) == 0 && all_of(computed, is_never_the_rest)) {
      // The size that is hardest to compute becomes the -1.
      const auto effort = [&](std::size_t axis) {
        return wanted.follows_from_the_others(axis) ? to_string((*target)[axis]).size() : 0;
      };
      const auto rest = std::max_element(computed.begin(), computed.end(),
                                         [&](std::size_t p, std::size_t q) { return effort(p) < effort(q); });
      if (rest != computed.end() && effort(*rest) > 0) numbers[*rest] = -1;
    }
    const auto is_constant = [](const Dim& element) { return element.is_constant(); };
    if (count_of(numbers, std::nullopt) + std::count_if(target->begin(), target->end(), is_constant) >=
        std::ssize(numbers))
      return refuse("no constant target fits all sizes");
    const Value y = b(ops::Reshape{}, reshape.input(0), with_numbers(b, reshape.input(1), numbers));
    if (!same_shape(y, reshape.output())) return refuse("less would be known of the result's shape");
    return y;
  }

  /// `list`, with `numbers` in the places that have one. SimplifySizes then takes the others from their sources.
  static Value with_numbers(Builder<emits>& b, Value list, const std::vector<std::optional<std::int64_t>>& numbers) {
    Values pieces;
    for (const std::optional<std::int64_t>& number : numbers) {
      const Ints place{std::ssize(pieces)};
      pieces.push_back(number ? b.constant(Tensor::list({*number})) : b(ops::Gather{}, list, place));
    }
    return b(ops::Concat{.axis = 0}, pieces);
  }
};

}  // namespace opmap::rules
