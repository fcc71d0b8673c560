#pragma once

#include <algorithm>
#include <optional>

#include "opmap/rewrite/language.hpp"

namespace opmap::rules {

/// transpose(transpose(x, p), q) = transpose(x, p[q]), which may be x
struct MergeTransposes {
  static constexpr auto pattern = is<ops::Transpose, "outer">(shared(is<ops::Transpose, "inner">(var<"x">)));
  static constexpr auto accuracy = Accuracy::exact;
  using emits = OpSet<ops::Transpose>;

  static Replacement apply(Builder<emits>& b, const auto& match) {
    const std::optional<Ints>& p = get<"inner">(match)->perm;
    const std::optional<Ints>& q = get<"outer">(match)->perm;
    if (!p || !q || !get<"x">(match).has_rank()) return refuse("the rank is unknown");
    Ints merged;
    for (const std::int64_t axis : *q) {
      if (p->size() != q->size() || axis < 0 || axis >= std::ssize(*p)) return refuse("the permutations do not fit");
      merged.push_back(nth(*p, axis));
    }
    if (std::is_sorted(merged.begin(), merged.end())) return get<"x">(match);
    return b(ops::Transpose{.perm = merged}, get<"x">(match));
  }
};

namespace algebra {

/// Absent unless it fits the input, which in a subgraph it need not.
inline std::optional<Ints> permutation_of(Node<ops::Transpose> transpose) {
  if (!transpose->perm || !is_ranked_tensor(transpose.input(0))) return std::nullopt;
  Ints axes = *transpose->perm;
  std::sort(axes.begin(), axes.end());
  return axes == axis_range(0, transpose.input(0).rank()) ? transpose->perm : std::nullopt;
}

/// The means in x - mean(x) and mean(x^2) belong to a normalization, which runtimes fuse only along the last axis.
inline bool normalizes_last_axis(const AnyNode& node) {
  const Value x = node.input(0), axes = node.input(1);
  if (!node.is<ops::ReduceMean>() || !x.has_rank() || !axes) return false;
  const double axis = single_number(axes).value_or(0);
  if (axis != -1 && axis + 1 != static_cast<double>(x.rank())) return false;
  const auto subtracts_it = [&](const AnyNode& user) { return user.is<ops::Sub>() && user.input(0) == x; };
  const auto product = x.produced_by<ops::Mul>();
  const bool is_square = x.produced_by<ops::Pow>() || (product && product->input(0) == product->input(1));
  return is_square || any_of(node.output().users(), subtracts_it);
}

/// Exporters of channels-last models run these on images of one row, in place of their forms for one axis.
inline bool slides_a_window(const AnyNode& node) {
  return is_any<ops::Conv, ops::ConvTranspose, ops::MaxPool, ops::AveragePool>(node);
}

/// The permutation of the axes that are left when these are dropped from its input.
inline Ints without_axes(Ints perm, const Ints& dropped) {
  drop_if(perm, [&](std::int64_t axis) { return is_in(dropped, axis); });
  for (std::int64_t& axis : perm)
    axis -= std::count_if(dropped.begin(), dropped.end(), [&](std::int64_t other) { return other < axis; });
  return perm;
}

inline Ints sorted_entries(const Ints& perm, Ints positions) {
  for (std::int64_t& position : positions) position = nth(perm, position);
  std::sort(positions.begin(), positions.end());
  return positions;
}

}  // namespace algebra

/// squeeze(transpose(x)) = transpose(squeeze(x)), behind a convolution or a pool, so that it may meet its inverse
struct SqueezeBeforeTranspose {
  static constexpr auto pattern = is<ops::Squeeze>(is<ops::Transpose, "transpose">(var<"x">), constant<"axes">);
  static constexpr auto accuracy = Accuracy::exact;
  using emits = OpSet<ops::Squeeze, ops::Transpose>;

  static Replacement apply(Builder<emits>& b, const auto& match) {
    const auto x = b.term(get<"x">(match));
    const std::optional<Ints> perm = algebra::permutation_of(get<"transpose">(match));
    if (!perm || !x.producer() || !algebra::slides_a_window(*x.producer())) return refuse("it follows no window");
    const Ints dropped = algebra::sorted_entries(*perm, constant_axes(get<"axes">(match), x.rank()));
    if (dropped.empty()) return refuse("it names no axis");
    return x.squeeze(dropped).transpose(algebra::without_axes(*perm, dropped));
  }
};

/// transpose(unsqueeze(x)) = unsqueeze(transpose(x)), ahead of a convolution or a pool, so that it may meet its inverse
struct UnsqueezeAfterTranspose {
  static constexpr auto pattern = is<ops::Transpose, "transpose">(is<ops::Unsqueeze>(var<"x">, constant<"axes">));
  static constexpr auto accuracy = Accuracy::exact;
  using emits = OpSet<ops::Unsqueeze, ops::Transpose>;

  static Replacement apply(Builder<emits>& b, const auto& match) {
    const Node<ops::Transpose> transpose = get<"transpose">(match);
    const std::optional<Ints> perm = algebra::permutation_of(transpose);
    if (!perm || !any_of(transpose.output().users(), algebra::slides_a_window)) return refuse("no window follows it");
    const Ints added = constant_axes(get<"axes">(match), std::ssize(*perm));
    const auto turned = b.term(get<"x">(match)).transpose(algebra::without_axes(*perm, added));
    return turned.unsqueeze(algebra::sorted_entries(inverse_of(*perm), added));
  }
};

}  // namespace opmap::rules
