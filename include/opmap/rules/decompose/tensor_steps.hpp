#pragma once

// Steps that the long decompositions of network layers share.

#include <limits>
#include <type_traits>

#include "opmap/rewrite/language.hpp"

namespace opmap::rules {

/// Arithmetic, comparisons and data movement. Helpers that need no more than these are compiled once.
using TensorOps =
    OpSet<ops::Add, ops::Sub, ops::Mul, ops::Div, ops::Max, ops::Min, ops::Equal, ops::Less, ops::And, ops::Not,
          ops::Where, ops::Cast, ops::MatMul, ops::ReduceSum, ops::Shape, ops::Reshape, ops::Unsqueeze, ops::Transpose,
          ops::Concat, ops::Slice, ops::Pad, ops::Expand, ops::Gather, ops::Range>;
using TensorBuilder = Builder<TensorOps>;
using TensorTerm = Term<TensorOps>;
using TensorTerms = Terms<TensorOps>;

inline constexpr double endless = std::numeric_limits<double>::infinity();

/// For steps that neither overflow nor lose many digits in f16, and so can stay on an engine that has nothing wider.
template <class Ops>
Term<Ops> at_least_f16(const Term<Ops>& x) {
  return x.dtype() == bf16 ? x.to(f32) : x;
}

/// An input of one element as a scalar, or `otherwise` if it is omitted.
template <class Ops>
Term<Ops> scalar_input(const Term<Ops>& input, DType dtype, const Operand& otherwise = 0) {
  return input ? input.reshape({}).to(dtype) : input.beside(otherwise, dtype);
}

/// x + y, of which either may be omitted.
template <class Ops>
Term<Ops> sum_of_any(const Term<Ops>& x, const std::type_identity_t<Term<Ops>>& y) {
  if (!x) return y;
  return y ? x + y : x;
}

template <class Ops>
Term<Ops> clamped(const Term<Ops>& x, const Operand& low, const Operand& high) {
  return min(max(x, low), high);
}

/// For integers: low <= x < end
template <class Ops>
Term<Ops> within(const Term<Ops>& x, const Operand& low, const Operand& end) {
  return (x > x.beside(low) - 1) & (x < end);
}

/// Lets x broadcast over `count` more axes at its end.
template <class Ops>
Term<Ops> with_trailing_axes(const Term<Ops>& x, std::int64_t count) {
  return x.rank() == 0 ? x : x.unsqueeze(axis_range(x.rank(), x.rank() + count));
}

/// Whether it is a constant without a zero, or without a false.
inline bool has_no_zero(Value x) {
  return constant_where(x, [](double element) { return element != 0; });
}

/// Gathers x where `wanted`, and gives `fill` elsewhere, whatever the index.
inline TensorTerm gather_or(const TensorTerm& x, std::int64_t axis, const TensorTerm& indices, const TensorTerm& wanted,
                            double fill) {
  if (has_no_zero(wanted) && same_shape(indices, wanted)) return x.gather(axis, indices);
  const auto safe = where(wanted, indices, x.size(axis));
  return x.pad(axis, {0}, {1}, fill).gather(axis, safe);
}

/// Makes `factor` elements of each one along an axis: `widen` does so to the middle axis of [before, 1, after].
inline TensorTerm stretch_axis(const TensorTerm& x, std::int64_t axis, std::int64_t factor,
                               FunctionRef<TensorTerm(TensorTerm)> widen) {
  if (factor == 1) return x;
  TensorTerms sizes = x.sizes();
  nth(sizes, axis) = x.size(axis) * factor;
  return widen(x.reshape({x.extent(0, axis + 1), 1, x.extent(axis + 1)})).reshape(sizes);
}

inline TensorTerm repeat_each(const TensorTerm& x, std::int64_t axis, std::int64_t times) {
  return stretch_axis(x, axis, times, [&](const TensorTerm& once) { return once.expand({1, times, 1}); });
}

/// The permutation that swaps two axes.
inline Ints swapping_axes(std::int64_t rank, std::int64_t first, std::int64_t second) {
  Ints perm = axis_range(0, rank);
  std::swap(nth(perm, positive_axis(first, rank)), nth(perm, positive_axis(second, rank)));
  return perm;
}

/// As many of the results as the node has outputs.
inline Replacement results_of(const AnyNode& node, Values results) {
  results.resize(node.output_count());
  return results;
}

}  // namespace opmap::rules
