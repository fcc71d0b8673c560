#pragma once

#include <array>
#include <span>
#include <vector>

#include "opmap/core/lists.hpp"
#include "opmap/lower/detail/cost.hpp"
#include "opmap/lower/detail/decomposition_edges.hpp"
#include "opmap/lower/target.hpp"

namespace opmap {
namespace detail {

template <class Lowering>
inline constexpr bool counts_towards_cover = accuracy_of<Lowering>() != Accuracy::approximate &&
                                             !SpecialCase<Lowering> && !std::is_same_v<typename Lowering::emits, AnyOp>;

/// A set of ops that is quick in constant expressions.
class OpKinds {
 public:
  [[nodiscard]] constexpr bool contains(OpId id) const { return id < ops::count ? standard[id] : is_in(custom_, id); }

  constexpr void add(OpId id) {
    if (id < ops::count)
      standard[id] = true;
    else
      custom_.push_back(id);
  }

  std::array<bool, ops::count> standard{};

 private:
  std::vector<OpId> custom_;
};

template <class Target>
constexpr bool takes_only_static_shapes() {
  if constexpr (requires { Target::limits; }) {
    const std::span<const Limit> limits = as_limits(Target::limits);
    return any_of(limits, [](const Limit& limit) { return limit.kind == Limit::Kind::static_shape; });
  } else {
    return false;
  }
}

/// Finds the ops that a chain of lowering patterns legalizes. Of the limits only `static_shapes` plays a part.
template <class Target>
class Reach {
 public:
  /// The answer covers the standard ops, and these custom ones.
  template <class... Custom>
  static constexpr OpKinds closure() {
    Reach reach;
    reach.visit_standard(ops::All());
    (reach.template visit<Custom>(), ...);
    for (const OpId id : ids_in<SupportedOps<Target>>) reach.reached_.add(id);
    if constexpr (takes_only_static_shapes<Target>()) {
      for (const OpId id : ids_in<SizingOps>) reach.reached_.add(id);
    }
    for (const Edge& edge : shipped_edges) reach.edges_.push_back(edge);
    while (reach.grow()) {
    }
    return reach.reached_;
  }

 private:
  constexpr bool grow() {
    bool grew = false;
    for (const Edge& edge : edges_) {
      if (reached_.contains(edge.op) || !ends_inside(edge)) continue;
      reached_.add(edge.op);
      grew = true;
    }
    return grew;
  }

  [[nodiscard]] constexpr bool ends_inside(const Edge& edge) const {
    std::size_t count = 0;
    while (count < edge.emits.size() && reached_.contains(edge.emits[count])) ++count;
    return count == edge.emits.size();
  }

  /// Most standard ops have only the shipped decompositions, and cost no function.
  template <class... Op>
  constexpr void visit_standard(OpSet<Op...>) {
    reached_.standard.fill(std::is_same_v<typename Target::op_set, AnyOp>);
    for (const auto each : {visitor<Op>()...}) each(*this);
  }

  template <class Op>
  static constexpr auto visitor() -> void (*)(Reach&) {
    if constexpr (has_own_lowerings<Op, Target>)
      return [](Reach& reach) { reach.template visit<Op>(); };
    else
      return &skip;
  }

  static constexpr void skip(Reach&) {}

  template <class Op>
  constexpr void visit() {
    if (visited_.contains(op_id<Op>)) return;
    visited_.add(op_id<Op>);
    follow<Op>(lowerings_in<Mapping<Op, Target>>());
    follow<Op>(lowerings_in<Decomposition<Op, Target>>());
    follow<Op>(lowerings_in<Decomposition<Op>>());
  }

  template <class Op, class... Lowering>
  constexpr void follow(Routes<Lowering...>) {
    ((counts_towards_cover<Lowering> ? edges_.push_back({op_id<Op>, ids_in<typename Lowering::emits>}) : void()), ...);
    (visit_custom(typename Lowering::emits()), ...);
  }

  constexpr void visit_custom(AnyOp) {}

  template <class... Op>
  constexpr void visit_custom(OpSet<Op...>) {
    (visit_if_custom<Op>(), ...);
  }

  template <class Op>
  constexpr void visit_if_custom() {
    if constexpr (!StandardOperator<Op>) visit<Op>();
  }

  OpKinds visited_;
  OpKinds reached_;
  std::vector<Edge> edges_;
};

template <class Target>
inline constexpr auto standard_reach = Reach<Target>::closure().standard;

template <class Target, class Op>
constexpr bool is_reached() {
  if constexpr (StandardOperator<Op>)
    return standard_reach<Target>[op_id<Op>];
  else
    return Reach<Target>::template closure<Op>().contains(op_id<Op>);
}

}  // namespace detail

/// Tells whether a chain of lowering patterns takes `Op` to the target, counting every op that each may emit.
template <class Target, class Op>
inline constexpr bool reaches = detail::is_reached<Target, Op>();

namespace detail {
template <class Target, class Op>
constexpr bool require_coverage() {
  static_assert(reaches<Target, Op>,
                "opmap: the target does not cover this op: no chain of mappings and decompositions ends in its op_set");
  return true;
}
}  // namespace detail

/// `static_assert(opmap::covers<Npu, ops::Gelu, ops::Softmax>);` An op that does not reach it is an error that names
/// the op.
template <class Target, class... Op>
inline constexpr bool covers = (detail::require_coverage<Target, Op>() && ...);

}  // namespace opmap
