#pragma once

// What keeps an Attention equal to its steps on unusual inputs: empty tensors, hidden NaNs and fully masked rows.

#include <cmath>
#include <limits>

#include "opmap/rewrite/language.hpp"
#include "opmap/rules/fuse/attention/scores.hpp"
#include "opmap/rules/masked_rows.hpp"

namespace opmap::rules::attention_rules {

/// ONNX Runtime rejects an Attention without a batch, queries or keys, where the products that it replaces run.
inline void require_elements(Builder<OpSet<>> b, Value x) {
  if (b.has_quirk(Quirk::attention_needs_elements) && !never_empty(x)) b.assume(Assumption::nonempty);
}

/// Whether it reorders, repeats or cuts its input in a fixed manner, as the steps from a projection to its heads do.
/// Other selections may drop a token and keep the shape.
inline bool arranges_heads(const AnyNode& node) {
  return only(Work::permutes, node) || is_any<ops::Slice, ops::Split, ops::Expand, ops::Tile>(node) ||
         (node.is<ops::Gather>() && node.input(1).is_constant());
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
    if (!is_affine && !divides && !arranges_heads(node)) return none;
    x = node.input(is_affine && node.input(0).is_constant() ? 1 : 0);
  }
  return none;
}

/// In self-attention, a token with a NaN in its query or key has NaNs for its value, which no weight of zero hides.
inline bool projects_the_same_tokens(Value q, Value k, Value v) {
  const Value tokens = before_projection(v);
  if (!tokens || !tokens.has_rank() || before_projection(q) != tokens || before_projection(k) != tokens) return false;
  return same_size(v, algebra::symbolic_extent(tokens, 0, tokens.rank() - 1), v.dim(0) * v.dim(-2));
}

/// A condition on scores as one on k[..., keys, size], if it is the same for all queries.
inline Value condition_on_keys(const FusionTerm& condition) {
  if (!condition || (condition.rank() >= 2 && condition.dim(-2) != 1)) return none;
  return condition.rank() < 2 ? condition.unsqueeze({-1}) : condition.transpose(moving_axis(condition.rank(), -1, -2));
}

inline FusionTerm row_maxima(const FusionTerm& mask) {
  return mask.rank() == 0 ? mask : mask.through(ops::ReduceMax{}, Ints{-1});
}

/// A Where replaces a hidden score whatever it is, but a mask lets a NaN through. So hidden keys become zeros, and so
/// do the queries that see none.
inline void hide_non_finite(Builder<FusionOps>& b, const ScoreFormula& scores, Value& q, Value& k, Value v) {
  if (scores.replacements().empty() || projects_the_same_tokens(q, k, v) || b.may_assume(Assumption::finite_scores))
    return;
  for (ScoreStep step : scores.replacements()) {
    step.operand = condition_on_keys(b.term(step.operand));
    if (!step.operand || !broadcasts_into(step.operand, k)) return b.assume(Assumption::finite_scores);
    k = replaced_where(step, b.term(k), 0);
  }
  if (all_of(scores.replacements(), [](const ScoreStep& step) { return std::isinf(step.number); })) return;
  constexpr double far_above_a_fill = -1e20;
  const FusionTerm sees_no_key = row_maxima(scores.mask()) < far_above_a_fill;
  if (!broadcasts_into(sees_no_key, q)) return b.assume(Assumption::finite_scores);
  q = where(sees_no_key, 0.0, q);
}

/// The mask with which Attention gives what the Softmax gave for a query that sees no key: the mean of the values
/// under a finite mask, and NaN under minus infinity, unless the model replaces that NaN.
inline Value keep_fully_masked_rows(Builder<FusionOps>& b, Value mask, bool replaces_nan) {
  constexpr double minus_infinity = -std::numeric_limits<double>::infinity();
  const bool may_give_nan = !replaces_nan && may_hold(mask, minus_infinity);
  // In f16 a finite mask swallows a score or not, depending on where a runtime rounds.
  if (mask.dtype() == f16 && !holds_only(mask, [](double number) { return number > -1e3 || std::isinf(number); }))
    b.assume(Assumption::visible_key);
  mask = above_lowest(b, mask);
  if (!may_give_nan || b.may_assume(Assumption::visible_key)) return mask;
  const FusionTerm maxima = row_maxima(b.term(mask));
  return mask + (maxima - maxima);  // NaN in a row of minus infinity
}

}  // namespace opmap::rules::attention_rules
