#pragma once

#include <cstdint>

#include "opmap/rewrite/language.hpp"
#include "opmap/rules/decompose/formula.hpp"

namespace opmap {
namespace rules::formula {

template <class... More>
using LogSumOps = Emits<ops::Abs, ops::Neg, ops::Exp, ops::Log1p, More...>;

/// log(exp(y[k - distance]) + exp(y[k])) along the axis, and y[k] for the first k
inline Term with_earlier_log_sums(const Term& y, std::int64_t axis, const Term& positions, const Term& distance) {
  Formula& f = y.algebra();
  const Term is_first = positions < distance;
  const Term earlier = y.gather(axis, if_else(is_first, positions, positions - distance));
  const Term gap = f(ops::Abs{}, y - earlier);
  const Term ratio = f(ops::Exp{}, f(ops::Neg{}, gap));
  const Term tail = f(ops::Log1p{}, if_else(equals(y, earlier), 1, ratio));  // equal infinities have no gap
  const Term sum = at_least(y, earlier) + tail;
  return if_else(with_trailing_axes(is_first, y.rank() - 1 - axis), y, sum);
}

}  // namespace rules::formula

namespace rules {

/// log_cum_sum_exp(x) = log2(n) steps, each of which joins the sums at twice the distance of the last, for a static n
struct LogCumSumExpByDoubling {
  using emits = formula::LogSumOps<>;
  static Replacement apply(Builder<emits>& b, Node<ops::LogCumSumExp> node) {
    using namespace formula;
    const std::int64_t axis = positive_axis(node->axis, node.input(0).rank());
    const auto length = node.input(0).dim(axis).constant();
    if (!length) return refuse("the size of the axis is dynamic");
    if (*length < 2) return node.input(0);
    Formula f(b);
    Term y = f.of(node.input(0)).widened();
    const Term positions = f.count_to(*length);
    for (std::int64_t distance = 1; distance < *length; distance *= 2)
      y = with_earlier_log_sums(y, axis, positions, f.integer(distance));
    return y.to(node.input(0).dtype());
  }
};

/// log_cum_sum_exp(x) = a loop that joins the sums at the distances 1, 2, 4, ..., for a dynamic length
struct LogCumSumExpInLoop {
  using emits = formula::LogSumOps<ops::Loop>;
  static Replacement apply(Builder<emits>& b, Node<ops::LogCumSumExp> node) {
    using namespace formula;
    const std::int64_t axis = positive_axis(node->axis, node.input(0).rank());
    if (node.input(0).dim(axis).is_constant()) return refuse("the size of the axis is static");
    Formula f(b);
    const Term x = f.of(node.input(0)).widened();
    const Term length = x.size(axis), positions = f.count_to(length);
    const Terms last = f.loop(length, {x, f.integer(1)}, [&](const Term&, const Terms& carried) {
      const Term sums = with_earlier_log_sums(carried[0], axis, positions, carried[1]);
      const Term distance = carried[1] * 2;
      return Trip{{sums, distance}, {}, distance < length};
    });
    return last[0].to(node.input(0).dtype());
  }
};

}  // namespace rules
}  // namespace opmap
