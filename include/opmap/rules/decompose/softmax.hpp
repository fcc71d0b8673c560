#pragma once

// Softmax, its relatives, and the losses that build on it.

#include "opmap/rewrite/language.hpp"
#include "opmap/rules/decompose/along_axes.hpp"
#include "opmap/rules/decompose/numerics.hpp"

namespace opmap::rules {

/// softmax(x) = e / sum(e), where e = exp(x - max(x))
struct SoftmaxViaExp {
  using emits = OpSet<ops::ReduceMax, ops::Sub, ops::Exp, ops::ReduceSum, ops::Div, ops::Cast>;
  static Replacement apply(Builder<emits>& b, Node<ops::Softmax> node) {
    const auto x = b.term(node.input(0)).widened();
    const Ints axis{node->axis};
    const auto e = exp(x - x.through(ops::ReduceMax{}, axis));
    return (e / e.sum(axis, true)).to(node.input(0).dtype());
  }
};

/// log_softmax(x) = z - log(1 + rest), where z = x - max(x) and rest = sum(exp(z)) - 1. The ones of the maxima are
/// summed apart, so that a small rest is not rounded away.
struct LogSoftmaxViaExp {
  using emits =
      OpSet<ops::ReduceMax, ops::ReduceSum, ops::Add, ops::Sub, ops::Div, ops::Exp, ops::Log, ops::Floor, ops::Cast>;
  static Replacement apply(Builder<emits>& b, Node<ops::LogSoftmax> node) {
    const auto x = b.term(node.input(0)).widened();
    const Ints axis{node->axis};
    const auto z = x - x.through(ops::ReduceMax{}, axis);
    const auto e = exp(z);
    const auto ones = floor(e);
    const auto rest = (e - ones).sum(axis, true) + (ones.sum(axis, true) - 1);
    return (z - log_of_one_plus(rest)).to(node.input(0).dtype());
  }
};

/// hardmax(x) = hit (cumsum(hit) == 1), where hit = (x == max(x)) or isnan(x)
struct HardmaxViaCumSum {
  static constexpr auto accuracy = Accuracy::exact;
  using emits = OpSet<ops::ReduceMax, ops::Equal, ops::IsNaN, ops::Or, ops::And, ops::CumSum, ops::Cast>;
  static Replacement apply(Builder<emits>& b, Node<ops::Hardmax> node) {
    const auto x = b.term(node.input(0)).widened();
    const auto is_top = equal(x, x.through(ops::ReduceMax{}, Ints{node->axis}));
    const auto hit = is_top | x.through(ops::IsNaN{});
    const auto so_far = hit.to(f32).through(ops::CumSum{}, node->axis);
    return (hit & equal(so_far, 1)).to(node.input(0).dtype());
  }
};

/// f(x, axis) = swap(f(swap(x), the last axis)), where swap exchanges the two axes
template <class Op>
struct AlongLastAxis {
  static constexpr auto accuracy = Accuracy::exact;
  using emits = OpSet<Op, ops::Transpose>;
  static Replacement apply(Builder<emits>& b, Node<Op> node) {
    const auto x = b.term(node.input(0));
    const std::int64_t axis = positive_axis(node->axis, x.rank());
    if (axis + 1 == x.rank()) return refuse("its axis is the last");
    const Ints swap = swapping_with_last(axis, x.rank());
    return x.transpose(swap).through(Op{}).transpose(swap);
  }
};

/// nll(x, label) = -x[label] weight[label], or 0 for an ignored label; the mean divides by the sum of those weights
struct LikelihoodLossViaGather {
  using emits = OpSet<ops::GatherElements, ops::Gather, ops::Unsqueeze, ops::Squeeze, ops::Equal, ops::Where, ops::Neg,
                      ops::Mul, ops::Div, ops::ReduceSum, ops::Size, ops::Cast>;
  static Replacement apply(Builder<emits>& b, Node<ops::NegativeLogLikelihoodLoss> node) {
    const auto x = b.term(node.input(0)), class_weights = b.term(node.input(2)).widened();
    const auto given = node->ignore_index ? b.term(node.input(1)).to(i64) : b.term(node.input(1));
    const auto is_ignored = node->ignore_index ? equal(given, *node->ignore_index) : Term<emits>();
    const auto unless_ignored = [&](const Term<emits>& term) {
      return is_ignored ? where(is_ignored, 0.0, term) : term;
    };

    const auto labels = unless_ignored(given);
    const auto picked = x.through(ops::GatherElements{.axis = 1}, labels.unsqueeze({1})).squeeze({1}).widened();
    const auto weights = class_weights ? class_weights.gather(0, labels) : picked.beside(1);
    const auto losses = unless_ignored(-picked * weights);
    if (node->reduction == "none") return losses.to(x.dtype());

    const ops::ReduceSum sum{.keepdims = 0};
    const auto total = losses.through(sum);
    if (node->reduction == "sum") return total.to(x.dtype());
    const bool counts_all = !class_weights && !is_ignored;
    const auto count =
        counts_all ? labels.through(ops::Size{}).to(total.dtype()) : unless_ignored(weights).through(sum);
    return (total / count).to(x.dtype());
  }
};

/// cross_entropy(x, label) = nll(log_softmax(x), label)
struct CrossEntropyViaLikelihood {
  using emits = OpSet<ops::LogSoftmax, ops::NegativeLogLikelihoodLoss>;
  static Replacement apply(Builder<emits>& b, Node<ops::SoftmaxCrossEntropyLoss> node) {
    const Value logarithms = b(ops::LogSoftmax{.axis = 1}, node.input(0));
    const ops::NegativeLogLikelihoodLoss loss{.ignore_index = node->ignore_index, .reduction = node->reduction};
    Values results{b(loss, logarithms, node.input(1), node.input(2)), logarithms};
    results.resize(node.output_count());
    return results;
  }
};

}  // namespace opmap::rules
