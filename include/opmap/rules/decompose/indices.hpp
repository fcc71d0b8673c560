#pragma once

// Steps that the decompositions which compute sizes and indices have in common.

#include "opmap/rewrite/language.hpp"

namespace opmap::rules {

using IndexArithmetic = OpSet<ops::Shape, ops::Gather, ops::Concat, ops::Reshape, ops::Range, ops::Cast, ops::Add,
                              ops::Sub, ops::Mul, ops::Div, ops::Min, ops::Max, ops::Less, ops::Where>;
using IndexTerm = Term<IndexArithmetic>;

inline Tensor zero_element(DType dtype) {
  return dtype == DType::string ? Tensor::of_strings({}, {""}) : Tensor::scalar(dtype, 0);
}

/// The elements of x along one axis, followed by `unit_axes` axes of size 1.
template <class Ops>
Term<Ops> as_column(const Term<Ops>& x, std::int64_t unit_axes = 1) {
  if (unit_axes == 0 && x.has_rank() && x.rank() == 1) return x;
  return x.through(ops::Reshape{}, joined(Ints{-1}, Ints(static_cast<std::size_t>(unit_axes), 1)));
}

/// The elements of x as a list.
template <class Ops>
Term<Ops> ravel(const Term<Ops>& x) {
  return as_column(x, 0);
}

/// The value whose elements it has, in their order.
inline Value before_reshapes(Value x) {
  while (x.producer() && only(Work::reshapes, *x.producer())) x = x.producer()->input(0);
  return x;
}

/// Indices as i64, with `size` added to the negative ones.
template <class Ops>
Term<Ops> counted_from_front(const Term<Ops>& indices, const Operand& size) {
  const auto i = indices.to(i64);
  if (const auto number = i.known()) return *number < 0 ? i + size : i;
  return provably_at_most(0, i.as_dim()) ? i : where(i < 0, i + size, i);
}

/// The elements of a tensor that must have `count` of them, as i64 scalars.
inline Terms<IndexArithmetic> integers_in(Builder<IndexArithmetic> b, Value numbers, std::int64_t count) {
  Terms<IndexArithmetic> all;
  if (numbers.is_constant()) {
    for (const std::int64_t number : constant_ints(numbers)) all.push_back(b.integer(number));
    if (std::ssize(all) != count) throw_invalid(numbers.label(), " must have ", count, " elements");
    return all;
  }
  const IndexTerm wide = b.term(numbers).to(i64);
  if (count == 1 && wide.has_rank() && wide.rank() == 0) return {wide};
  const IndexTerm list = wide.reshape({count});
  for (const std::int64_t k : axis_range(0, count)) all.push_back(list.gather(0, k));
  return all;
}

}  // namespace opmap::rules
