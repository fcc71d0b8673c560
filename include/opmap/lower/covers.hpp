#pragma once

#include <algorithm>
#include <array>
#include <vector>

#include "opmap/lower/target.hpp"
#include "opmap/rules/decompositions.hpp"

namespace opmap {
namespace detail {

/// Which kinds of op have a chain of routes that ends inside a target. Limits play no part.
template <class Target>
class Reach {
 public:
  template <class Op>
  static constexpr bool includes() {
    Reach reach;
    reach.visit<Op>();
    for (bool grew = true; grew;) {
      grew = false;
      for (const Edge& edge : reach.edges_) {
        const auto first = reach.emitted_.begin() + edge.first;
        if (has(reach.reached_, edge.op) ||
            !std::all_of(first, first + edge.count, [&](OpId id) { return has(reach.reached_, id); }))
          continue;
        reach.reached_.push_back(edge.op);
        grew = true;
      }
    }
    return has(reach.reached_, op_id<Op>);
  }

 private:
  struct Edge {
    OpId op;
    std::ptrdiff_t first;
    std::ptrdiff_t count;
  };

  static constexpr bool has(const std::vector<OpId>& ids, OpId id) {
    return std::find(ids.begin(), ids.end(), id) != ids.end();
  }

  template <class Op>
  constexpr void visit() {
    if (has(visited_, op_id<Op>)) return;
    visited_.push_back(op_id<Op>);
    if constexpr (is_supported<Target, Op>) {
      reached_.push_back(op_id<Op>);
    } else {
      follow<Op>(routes_in<Mapping<Op, Target>>());
      follow<Op>(routes_in<Decomposition<Op, Target>>());
      follow<Op>(routes_in<Decomposition<Op>>());
      follow_shipped<Op>(rules::MathRoutes());
      follow_shipped<Op>(rules::ArrayRoutes());
      follow_shipped<Op>(rules::NetworkRoutes());
    }
  }

  template <class Op, class... Route>
  constexpr void follow_shipped(Routes<Route...>) {
    (follow<Op>(std::conditional_t<std::is_same_v<SourceOp<Route>, Op>, Routes<Route>, Routes<>>()), ...);
  }

  template <class Op, class... Route>
  constexpr void follow(Routes<Route...>) {
    ((accuracy_of<Route>() != Accuracy::approximate ? add_edge<Op>(typename Route::emits()) : void()), ...);
  }

  template <class Op, class... Emitted>
  constexpr void add_edge(OpSet<Emitted...>) {
    edges_.push_back({op_id<Op>, std::ssize(emitted_), sizeof...(Emitted)});
    (emitted_.push_back(op_id<Emitted>), ...);
    (visit<Emitted>(), ...);
  }

  std::vector<OpId> visited_;
  std::vector<OpId> reached_;
  std::vector<OpId> emitted_;
  std::vector<Edge> edges_;
};

}  // namespace detail

/// Whether some chain of routes takes `Op` to the target, counting every op that a route may emit.
template <class Target, class Op>
inline constexpr bool reaches = detail::Reach<Target>::template includes<Op>();

namespace detail {
template <class Target, class Op>
constexpr bool require_route() {
  static_assert(reaches<Target, Op>,
                "opmap: the target does not cover this op: no chain of mappings and decompositions ends in its op_set");
  return true;
}
}  // namespace detail

/// `static_assert(opmap::covers<Npu, ops::Gelu, ops::Softmax>);` An op that does not reach it is an error that names
/// the op.
template <class Target, class... Op>
inline constexpr bool covers = (detail::require_route<Target, Op>() && ...);

}  // namespace opmap
