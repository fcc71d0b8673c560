#pragma once

// Heads that are repeated, and the results of rows whose weights are all zero.

#include "opmap/rewrite/language.hpp"
#include "opmap/rules/fuse/attention/stacks.hpp"

namespace opmap::rules::attention_rules {

/// For each of `heads` query heads, the one of `shared` key heads that it reads.
inline Ints key_head_of_each(std::int64_t heads, std::int64_t shared) {
  Ints indices;
  for (std::int64_t head = 0; head < heads; ++head) indices.push_back(head / (heads / shared));
  return indices;
}

inline Value before_broadcast(Value x) { return comes_from<ops::Expand, ops::Tile>(x) ? x.producer()->input(0) : none; }

/// The value of which x[batch, heads, length, size] has each head several times in a row; or else x. It may have a
/// further axis of size 1 after its heads.
inline Value before_repeating_heads(Value x) {
  if (x.rank() != 4 || !x.dim(1).is_constant()) return x;
  const std::int64_t heads = *x.dim(1).constant();
  const auto with_heads = [&](const Dim& fewer) { return Shape{x.dim(0), fewer, x.dim(2), x.dim(3)}; };
  if (const Value one = before_broadcast(x); is_shaped(one, with_heads(1))) return one;

  if (const Value groups = before_restacking(x); groups && groups.rank() == 5 && groups.dim(1).is_constant()) {
    const Value column = before_broadcast(groups);
    const Value source = before_reshape(column);
    if (same_size(x, groups.dim(0), x.dim(0)) && is_shaped(column, {x.dim(0), groups.dim(1), 1, x.dim(2), x.dim(3)}))
      return is_shaped(source, with_heads(groups.dim(1))) ? source : column;
  }
  if (const auto gather = x.produced_by<ops::Gather>(); gather && (*gather)->axis == 1) {
    const Value source = gather->input(0), indices = gather->input(1);
    const std::int64_t fewer = source.has_rank() && source.rank() == 4 ? source.dim(1).constant().value_or(0) : 0;
    if (fewer > 0 && heads % fewer == 0 && indices.is_constant() &&
        constant_ints(indices) == key_head_of_each(heads, fewer))
      return source;
  }
  return x;
}

/// As before_repeating_heads, at rank 4.
inline Value distinct_heads(Builder<OpSet<ops::Squeeze>> b, Value x) {
  const Value source = before_repeating_heads(x);
  return source != x && source.rank() == 5 ? b(ops::Squeeze{}, source, Ints{2}) : source;
}

/// What a row of zero weights makes of the values: 0, but NaN in each column that is not finite.
template <class Ops>
Term<Ops> weighted_by_zero(const Term<Ops>& v) {
  return (v * 0).sum({v.rank() - 2}, true);
}

/// The inverse of weighted_by_zero.
inline Value before_weighting_by_zero(Value x) {
  const auto sum = x.produced_by<ops::ReduceSum>();
  if (!sum || (*sum)->keepdims == 0 || !sum->input(1).is_constant() ||
      constant_ints(sum->input(1)) != Ints{x.rank() - 2})
    return none;
  const auto product = sum->input(0).produced_by<ops::Mul>();
  return product && algebra::scalar_beside(product->input(1), product->input(0)) == 0.0 ? product->input(0) : none;
}

}  // namespace opmap::rules::attention_rules
