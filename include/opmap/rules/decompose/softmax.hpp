#pragma once

// Softmax, its relatives, and the losses that build on it.

#include "opmap/rewrite/language.hpp"
#include "opmap/rules/decompose/math_terms.hpp"

namespace opmap::rules {

/// softmax(x) = e / sum(e), where e = exp(x - max(x))
struct SoftmaxViaExp {
  using emits = OpSet<ops::ReduceMax, ops::Sub, ops::Exp, ops::ReduceSum, ops::Div, ops::Cast>;
  static Replacement apply(Builder<emits>& b, Node<ops::Softmax> softmax) {
    const Value x = widened(b, softmax.input(0));
    const Ints axis{softmax->axis};
    const Value e = b(ops::Exp{}, b(ops::Sub{}, x, b(ops::ReduceMax{}, x, axis)));
    return cast_to(b, softmax.input(0).dtype(), b(ops::Div{}, e, b(ops::ReduceSum{}, e, axis)));
  }
};

/// log_softmax(x) = z - log(1 + rest), where z = x - max(x) and rest = sum(exp(z)) - 1. The ones of the maxima are
/// summed apart, so that a small rest is not rounded away.
struct LogSoftmaxViaExp {
  using emits =
      OpSet<ops::ReduceMax, ops::ReduceSum, ops::Add, ops::Sub, ops::Div, ops::Exp, ops::Log, ops::Floor, ops::Cast>;
  static Replacement apply(Builder<emits>& b, Node<ops::LogSoftmax> softmax) {
    const auto x = term_of(b, softmax.input(0)).wide();
    const Ints axis{softmax->axis};
    const auto z = x - x.through(ops::ReduceMax{}, axis), e = exp(z), ones = floor(e);
    const auto ties = ones.through(ops::ReduceSum{}, axis) - 1;
    const auto rest = (e - ones).through(ops::ReduceSum{}, axis) + ties;
    return (z - log_of_one_plus(rest)).as(softmax.input(0).dtype());
  }
};

/// hardmax(x) = hit (cumsum(hit) == 1), where hit = (x == max(x)) or isnan(x)
struct HardmaxViaCumSum {
  static constexpr auto accuracy = Accuracy::exact;
  using emits = OpSet<ops::ReduceMax, ops::Equal, ops::IsNaN, ops::Or, ops::And, ops::CumSum, ops::Cast>;
  static Replacement apply(Builder<emits>& b, Node<ops::Hardmax> node) {
    const auto x = term_of(b, node.input(0)).wide();
    const auto is_top = equals(x, x.through(ops::ReduceMax{}, Ints{node->axis}));
    const auto hit = is_top | x.through(ops::IsNaN{});
    const auto so_far = hit.as(f32).through(ops::CumSum{}, Tensor::of(i64, {}, Ints{node->axis}));
    return (hit & equals(so_far, 1)).as(node.input(0).dtype());
  }
};

/// f(x, axis) = swap(f(swap(x), the last axis)), where swap exchanges the two axes
template <class Op>
struct AlongLastAxis {
  static constexpr auto accuracy = Accuracy::exact;
  using emits = OpSet<Op, ops::Transpose>;
  static Replacement apply(Builder<emits>& b, Node<Op> node) {
    const Value x = node.input(0);
    const auto axis = static_cast<std::size_t>(positive_axis(node->axis, x.rank()));
    Ints perm = axis_range(0, x.rank());
    if (axis + 1 == perm.size()) return refuse("its axis is the last");
    std::swap(perm[axis], perm.back());
    return b(ops::Transpose{.perm = perm}, b(Op{}, b(ops::Transpose{.perm = perm}, x)));
  }
};

/// nll(x, label) = -x[label] weight[label], or 0 for an ignored label; the mean divides by the sum of those weights
struct LikelihoodLossViaGather {
  using emits = OpSet<ops::GatherElements, ops::Gather, ops::Unsqueeze, ops::Squeeze, ops::Equal, ops::Where, ops::Neg,
                      ops::Mul, ops::Div, ops::ReduceSum, ops::Size, ops::Cast>;
  static Replacement apply(Builder<emits>& b, Node<ops::NegativeLogLikelihoodLoss> node) {
    const auto x = term_of(b, node.input(0));
    auto labels = x.beside(node.input(1));
    auto ignored = x;
    if (node->ignore_index) {
      labels = labels.as(i64);
      ignored = equals(labels, x.beside(Tensor::of(i64, {}, Ints{*node->ignore_index})));
      labels = pick(ignored, 0, labels);
    }
    const auto column = labels.through(ops::Unsqueeze{}, Ints{1});
    auto losses = -x.through(ops::GatherElements{.axis = 1}, column.value()).through(ops::Squeeze{}, Ints{1}).wide();
    auto weights = losses.beside(1);
    if (node.input(2)) {
      weights = x.beside(node.input(2)).wide().through(ops::Gather{}, labels.value());
      losses = losses * weights;
    }
    if (node->ignore_index) {
      losses = pick(ignored, 0, losses);
      weights = pick(ignored, 0, weights);
    }
    if (node->reduction == "none") return losses.as(x.dtype());
    const ops::ReduceSum sum{.keepdims = 0};
    const auto total = losses.through(sum);
    if (node->reduction == "sum") return total.as(x.dtype());
    const bool counts_all = !node.input(2) && !node->ignore_index;
    return (total / (counts_all ? labels.through(ops::Size{}).as(total.dtype()) : weights.through(sum))).as(x.dtype());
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
