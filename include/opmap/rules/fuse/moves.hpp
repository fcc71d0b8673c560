#pragma once

#include <algorithm>
#include <map>
#include <numeric>
#include <utility>

#include "opmap/rewrite/language.hpp"

namespace opmap::rules {

/// Static Slices, Concats, Transposes and reshaping ops that make one result of one source, and nothing else.
class MoveChain {
 public:
  static bool is_move(const AnyNode& node) {
    const auto is_static = [](Value x) { return is_ranked_tensor(x) && static_sizes(x.shape()); };
    const auto is_fixed = [&](Value x) { return !x || (is_in(data_of(node), x) ? is_static(x) : x.is_constant()); };
    const bool moves = is_any<ops::Slice, ops::Concat, ops::Transpose>(node) || only(Work::reshapes, node);
    return moves && is_static(node.output()) && all_of(node.inputs(), is_fixed);
  }

  /// The longest one that ends in this node.
  explicit MoveChain(const AnyNode& last) {
    std::vector<AnyNode> taken;
    Values open{last.output()};  // with an entry for each use
    while (true) {
      const auto is_ready = [&](Value x) {
        return x.producer() && is_move(*x.producer()) &&
               (taken.empty() || std::cmp_equal(count_of(open, x), x.use_count()));
      };
      const auto ready = std::ranges::find_if(open, is_ready);
      if (ready == open.end()) return;
      taken.push_back(*ready->producer());
      std::erase(open, taken.back().output());
      open = joined(open, data_of(taken.back()));
      if (count_of(open, open[0]) != std::ssize(open)) continue;
      source = open[0];
      nodes.assign(taken.rbegin(), taken.rend());
    }
  }

  /// For each element of the result, its position in the source.
  template <class Ops>
  Ints positions(Builder<Ops>& b) const {
    const Ints sizes = *static_sizes(source.shape());
    const auto count = static_cast<std::int64_t>(element_count(sizes));
    std::map<std::uint32_t, Value> moved{{source.id(), b.constant(Tensor::of(i32, sizes, axis_range(0, count)))}};
    for (const AnyNode& node : nodes) {
      Values inputs = node.inputs();
      for (std::size_t k = 0; k < data_of(node).size(); ++k) inputs[k] = moved.at(inputs[k].id());
      Value& y = moved[node.output().id()];
      if (const auto slice = node.as<ops::Slice>()) y = b.compute(**slice, inputs);
      if (const auto join = node.as<ops::Concat>()) y = b.compute(**join, inputs);
      if (const auto transpose = node.as<ops::Transpose>()) y = b.compute(**transpose, inputs);
      if (!y) y = b.constant(inputs[0].constant().reshaped(*static_sizes(node.output().shape())));
    }
    return constant_ints(moved.at(nodes.back().output().id()));
  }

  Value source;
  std::vector<AnyNode> nodes;  ///< Each after those that it reads.

 private:
  static Values data_of(const AnyNode& node) { return node.is<ops::Concat>() ? node.inputs() : Values{node.input(0)}; }
};

/// A roll and a Transpose, as around shifted windows = gather(x as rows, their order), which copies x only once.
/// A target lists it among its `fusions` if its engine runs such a chain node by node.
struct FuseMovesIntoGather {
  static constexpr auto pattern = any_node<"last">;
  static constexpr auto accuracy = Accuracy::exact;
  using emits = OpSet<ops::Gather, ops::Reshape, ops::Concat>;
  static constexpr std::int64_t max_elements = std::int64_t{1} << 22;
  static constexpr std::int64_t shortest_row = 8;

  static bool applies(const AnyNode& last) {
    if (!only(Work::merges, last) || last.output_count() != 1 || !MoveChain::is_move(last)) return false;
    const std::optional<AnyNode> user = sole_user(last.output());
    return !user || !MoveChain::is_move(*user);
  }

  static Replacement apply(Builder<emits>& b, const auto& match) { return fuse(b, get<"last">(match)); }

  static Replacement fuse(Builder<emits>& b, const AnyNode& last) {
    if (!applies(last)) return refuse("it ends no chain of static moves");
    const MoveChain chain(last);
    if (!any_of(chain.nodes, &is<ops::Concat>) || !any_of(chain.nodes, &is<ops::Transpose>))
      return refuse("no chain of one source has both a Concat and a Transpose");
    const std::int64_t count = *static_extent(chain.source, axis_range(0, chain.source.rank()));
    if (count == 0 || count > max_elements) return refuse("it is empty, or has over ", max_elements, " elements");

    const Ints positions = chain.positions(b);
    std::int64_t row = std::gcd(count, std::ssize(positions));
    for (std::int64_t k = 0; k < std::ssize(positions); ++k) {
      if (k == 0 || nth(positions, k) != nth(positions, k - 1) + 1) row = std::gcd(row, std::gcd(k, nth(positions, k)));
    }
    if (row < shortest_row) return refuse("it moves rows of only ", row, " elements");
    Ints order;
    for (std::int64_t k = 0; k < std::ssize(positions); k += row) order.push_back(nth(positions, k) / row);
    const auto rows = b.term(chain.source).reshape({count / row, row});
    return rows.through(ops::Gather{}, order).reshape(*static_sizes(last.output().shape()));
  }

 private:
  template <class Op>
  static bool is(const AnyNode& node) {
    return node.is<Op>();
  }
};

}  // namespace opmap::rules
