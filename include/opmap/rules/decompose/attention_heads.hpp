#pragma once

// The steps that all kinds of attention share.

#include <optional>

#include "opmap/rewrite/language.hpp"

namespace opmap::rules {

/// [batch, length, heads * size] as [batch, length, heads, size]
template <class Ops>
Term<Ops> split_heads(const Term<Ops>& x, std::optional<std::int64_t> heads) {
  if (heads.value_or(0) < 1) throw_unsupported("an input of rank 3 needs the number of heads");
  return x.reshape({x.size(0), x.size(1), *heads, x.size(2) / *heads});
}

/// An input as [batch, heads, length, size].
template <class Ops>
Term<Ops> heads_first(const Term<Ops>& x, std::optional<std::int64_t> heads) {
  return x.rank() == 4 ? x : split_heads(x, heads).transpose({0, 2, 1, 3});
}

/// [batch, heads, length, size] as [batch, length, heads * size]
template <class Ops>
Term<Ops> merge_heads(const Term<Ops>& x) {
  return x.transpose({0, 2, 1, 3}).merge(2, 4);
}

/// Each head of x times the head of y that it shares with its neighbours. Their rows are joined, so y is not copied.
template <class Ops>
Term<Ops> matmul_by_groups(const Term<Ops>& x, const Term<Ops>& y) {
  if (y.dim(1) == 1 || same_size(x, x.dim(1), y.dim(1))) return matmul(x, y);
  const auto rows = x.size(1) / y.size(1) * x.size(2);
  const auto groups = x.reshape({x.size(0), y.size(1), rows, x.size(3)});
  return matmul(groups, y).reshape({x.size(0), x.size(1), x.size(2), y.size(3)});
}

/// The given scale, or else 1 / sqrt(the head size).
template <class Ops>
Term<Ops> score_scale(const Term<Ops>& q, std::optional<float> given) {
  return given ? q.beside(*given) : 1 / sqrt(max(q.size(-1).to(q.dtype()), 1));
}

template <class Ops>
Term<Ops> soft_capped(const Term<Ops>& scores, float cap) {
  return cap > 0 ? tanh(scores / cap) * cap : scores;
}

}  // namespace opmap::rules
