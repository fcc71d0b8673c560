#pragma once

// Chains of reshaping ops and Transposes. Each cuts the axes into factors and reorders those.

#include <algorithm>
#include <optional>
#include <vector>

#include "opmap/rewrite/language.hpp"
#include "opmap/rules/simplify/operands.hpp"

namespace opmap::rules {

/// What a chain does to the factors of its input's axes. An axis of size 1 has none.
class MovedFactors {
 public:
  using Factors = std::vector<std::size_t>;
  using Axes = std::vector<Factors>;

  /// `chain` has the last node first. Absent where a Reshape cuts across factors, or a size is unknown.
  static std::optional<MovedFactors> by(const std::vector<AnyNode>& chain) {
    if (!chain.back().input(0).has_rank()) return std::nullopt;
    MovedFactors moved;
    for (const Dim& size : resolved_shape(chain.back().input(0))) {
      moved.before.push_back(size == 1 ? Factors() : Factors{moved.sizes.size()});
      moved.sizes.push_back(size);
    }
    moved.after = moved.before;
    for (auto node = chain.rbegin(); node != chain.rend(); ++node) {
      if (!node->output().has_rank()) return std::nullopt;
      if (const auto transpose = node->as<ops::Transpose>()) {
        if (!(*transpose)->perm) return std::nullopt;
        moved.after = permuted(moved.after, *(*transpose)->perm);
      } else if (!moved.regroup(resolved_shape(node->output()))) {
        return std::nullopt;
      }
    }
    return moved;
  }

  static Factors in_order(const Axes& axes) {
    Factors all;
    for (const Factors& axis : axes) all.insert(all.end(), axis.begin(), axis.end());
    return all;
  }

  static Axes permuted(const Axes& axes, const Ints& perm) {
    Axes result;
    for (const std::int64_t axis : perm) result.push_back(nth(axes, axis));
    return result;
  }

  /// The permutation of `axes` that orders their factors as in `goal`, if there is one.
  static std::optional<Ints> permutation(const Axes& axes, const Axes& goal) {
    const Factors order = in_order(goal);
    Ints perm;
    Ints units;
    for (std::size_t axis = 0; axis < axes.size(); ++axis)
      (axes[axis].empty() ? units : perm).push_back(static_cast<std::int64_t>(axis));
    const auto place = [&](std::int64_t axis) { return std::find(order.begin(), order.end(), nth(axes, axis)[0]); };
    sort_by(perm, [&](std::int64_t p, std::int64_t q) { return place(p) < place(q); });
    Ints places;  // axes of size 1 go where the goal has them, or else stay
    for (std::size_t axis = 0; axis < goal.size(); ++axis) {
      if (goal[axis].empty()) places.push_back(static_cast<std::int64_t>(axis));
    }
    if (goal.size() != axes.size() || places.size() != units.size()) places = units;
    for (std::size_t k = 0; k < units.size(); ++k) perm.insert(perm.begin() + places[k], units[k]);
    return in_order(permuted(axes, perm)) == order ? std::optional(perm) : std::nullopt;
  }

  [[nodiscard]] bool keeps_order() const { return in_order(before) == in_order(after); }

  [[nodiscard]] Shape shape_of(const Axes& axes) const {
    Shape shape;
    for (const Factors& axis : axes) {
      Dim& size = shape.emplace_back(1);
      for (const std::size_t factor : axis) size = size * sizes[factor];
    }
    return shape;
  }

  /// The fewest axes that one Transpose can bring into the final order.
  [[nodiscard]] Axes runs() const {
    const Factors order = in_order(after);
    Axes axes;
    for (const std::size_t factor : in_order(before)) {
      const auto place = std::find(order.begin(), order.end(), factor);
      if (axes.empty() || place == order.begin() || *(place - 1) != axes.back().back()) axes.emplace_back();
      axes.back().push_back(factor);
    }
    return axes;
  }

  Shape sizes;  ///< By factor.
  Axes before;
  Axes after;

 private:
  static std::optional<Dim> whole_quotient(const Dim& a, const Dim& b) {
    const Dim quotient = a == b ? 1 : floor_div(a, b);
    return a != 0 && quotient * b == a && provably_at_most(0, quotient) ? std::optional(quotient) : std::nullopt;
  }

  bool regroup(const Shape& shape) {
    Factors order = in_order(after);
    auto next = order.begin();
    after.clear();
    for (Dim missing : shape) {
      Factors& axis = after.emplace_back();
      while (missing != 1) {
        if (next == order.end()) return false;
        const std::size_t factor = *next;
        axis.push_back(factor);
        if (const auto more = whole_quotient(missing, sizes[factor])) {
          missing = *more;
          ++next;
        } else if (const auto surplus = whole_quotient(sizes[factor], missing)) {
          sizes[factor] = std::exchange(missing, 1);
          *next = split_off(factor, *surplus);
        } else {
          return false;
        }
      }
    }
    return next == order.end();
  }

  std::size_t split_off(std::size_t factor, const Dim& size) {
    for (Factors& axis : before) {
      if (const auto place = std::find(axis.begin(), axis.end(), factor); place != axis.end())
        axis.insert(place + 1, sizes.size());
    }
    sizes.push_back(size);
    return sizes.size() - 1;
  }
};

/// The node, and before it the few reshaping ops and Transposes that only it needs.
inline std::vector<AnyNode> movement_chain(const AnyNode& last) {
  constexpr std::size_t max_length = 6;
  std::vector<AnyNode> chain{last};
  while (chain.size() < max_length) {
    const Value x = chain.back().input(0);
    if (x.use_count() != 1 || !x.producer() || !algebra::reshapes_or_transposes(*x.producer())) break;
    chain.push_back(*x.producer());
  }
  return chain;
}

inline std::ptrdiff_t transposes_in(const std::vector<AnyNode>& chain) {
  return std::count_if(chain.begin(), chain.end(), [](const AnyNode& node) { return node.is<ops::Transpose>(); });
}

/// A chain of Transposes and reshaping ops = reshape(transpose(reshape(x))), or a part of that, if it is shorter
struct MergeMovements {
  static constexpr auto pattern = any_node<"last">;
  static constexpr auto accuracy = Accuracy::exact;
  using emits = JoinOps<PlannedOps, ops::Transpose>;

  static bool applies(const AnyNode& last) {
    return algebra::reshapes_or_transposes(last) && last.input(0).producer() &&
           algebra::reshapes_or_transposes(*last.input(0).producer());
  }

  static Replacement apply(Builder<emits>& b, const auto& match) {
    const AnyNode last = get<"last">(match);
    if (!applies(last)) return refuse("it ends no chain of Transposes and reshaping ops");
    for (auto chain = movement_chain(last); chain.size() > 1 && transposes_in(chain) > 0; chain.pop_back()) {
      if (is_shortest_pair(chain)) break;
      const auto moved = MovedFactors::by(chain);
      if (const Value y = moved ? shorten(b, chain, *moved) : none) return y;
    }
    return refuse("no shorter chain does the same for all sizes");
  }

  /// Only a lone Transpose would be shorter, and that keeps the rank.
  static bool is_shortest_pair(const std::vector<AnyNode>& chain) {
    const Value x = chain.back().input(0), y = chain[0].output();
    return chain.size() == 2 && x.has_rank() && y.has_rank() && x.rank() != y.rank();
  }

  static Value shorten(Builder<emits>& b, const std::vector<AnyNode>& chain, const MovedFactors& moved) {
    const Value x = chain.back().input(0);
    const Shape from = resolved_shape(x);
    const WantedShape wanted(chain[0]);
    if (moved.keeps_order()) {
      // A lone Transpose may split attention's only head or token, so it is left to TransposeAsReshape.
      const auto plan = transposes_in(chain) > 1 ? ReshapePlan::between(from, wanted) : std::nullopt;
      return plan ? follow_plan(b, *plan, x) : none;
    }
    std::vector<MovedFactors::Axes> choices{moved.before};  // the axes to transpose
    if (const auto back = MovedFactors::permutation(moved.after, moved.before))
      choices.push_back(MovedFactors::permuted(moved.after, *back));
    choices.push_back(moved.runs());
    std::int64_t max_rank = 5;  // which few engines exceed
    for (const AnyNode& node : chain) max_rank = std::max(max_rank, node.output().rank());

    struct Candidate {
      ReshapePlan first;
      Ints perm;
      ReshapePlan second;
    };
    std::optional<Candidate> best;
    std::size_t best_length = chain.size();
    for (const MovedFactors::Axes& axes : choices) {
      const auto perm = MovedFactors::permutation(axes, moved.after);
      if (!perm || std::ssize(*perm) > max_rank) continue;
      const auto first = ReshapePlan::between(from, {x, moved.shape_of(axes)});
      const auto second = ReshapePlan::between(moved.shape_of(MovedFactors::permuted(axes, *perm)), wanted);
      if (!first || !second || first->node_count() + 1 + second->node_count() >= best_length) continue;
      best_length = first->node_count() + 1 + second->node_count();
      best = Candidate{*first, *perm, *second};
    }
    if (!best) return none;
    const Value turned = b(ops::Transpose{.perm = best->perm}, follow_plan(b, best->first, x));
    return follow_plan(b, best->second, turned);
  }
};

/// transpose(x) = reshape(x), where only axes of size 1 move
struct TransposeAsReshape {
  static constexpr auto pattern = is<ops::Transpose, "transpose">(var<"x">);
  static constexpr auto accuracy = Accuracy::exact;
  using emits = PlannedOps;

  static bool applies(const AnyNode& transpose) {
    const Value x = transpose.input(0);
    const auto is_one = [&](const Dim& size) { return resolved(x, size) == 1; };
    return x.has_rank() && any_of(x.shape(), is_one);
  }

  static Replacement apply(Builder<emits>& b, const auto& match) {
    const AnyNode transpose = get<"transpose">(match);
    const auto moved = MovedFactors::by({transpose});
    if (!moved || !moved->keeps_order()) return refuse("it may reorder the elements");
    const Value x = transpose.input(0);
    const auto plan = ReshapePlan::between(resolved_shape(x), WantedShape(transpose));
    if (!plan) return refuse("no constant target fits all sizes");
    return follow_plan(b, *plan, x);
  }
};

/// reshape(transpose(reshape(x))) = gather(x, order, axis), where it only shuffles whole planes along one axis
struct ShuffleAsGather {
  static constexpr auto pattern =
      is<ops::Reshape, "last">(is<ops::Transpose, "transpose">(is<ops::Reshape, "first">(var<"x">)));
  static constexpr auto accuracy = Accuracy::exact;
  using emits = OpSet<ops::Gather>;

  static constexpr std::int64_t max_planes = 8192;
  static constexpr std::int64_t min_plane_size = 16;  ///< Gather copies one plane at a time.

  static Replacement apply(Builder<emits>& b, const auto& match) {
    const std::vector<AnyNode> chain{get<"last">(match), get<"transpose">(match), get<"first">(match)};
    const Value x = chain.back().input(0);
    const auto moved = same_shape(x, chain[0].output()) ? MovedFactors::by(chain) : std::nullopt;
    if (!moved) return refuse("it may change the shape");
    const auto [old_axis, new_axis] = std::mismatch(moved->before.begin(), moved->before.end(), moved->after.begin());
    if (old_axis == moved->before.end() || !std::equal(old_axis + 1, moved->before.end(), new_axis + 1))
      return refuse("it does not shuffle exactly one axis");
    const std::int64_t axis = old_axis - moved->before.begin();
    const Dim plane = algebra::symbolic_extent(x, axis + 1, x.rank());
    if (!provably_at_most(x.dim(axis), max_planes) || !x.dim(axis).is_constant() ||
        provably_at_most(plane, min_plane_size - 1))
      return refuse("its planes are too many or too small");

    if (may_only_reach_convolutions(chain[0].output())) return refuse("it may lead straight into a convolution");

    Ints order{0};
    for (const std::size_t factor : *new_axis) {
      std::int64_t stride = 1;
      for (auto inner = old_axis->rbegin(); *inner != factor; ++inner)
        stride *= moved->sizes[*inner].constant().value_or(0);
      Ints longer;
      for (const std::int64_t start : order) {
        for (std::int64_t k = 0; k < moved->sizes[factor].constant().value_or(0); ++k)
          longer.push_back(start + (k * stride));
      }
      order = std::move(longer);
    }
    return b(ops::Gather{.axis = axis}, x, order);
  }

  /// OpenVINO 2026.5 folds such a Gather into the weights of the next Conv, in the wrong order.
  static bool may_only_reach_convolutions(Value y) {
    const std::vector<AnyNode> users = y.users();
    return users.size() == y.use_count() && all_of(users, [](const AnyNode& user) {
             return is_elementwise(user) || is_any<ops::Conv, ops::Pad, ops::Transpose, ops::Shape>(user);
           });
  }
};

}  // namespace opmap::rules
