#pragma once

// CumSum and CumProd, by combining shifted copies.

#include <algorithm>
#include <optional>
#include <utility>
#include <vector>

#include "opmap/rewrite/language.hpp"
#include "opmap/rules/decompose/folds.hpp"

namespace opmap::rules {

using RunningTotalOps =
    OpSet<ops::Add, ops::Mul, ops::Pad, ops::Slice, ops::Shape, ops::Gather, ops::Reshape, ops::Cast>;

/// Moves elements along the axis of a running total, which may be computed, and fills in the neutral element.
class RunningShift {
 public:
  using Term = opmap::Term<RunningTotalOps>;

  RunningShift(const Term& x, Value axis, bool reverse, Tensor neutral)
      : axis_(x.beside(axis).to(i64).through(ops::Reshape{}, Ints{1})),
        size_(x.through(ops::Shape{}).gather(0, axis_)),
        pads_(x.beside(unit_pads(x.rank(), reverse)).gather(0, axis_).through(ops::Reshape{}, Ints{-1})),
        reverse_(reverse),
        neutral_(std::move(neutral)) {}

  /// The size of the axis, as a list of one.
  [[nodiscard]] Value size() const { return size_; }

  /// `step` is a list of one.
  [[nodiscard]] Term operator()(const Term& x, const Term& step) const {
    const Term padded = x.through(ops::Pad{}, step * pads_, neutral_);
    if (reverse_) return padded.through(ops::Slice{}, step, step + size_, axis_);
    return padded.through(ops::Slice{}, Ints{0}, size_, axis_);
  }

 private:
  /// Row k pads axis k by one.
  static Tensor unit_pads(std::int64_t rank, bool at_end) {
    Ints table(static_cast<std::size_t>(2 * rank * rank));
    for (std::int64_t k = 0; k < rank; ++k) nth(table, (2 * rank * k) + (at_end ? rank : 0) + k) = 1;
    return Tensor::of(i64, {rank, 2 * rank}, table);
  }

  Term axis_, size_, pads_;
  bool reverse_;
  Tensor neutral_;
};

/// A bound on the size of the axis of a running total.
inline std::optional<std::int64_t> longest_run(Value x, Value axis) {
  if (axis.is_constant()) return x.dim(axis.constant().at<std::int64_t>(0)).constant();
  const std::optional<Ints> sizes = static_sizes(x.shape());
  return sizes && !sizes->empty() ? std::optional(*std::max_element(sizes->begin(), sizes->end())) : std::nullopt;
}

/// running(x) = y, after y = combine(y, shift(y, step)) for the steps 1, 2, 4, ..., for a static size
template <class Running, class Combine>
struct RunningByDoubling {
  using emits = RunningTotalOps;
  static Replacement apply(Builder<emits>& b, Node<Running> node) {
    auto y = b.term(node.input(0)).widened();
    const std::optional<std::int64_t> size = longest_run(y, node.input(1));
    if (!size) return refuse("the size of its axis is dynamic");
    const RunningShift shifted(y, node.input(1), node->reverse != 0, neutral_element<Combine>(y.dtype()));
    if (node->exclusive != 0) y = shifted(y, b.term(Tensor::list({1})));
    for (std::int64_t step = 1; step < *size; step *= 2)
      y = y.through(Combine{}, shifted(y, b.term(Tensor::list({step}))));
    return y.to(node.input(0).dtype());
  }
};

/// running(x) = y, after y = combine(y, shift(y, step)) in a loop that doubles the step, for a dynamic size
template <class Running, class Combine>
struct RunningInLoop {
  using emits = JoinOps<RunningTotalOps, ops::Loop, ops::Less>;
  static Replacement apply(Builder<emits>& b, Node<Running> node) {
    const auto x = b.term(node.input(0)).widened();
    if (longest_run(x, node.input(1))) return refuse("the size of its axis is static");
    const RunningShift shifted(x, node.input(1), node->reverse != 0, neutral_element<Combine>(x.dtype()));
    const auto one = b.term(Tensor::list({1}));
    const auto start = node->exclusive != 0 ? b.term(shifted(x, one)) : x;
    const std::vector carried{Type(i64, {}), Type(boolean, {}), Type(x.dtype(), x.shape()), Type(i64, {1})};
    const Body body = b.body(carried, [&](Builder<emits>& in, const Values& state) {
      const auto total = in.term(state[2]), step = in.term(state[3]);
      const auto next_step = step * 2;
      const auto goes_on = (next_step < shifted.size()).through(ops::Reshape{}, Ints{});
      return Values{goes_on, total.through(Combine{}, shifted(total, step)), next_step};
    });
    const Value totals = b.outputs(2, ops::Loop{}, none, Tensor::scalar(boolean, 1), start, one, body)[0];
    return b.term(totals).to(node.input(0).dtype());
  }
};

}  // namespace opmap::rules
