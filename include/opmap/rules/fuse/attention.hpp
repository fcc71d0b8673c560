#pragma once

// Attention that is spelled out as two products around a Softmax.

#include <algorithm>
#include <cmath>
#include <limits>
#include <vector>

#include "opmap/rewrite/language.hpp"
#include "opmap/rules/fuse/attention/guards.hpp"
#include "opmap/rules/fuse/attention/heads.hpp"

namespace opmap::rules {
namespace attention_rules {

/// x, and what it is a scaled or restacked copy of: the nearest first.
inline std::vector<Scaled> earlier_forms(Value x) {
  constexpr std::size_t most = 8;
  std::vector<Scaled> forms{{x}};
  while (forms.size() < most) {
    const Scaled last = forms.back();
    if (const auto scaled = before_scaling(last.value)) {
      forms.push_back({scaled->value, last.factor * scaled->factor});
    } else if (const Value source = before_restacking(last.value)) {
      forms.push_back({source, last.factor});
    } else {
      break;
    }
  }
  return forms;
}

/// The earliest form of x that has this stacking, or else the earliest of all, restacked.
inline Scaled operand_stacked_as(Builder<FusionOps>& b, Value x, const Shape& stacking) {
  const std::vector<Scaled> forms = earlier_forms(x);
  const auto found =
      std::find_if(forms.rbegin(), forms.rend(), [&](const Scaled& form) { return is_stacked(form.value, stacking); });
  return found != forms.rend() ? *found : Scaled{restacked(b, forms.back().value, stacking), forms.back().factor};
}

/// As operand_stacked_as, but with its factors left in.
inline Value values_stacked_as(Builder<FusionOps>& b, Value v, const Shape& stacking) {
  const Value source = before_restacking(v);
  return !is_stacked(v, stacking) && source && is_stacked(source, stacking) ? source : restacked(b, v, stacking);
}

/// k, given k^T. Its transposition may be one with the split into heads.
inline Scaled keys_stacked_as(Builder<FusionOps>& b, Value transposed, const Shape& stacking) {
  const auto [earliest, factor] = earlier_forms(transposed).back();
  Value source = earliest;
  Ints perm = axis_range(0, earliest.rank());
  if (const auto transpose = earliest.produced_by<ops::Transpose>(); transpose && (*transpose)->perm) {
    source = transpose->input(0);
    perm = *(*transpose)->perm;
  }
  std::swap(perm[perm.size() - 2], perm.back());
  const Scaled keys = operand_stacked_as(b, b.term(source).transpose(perm), stacking);
  return {keys.value, keys.factor * factor};
}

/// [batch, heads], where the model has the queries or the scores so. Otherwise one head to each of a batch: [batch].
inline Shape stacking_for_attention(Value q, const std::vector<ScoreStep>& steps) {
  for (const Scaled& form : earlier_forms(q)) {
    if (form.value.rank() == 4) return stacking_of(form.value);
  }
  for (const ScoreStep& step : steps) {
    if (step.result.rank() == 4) return stacking_of(step.result);
  }
  if (q.rank() == 3) return stacking_of(q);
  return {algebra::symbolic_extent(q, 0, q.rank() - 3), q.dim(-3)};
}

/// The stacking for the keys or values `x`, which the model multiplies with matrices that are stacked as `of_partner`.
inline Shape key_stacking(Value x, const Shape& of_partner, const Shape& of_queries) {
  if (is_stacked(x, of_partner)) return of_queries;
  if (of_queries.size() == 2 && all_same_sizes(x, of_partner, of_queries) && is_stacked(x, {of_queries[0], 1}))
    return stacking_of(x);
  throw_unsupported("the keys or values, ", x.type(), ", may not be stacked as ", of_partner);
}

inline float positive_attribute(const char* name, double number) {
  if (!(number >= std::numeric_limits<float>::min() && number <= std::numeric_limits<float>::max()))
    throw_unsupported("the ", name, ", ", number, ", does not fit an attribute");
  return static_cast<float>(number);
}

/// Refuses unless the Casts from the Softmax to `weights` only round to the dtype that those have.
inline void require_plain_rounding(Value weights, Node<ops::Softmax> softmax) {
  for (Value x = weights; x != softmax.output();) {
    if (x.dtype() != weights.dtype() && x.dtype() != softmax.output().dtype())
      throw_unsupported("the weights are rounded to ", x.dtype());
    const AnyNode node = *x.producer();
    x = node.input(node.is<ops::Where>() ? 2 : 0);
  }
}

/// Attention's mask has a row for each query and a column for each key. One with more rows repeats a lone query.
inline void match_mask_and_queries(Builder<FusionOps>& b, Value& mask, Value& q, Value k) {
  const bool is_full =
      mask.rank() >= 2 && absorbs_size(q, mask.dim(-2), q.dim(-2)) && absorbs_size(q, mask.dim(-1), k.dim(-2));
  const bool may_repeat = mask.rank() >= 2 && !absorbs_size(q, q.dim(-2), mask.dim(-2));
  if (!is_full) mask = b.term(mask).expand({listed_size(b, q, -2), listed_size(b, k, -2)});
  if (may_repeat) q = b.term(q).expand({listed_size(b, mask, -2), 1});
}

/// The result with zeros for weights that are NaN, as in a row with every key hidden. Such a row of `y` is NaN
/// throughout. Any other NaN in `y` comes from a column of `v` that is not finite, and so stays.
inline Value with_nan_weights_as_zero(Builder<FusionOps>& b, Value y, Value v) {
  const Value distinct = distinct_heads(b, v);
  FusionTerm fallback = weighted_by_zero(b.term(distinct));
  if (distinct != v && distinct.dim(1) != 1)
    fallback = fallback.through(ops::Gather{.axis = 1}, key_head_of_each(static_size(v, 1), static_size(distinct, 1)));
  return where(b.term(ops::IsNaN{}, y), fallback, y);
}

/// The operands of softmax(factor q k^T) v, with the keys transposed.
struct Products {
  Value queries;
  Value keys;
  Value values;
  double factor = 1;
};

/// MatMul and the masks broadcast a batch of one, and a mask broadcasts a lone key. Attention does neither, so operands
/// whose sizes are not proved equal are expanded.
inline Products broadcast_alike(Builder<FusionOps>& b, const Products& given, const std::vector<ScoreStep>& steps) {
  const auto& [queries, keys, values, factor] = given;
  const auto restacks = [](const ScoreStep& step) { return step.kind == ScoreStep::Kind::restack; };
  const std::int64_t rank = queries.rank();
  if (rank < 3 || rank > 4 || keys.rank() != rank || values.rank() != rank || any_of(steps, restacks)) return given;
  const auto may_enlarge = [&](Value x, Value q) {
    return x && x.rank() == rank && !absorbs_size(q, q.dim(0), x.dim(0));
  };
  const auto is_alike = [&](Value x, Value q) { return same_size(q, q.dim(0), x.dim(0)); };
  Values others{keys, values};
  for (const ScoreStep& step : steps) others.push_back(step.operand);
  const bool lengths_agree = same_size(keys, keys.dim(-1), values.dim(-2));
  if (lengths_agree && is_alike(keys, queries) && is_alike(values, queries) &&
      !any_of(others, [&](Value x) { return may_enlarge(x, given.queries); }))
    return given;

  const auto expanded = [&](Value x, Value batch_of, Value length_of) -> Value {
    if (!length_of && is_alike(x, batch_of)) return x;
    const Value length = length_of ? listed_size(b, length_of, -2) : b.constant(Tensor::list({1}));
    const Value batch = listed_size(b, batch_of, 0);
    return rank == 4 ? b.term(x).expand({batch, 1, length, 1}) : b.term(x).expand({batch, length, 1});
  };
  Scaled q = operand_stacked_as(b, queries, stacking_of(queries));
  Scaled k = keys_stacked_as(b, keys, stacking_of(keys));
  others[0] = k.value;
  for (const Value x : others) {
    if (may_enlarge(x, q.value)) q.value = expanded(q.value, x, none);
  }
  k.value = expanded(k.value, q.value, lengths_agree ? none : values);
  const Value v = expanded(values, q.value, lengths_agree ? none : k.value);
  return {q.value, b(ops::Transpose{.perm = moving_axis(rank, -1, -2)}, k.value), v, factor * q.factor * k.factor};
}

inline Replacement fuse_products(Builder<FusionOps>& b, Node<ops::Softmax> softmax, bool is_guarded, Value weights,
                                 Value weighted) {
  if (softmax->axis != softmax.output().rank() - 1) return refuse("the Softmax is not over the last axis");
  std::vector<ScoreStep> steps;
  const auto product = trace_scores(softmax.input(0), steps);
  if (!product) return refuse("the scores are no product of queries and keys that only this Softmax needs");
  if (weights.produced_by<ops::Reshape>() && !before_restacking(weights))
    return refuse("the weights are reshaped across queries or keys");
  const Products given{product->input(0), product->input(1), weighted};
  const auto [queries, keys, values, factor] =
      weights.produced_by<ops::Reshape>() ? given : broadcast_alike(b, given, steps);
  if (values.dtype() != queries.dtype()) return refuse("the queries and the values differ in dtype");
  require_plain_rounding(weights, softmax);

  const Shape stacking = stacking_for_attention(queries, steps);
  const Shape of_keys = key_stacking(keys, stacking_of(queries), stacking);
  const ScoreFormula scores(b, queries, stacking.size() == 2 ? stacking : Shape{stacking[0], 1}, steps);
  // The types of the scores may not show that the masks leave their stacking as it is, but `scores` has proved it.
  const Shape of_result = weights.produced_by<ops::Reshape>() ? stacking_of(weights) : scores.stacking();
  if (!all_same_sizes(values, of_keys, key_stacking(values, of_result, stacking)))
    return refuse("the keys and the values differ in their heads");
  if (!same_size(values, keys.dim(-1), values.dim(-2))) return refuse("the keys and the values may differ in length");

  Scaled q = operand_stacked_as(b, queries, stacking);
  Scaled k = keys_stacked_as(b, keys, of_keys);
  const Value v = values_stacked_as(b, values, of_keys);
  require_elements(b, queries);
  require_elements(b, values);
  hide_non_finite(b, scores, q.value, k.value, v);
  Value mask = scores.mask() ? keep_fully_masked_rows(b, scores.mask(), is_guarded) : none;
  if (mask) match_mask_and_queries(b, mask, q.value, k.value);

  const double scale = factor * scores.scale() * q.factor * k.factor;
  ops::Attention op{.scale = positive_attribute("scale", scale)};
  if (v.dtype() == f64 && std::fabs((static_cast<double>(*op.scale) / scale) - 1) > 1e-15)
    return refuse("the scale would be rounded to f32");
  if (scores.softcap() != 0) op.softcap = positive_attribute("softcap", scores.softcap());
  if (softmax.output().dtype() != v.dtype()) op.softmax_precision = softmax.output().dtype();
  if (stacking.size() == 1) op.q_num_heads = op.kv_num_heads = 1;
  const Value y = mask ? b(op, q.value, k.value, v, mask) : b(op, q.value, k.value, v);
  return restacked(b, is_guarded ? with_nan_weights_as_zero(b, y, v) : y, of_result);
}

}  // namespace attention_rules

/// softmax(softcap(scale * q k^T) + masks) v = attention(q, k, v, sum of the masks)
struct FuseAttention {
  static constexpr auto softmax = named<"p">(through_casts(is<ops::Softmax, "softmax">(var<"scores">)));
  static constexpr auto guarded = named<"guarded">(is<ops::Where>(is<ops::IsNaN>(softmax), scalar(0), softmax));
  static constexpr auto weights = through_casts(either(guarded, softmax));
  static constexpr auto pattern =
      is<ops::MatMul>(named<"weights">(either(weights, is<ops::Reshape, "restack">(weights, var<"shape">))), var<"v">);
  using product = ops::Attention;
  using emits = attention_rules::FusionOps;

  static Replacement apply(Builder<emits>& b, const auto& match) {
    return attention_rules::fuse_products(b, get<"softmax">(match), static_cast<bool>(get<"guarded">(match)),
                                          get<"weights">(match), get<"v">(match));
  }
};

}  // namespace opmap::rules
