#pragma once

// What keeps an Attention equal to its steps on unusual inputs: empty tensors, hidden NaNs and fully masked rows.

#include <cmath>
#include <limits>

#include "opmap/rewrite/language.hpp"
#include "opmap/rules/fuse/attention/scores.hpp"
#include "opmap/rules/masked_rows.hpp"

namespace opmap::rules::attention_rules {

/// ONNX Runtime rejects an Attention without a batch, queries or keys, where the products that it replaces run.
inline void require_elements(BuilderBase& b, Value x) {
  if (b.has_quirk(Quirk::attention_needs_elements) && !never_empty(x)) b.assume(Assumption::nonempty);
}

/// The matrix that a dense layer turned into x, if no step since did more than to move, scale or shift its result.
inline Value before_projection(Value x) {
  constexpr int most_steps = 12;
  for (int step = 0; step < most_steps && x.producer(); ++step) {
    const AnyNode node = *x.producer();
    if (is_any<ops::MatMul, ops::Gemm>(node)) {
      const auto gemm = node.as<ops::Gemm>();
      const bool is_dense = node.input(1).is_constant() && (!node.input(2) || node.input(2).is_constant());
      return is_dense && (!gemm || (*gemm)->transA == 0) ? node.input(0) : none;
    }
    const bool is_affine =
        is_any<ops::Add, ops::Mul>(node) && (node.input(0).is_constant() || node.input(1).is_constant());
    const bool divides = node.is<ops::Div>() && before_scaling(x);
    if (!is_affine && !divides && !only(Work::selects, node)) return none;
    x = node.input(is_affine && node.input(0).is_constant() ? 1 : 0);
  }
  return none;
}

/// In self-attention, a token with a NaN in its query or key has NaNs for its value, which no weight of zero hides.
inline bool projects_the_same_tokens(Value q, Value k, Value v) {
  const Value tokens = before_projection(v);
  if (!tokens || !tokens.has_rank() || before_projection(q) != tokens || before_projection(k) != tokens) return false;
  Dim count = 1;
  for (std::int64_t axis = 0; axis + 1 < tokens.rank(); ++axis) count = count * tokens.dim(axis);
  return same_size(v, count, v.dim(0) * v.dim(-2));
}

/// A condition on scores as one on k[..., keys, size], if it is the same for all queries.
inline Value condition_on_keys(Builder<SpelledOps>& b, Value condition) {
  if (!condition || (condition.rank() >= 2 && condition.dim(-2) != 1)) return none;
  if (condition.rank() < 2) return b(ops::Unsqueeze{}, condition, Ints{-1});
  Ints perm = axis_range(0, condition.rank());
  std::swap(perm[perm.size() - 2], perm.back());
  return b(ops::Transpose{.perm = perm}, condition);
}

inline Value row_maxima(Builder<SpelledOps>& b, Value mask) {
  return mask.rank() == 0 ? mask : b(ops::ReduceMax{}, mask, Ints{-1});
}

/// A Where replaces a hidden score whatever it is, but a mask lets a NaN through. So hidden keys become zeros, and so
/// do the queries that see none.
inline void hide_non_finite(Builder<SpelledOps>& b, const ScoreTerms& terms, Value& q, Value& k, Value v) {
  if (terms.replacements().empty() || projects_the_same_tokens(q, k, v) || b.may_assume(Assumption::finite_scores))
    return;
  const Value zero = b.constant(Tensor::scalar(k.dtype(), 0));
  for (ScoreStep step : terms.replacements()) {
    step.operand = condition_on_keys(b, step.operand);
    if (!step.operand || !broadcasts_into(step.operand, k)) return b.assume(Assumption::finite_scores);
    k = replaced_where(b, step, k, zero);
  }
  if (all_of(terms.replacements(), [](const ScoreStep& step) { return std::isinf(step.number); })) return;
  constexpr double far_above_a_fill = -1e20;
  const Value is_blind = b(ops::Less{}, row_maxima(b, terms.mask()), far_above_a_fill);
  if (!broadcasts_into(is_blind, q)) return b.assume(Assumption::finite_scores);
  q = b(ops::Where{}, is_blind, zero, q);
}

/// The mask with which Attention gives what the Softmax gave for a query that sees no key: the mean of the values
/// under a finite mask, and NaN under minus infinity, unless the model replaces that NaN.
inline Value keep_fully_masked_rows(Builder<SpelledOps>& b, Value mask, bool replaces_nan) {
  constexpr double minus_infinity = -std::numeric_limits<double>::infinity();
  const bool may_give_nan = !replaces_nan && may_hold(mask, minus_infinity);
  // In f16 a finite mask swallows a score or not, depending on where a runtime rounds.
  if (mask.dtype() == f16 && !holds_only(mask, [](double number) { return number > -1e3 || std::isinf(number); }))
    b.assume(Assumption::visible_key);
  mask = above_lowest(b, mask);
  if (!may_give_nan || b.may_assume(Assumption::visible_key)) return mask;
  const Value maxima = row_maxima(b, mask);
  return b(ops::Add{}, mask, b(ops::Sub{}, maxima, maxima));
}

}  // namespace opmap::rules::attention_rules
