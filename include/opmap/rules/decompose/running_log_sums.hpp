#pragma once

#include "opmap/rewrite/language.hpp"
#include "opmap/rules/decompose/repetition.hpp"

namespace opmap::rules {

using RunningLogSumOps = JoinOps<TensorOps, ops::Abs, ops::Neg, ops::Exp, ops::Log1p>;

/// log(exp(y[k - distance]) + exp(y[k])) along the axis, and y[k] for the first k
inline TensorTerm with_earlier_log_sums(const Term<RunningLogSumOps>& y, std::int64_t axis, const TensorTerm& positions,
                                        const Operand& distance) {
  const auto is_first = positions < distance;
  const auto earlier = y.gather(axis, where(is_first, positions, positions - distance));
  const auto ratio = exp(-abs(y - earlier));
  const auto tail = where(equal(y, earlier), 1, ratio).through(ops::Log1p{});  // Equal infinities have no difference.
  const auto sum = max(y, earlier) + tail;
  return where(with_trailing_axes(is_first, y.rank() - 1 - axis), y, sum);
}

/// log_cum_sum_exp(x) = log2(n) steps, each of which joins the sums at twice the distance of the last, for a static n
struct LogCumSumExpByDoubling {
  using emits = RunningLogSumOps;
  static Replacement apply(Builder<emits>& b, Node<ops::LogCumSumExp> node) {
    const auto x = b.term(node.input(0));
    const std::int64_t axis = positive_axis(node->axis, x.rank());
    const auto length = x.dim(axis).constant();
    if (!length) return refuse("the size of the axis is dynamic");
    if (*length < 2) return x;
    auto y = x.widened();
    const auto positions = b.count_to(*length);
    for (std::int64_t distance = 1; distance < *length; distance *= 2)
      y = b.term(with_earlier_log_sums(y, axis, positions, distance));
    return y.to(x.dtype());
  }
};

/// log_cum_sum_exp(x) = a loop that joins the sums at the distances 1, 2, 4, ..., for a dynamic length
struct LogCumSumExpInLoop {
  using emits = JoinOps<RunningLogSumOps, ops::Loop>;
  static Replacement apply(Builder<emits>& b, Node<ops::LogCumSumExp> node) {
    const TensorTerm x = b.term(node.input(0));
    const std::int64_t axis = positive_axis(node->axis, x.rank());
    if (x.dim(axis).is_constant()) return refuse("the size of the axis is static");
    const auto length = x.size(axis);
    const auto positions = b.count_to(length);
    const auto step = [&](const TensorTerm&, const TensorTerms& carried) {
      const auto sums = with_earlier_log_sums(b.term(carried[0]), axis, positions, carried[1]);
      const auto distance = carried[1] * 2;
      return Trip{.carried = {sums, distance}, .goes_on = distance < length};
    };
    return repeat_in_loop(b, length, {x.widened(), b.integer(1)}, step)[0].to(x.dtype());
  }
};

}  // namespace opmap::rules
