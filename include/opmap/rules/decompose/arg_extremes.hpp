#pragma once

// ArgMax and ArgMin.

#include <limits>
#include <type_traits>

#include "opmap/rewrite/language.hpp"
#include "opmap/rules/decompose/along_axes.hpp"

namespace opmap::rules {

/// argmax(x) = the index of top_1(x), and so for argmin. The last of equal ones is the first from behind.
template <class Arg>
struct ArgExtremeAsTopK {
  static constexpr auto accuracy = Accuracy::exact;
  using emits = OpSet<ops::TopK, ops::Squeeze, ops::Slice, ops::Sub, ops::Shape, ops::Gather>;
  static Replacement apply(Builder<emits>& b, Node<Arg> node) {
    const auto x = b.term(node.input(0));
    require_rows_for_top_k(b, x, node->axis);
    const bool from_behind = node->select_last_index != 0;
    const auto searched = from_behind ? x.slice(node->axis, -1, std::numeric_limits<std::int64_t>::min(), -1) : x;
    const ops::TopK top{.axis = node->axis, .largest = std::is_same_v<Arg, ops::ArgMax> ? 1 : 0};
    auto index = b.term(b.outputs(2, top, searched, Ints{1})[1]);
    if (from_behind) index = x.size(node->axis) - 1 - index;
    return node->keepdims != 0 ? index : index.squeeze({node->axis});
  }
};

/// argmax(x) = the least, or else the greatest, of the positions at which x is not below max(x), and so for argmin
template <class Arg, class Reduce>
struct ArgExtremeViaReduce {
  static constexpr auto accuracy = Accuracy::exact;
  using emits =
      OpSet<Reduce, ops::Less, ops::Where, ops::Neg, ops::Range, ops::Shape, ops::Gather, ops::Unsqueeze, ops::Cast>;
  static Replacement apply(Builder<emits>& b, Node<Arg> node) {
    constexpr bool is_largest = std::is_same_v<Arg, ops::ArgMax>;
    constexpr std::int64_t most_in_f32 = std::int64_t{1} << 24;
    constexpr std::int64_t most = std::numeric_limits<std::int32_t>::max();
    const auto x = b.term(node.input(0));
    const std::int64_t axis = positive_axis(node->axis, x.rank());
    if (x.dim(axis).constant().value_or(0) > most) return refuse("its axis has over ", most, " elements");
    const DType counter = provably_at_most(x.dim(axis), most_in_f32) ? f32 : i32;
    const std::int64_t beyond = counter == f32 ? 2 * most_in_f32 : most;
    const auto extreme = x.through(Reduce{}, Ints{axis});
    const auto misses = is_largest ? x < extreme : x > extreme;
    // One reduction finds either end, if the positions are negated for the other.
    const bool negates = is_largest != (node->select_last_index != 0);
    const auto positions = lined_up(b.count_to(x.size(axis)).to(counter), axis, x.rank());
    const auto keys = where(misses, is_largest ? -beyond : beyond, negates ? -positions : positions);
    const auto found = keys.through(Reduce{.keepdims = node->keepdims}, Ints{axis});
    return (negates ? -found : found).to(i64);
  }
};

}  // namespace opmap::rules
