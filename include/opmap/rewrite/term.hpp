#pragma once

// Lets a rule be written as its equation: `x * tanh(softplus(x))`. What is known is computed at once, so one formula
// gives constants for static shapes, and the nodes that compute them for dynamic ones. See docs/rules.md.

#include <algorithm>
#include <limits>

#include "opmap/rewrite/detail/term_base.hpp"

namespace opmap {
namespace terms {

/// As the end of a slice.
inline constexpr std::int64_t axis_end = std::numeric_limits<std::int64_t>::max();

/// A value, with the builder that adds the nodes which read it. Each step must have its op in `Ops`, the rule's
/// `emits`. A number takes the dtype of the term beside it. Sizes are i64 scalars.
template <class Ops>
class Term : public detail::TermBase {
 public:
  using TermBase::TermBase;

  /// For a helper that emits only some of a rule's ops. `b.term(result)` takes its result back.
  template <class Wider>
  Term(const Term<Wider>& wider) : TermBase(wider) {
    static_assert(detail::includes<Wider, Ops>, "opmap: an op that this helper needs is missing from `emits`");
  }

  [[nodiscard]] Builder<Ops> builder() const { return Builder<Ops>(place()); }

  /// Another value, a number of this one's dtype, or a tensor, as a term.
  [[nodiscard]] Term beside(const Operand& other) const { return beside(other, other.value() ? DType() : dtype()); }
  [[nodiscard]] Term beside(const Operand& other, DType number_dtype) const {
    return made(value_of(other, number_dtype));
  }
  [[nodiscard]] Term beside(Tensor tensor) const { return made(place().constant(std::move(tensor))); }

  /// op(this, more...)
  template <class Op, class... More>
  [[nodiscard]] Term through(const Op& op, const More&... more) const {
    return made<Op>(emit(op, {*this, detail::Argument(more)...}));
  }

  /// What is known of an integer of one element.
  [[nodiscard]] Dim as_dim() const { return Operand(*this).as_dim(); }
  [[nodiscard]] std::optional<std::int64_t> known() const { return as_dim().constant(); }
  [[nodiscard]] bool is(std::int64_t number) const { return known() == number; }

  /// An omitted input stays so.
  [[nodiscard]] Term to(DType wanted) const { return made<ops::Cast>(cast(wanted)); }

  /// 16-bit floats as f32, for steps that would overflow or lose digits.
  [[nodiscard]] Term widened() const { return *this && (dtype() == f16 || dtype() == bf16) ? to(f32) : *this; }

  [[nodiscard]] Term size(std::int64_t axis) const { return made<ops::Shape, ops::Gather>(size_along(axis)); }

  /// Those of the axes from `first` up to but not including `end`.
  [[nodiscard]] std::vector<Term> sizes(std::int64_t first = 0, std::int64_t end = axis_end) const {
    std::vector<Term> all;
    for (std::int64_t axis = first; axis < std::min(end, rank()); ++axis) all.push_back(size(axis));
    return all;
  }

  /// The product of those sizes.
  [[nodiscard]] Term extent(std::int64_t first = 0, std::int64_t end = axis_end) const {
    return product(sizes(first, end));
  }

  // These add no node where they would change nothing.

  /// Each size is meant as it is: 0 is an empty axis.
  [[nodiscard]] Term reshape(const Operands& target) const { return made<ops::Reshape, ops::Concat>(reshaped(target)); }

  /// The axes from `first` up to but not including `end` as one.
  [[nodiscard]] Term merge(std::int64_t first, std::int64_t end) const {
    Operands target = sizes(0, first);
    target.emplace_back(extent(first, end));
    return reshape(joined(target, sizes(end)));
  }

  [[nodiscard]] Term unsqueeze(const Ints& axes) const {
    return axes.empty() ? *this : through(ops::Unsqueeze{}, axes);
  }
  [[nodiscard]] Term squeeze(const Ints& axes) const { return axes.empty() ? *this : through(ops::Squeeze{}, axes); }

  [[nodiscard]] Term transpose(const Ints& perm) const {
    return std::is_sorted(perm.begin(), perm.end()) ? *this : through(ops::Transpose{.perm = perm});
  }

  /// Computed bounds also take a Reshape.
  template <class From, class End = std::int64_t>
  [[nodiscard]] Term slice(std::int64_t axis, const From& from, const End& end = axis_end,
                           std::int64_t step = 1) const {
    using Listing = std::conditional_t<std::is_integral_v<From> && std::is_integral_v<End>, ops::Slice, ops::Reshape>;
    return made<ops::Slice, Listing>(sliced(axis, from, end, step));
  }

  /// Pads the axes from `first` on.
  [[nodiscard]] Term pad(std::int64_t first, const Operands& before, const Operands& after,
                         const Operand& fill = 0) const {
    return made<ops::Pad, ops::Reshape, ops::Concat>(padded(first, before, after, fill));
  }

  [[nodiscard]] Term gather(std::int64_t axis, const Operand& indices) const {
    return through(ops::Gather{.axis = axis}, value_of(indices, i64));
  }

  [[nodiscard]] Term expand(const Operands& target) const { return through(ops::Expand{}, list(target)); }

  [[nodiscard]] Term sum(const Ints& axes, bool keeps_axes = false) const {
    return through(ops::ReduceSum{.keepdims = keeps_axes ? 1 : 0}, axes);
  }

  /// What the operators and functions below are made of.
  template <class Op>
  [[nodiscard]] Term binary(const Op& op, const Operand& a, const Operand& b) const {
    return made<Op>(combine(op, a, b));
  }

 private:
  friend Builder<Ops>;
  template <class Same>
  friend Term<Same> where(const Term<Same>& condition, const Operand& yes, const Operand& no);

  /// A value for which these ops may have been emitted.
  template <class... Op>
  [[nodiscard]] Term made(Value value) const {
    static_assert((Ops::template contains<Op> && ...), "opmap: this op is missing from `emits`, the builder's op set");
    Term result = *this;
    static_cast<Value&>(result) = value;
    return result;
  }

  template <class Op, class... Inputs>
  [[nodiscard]] Term apply(const Op& op, const Inputs&... inputs) const {
    return made<Op>(emit(op, {detail::Argument(inputs)...}));
  }

  [[nodiscard]] Term list(const Operands& all) const { return made<ops::Reshape, ops::Concat>(as_list(all)); }
  [[nodiscard]] Term counted() const { return apply(ops::Range{}, 0, *this, 1); }

  /// The numbers are multiplied first, so that they take one node.
  [[nodiscard]] Term product(const Operands& factors) const {
    Term fixed = beside(1, i64);
    Term open = fixed;
    for (const Operand& factor : factors) {
      Term& part = factor.as_dim().is_constant() ? fixed : open;
      part = binary(ops::Mul{}, part, factor);
    }
    return binary(ops::Mul{}, open, fixed);
  }

  [[nodiscard]] Term from_dims(const Shape& dims, bool is_scalar) const {
    static_assert(detail::includes<Ops, SizeOps>,
                  "opmap: an op of SizeOps is missing from `emits`, the builder's op set");
    return made(computed_sizes(dims, is_scalar));
  }
};

template <class Ops>
using Terms = std::vector<Term<Ops>>;

/// A number, or a Value that is no term.
template <class T>
concept Plain = std::is_arithmetic_v<T> || std::is_same_v<T, Value> || std::is_same_v<T, Operand>;

// Integers are divided towards zero. `a > b` emits Less, and `a >= b` LessOrEqual.
// clang-format off
template <class Ops> Term<Ops> abs(const Term<Ops>& x) { return x.through(ops::Abs{}); }
template <class Ops> Term<Ops> ceil(const Term<Ops>& x) { return x.through(ops::Ceil{}); }
template <class Ops> Term<Ops> cos(const Term<Ops>& x) { return x.through(ops::Cos{}); }
template <class Ops> Term<Ops> erf(const Term<Ops>& x) { return x.through(ops::Erf{}); }
template <class Ops> Term<Ops> exp(const Term<Ops>& x) { return x.through(ops::Exp{}); }
template <class Ops> Term<Ops> floor(const Term<Ops>& x) { return x.through(ops::Floor{}); }
template <class Ops> Term<Ops> log(const Term<Ops>& x) { return x.through(ops::Log{}); }
template <class Ops> Term<Ops> relu(const Term<Ops>& x) { return x.through(ops::Relu{}); }
template <class Ops> Term<Ops> sigmoid(const Term<Ops>& x) { return x.through(ops::Sigmoid{}); }
template <class Ops> Term<Ops> sin(const Term<Ops>& x) { return x.through(ops::Sin{}); }
template <class Ops> Term<Ops> softplus(const Term<Ops>& x) { return x.through(ops::Softplus{}); }
template <class Ops> Term<Ops> sqrt(const Term<Ops>& x) { return x.through(ops::Sqrt{}); }
template <class Ops> Term<Ops> tanh(const Term<Ops>& x) { return x.through(ops::Tanh{}); }
template <class Ops> Term<Ops> operator-(const Term<Ops>& x) { return x.through(ops::Neg{}); }
template <class Ops> Term<Ops> operator~(const Term<Ops>& x) { return x.through(ops::Not{}); }

template <class Ops> Term<Ops> operator+(const Term<Ops>& x, const Operand& y) { return x.binary(ops::Add{}, x, y); }
template <class Ops> Term<Ops> operator-(const Term<Ops>& x, const Operand& y) { return x.binary(ops::Sub{}, x, y); }
template <class Ops> Term<Ops> operator*(const Term<Ops>& x, const Operand& y) { return x.binary(ops::Mul{}, x, y); }
template <class Ops> Term<Ops> operator/(const Term<Ops>& x, const Operand& y) { return x.binary(ops::Div{}, x, y); }
template <class Ops> Term<Ops> operator<(const Term<Ops>& x, const Operand& y) { return x.binary(ops::Less{}, x, y); }
template <class Ops> Term<Ops> operator>(const Term<Ops>& x, const Operand& y) { return x.binary(ops::Less{}, y, x); }
template <class Ops> Term<Ops> operator<=(const Term<Ops>& x, const Operand& y) { return x.binary(ops::LessOrEqual{}, x, y); }
template <class Ops> Term<Ops> operator>=(const Term<Ops>& x, const Operand& y) { return x.binary(ops::LessOrEqual{}, y, x); }
template <class Ops> Term<Ops> operator&(const Term<Ops>& x, const Operand& y) { return x.binary(ops::And{}, x, y); }
template <class Ops> Term<Ops> operator|(const Term<Ops>& x, const Operand& y) { return x.binary(ops::Or{}, x, y); }
template <class Ops> Term<Ops> equal(const Term<Ops>& x, const Operand& y) { return x.binary(ops::Equal{}, x, y); }
template <class Ops> Term<Ops> max(const Term<Ops>& x, const Operand& y) { return x.binary(ops::Max{}, x, y); }
template <class Ops> Term<Ops> min(const Term<Ops>& x, const Operand& y) { return x.binary(ops::Min{}, x, y); }
template <class Ops> Term<Ops> pow(const Term<Ops>& x, const Operand& y) { return x.binary(ops::Pow{}, x, y); }
template <class Ops> Term<Ops> matmul(const Term<Ops>& x, const Operand& y) { return x.binary(ops::MatMul{}, x, y); }

template <class Ops> Term<Ops> operator+(const Plain auto& x, const Term<Ops>& y) { return y.binary(ops::Add{}, x, y); }
template <class Ops> Term<Ops> operator-(const Plain auto& x, const Term<Ops>& y) { return y.binary(ops::Sub{}, x, y); }
template <class Ops> Term<Ops> operator*(const Plain auto& x, const Term<Ops>& y) { return y.binary(ops::Mul{}, x, y); }
template <class Ops> Term<Ops> operator/(const Plain auto& x, const Term<Ops>& y) { return y.binary(ops::Div{}, x, y); }
template <class Ops> Term<Ops> operator<(const Plain auto& x, const Term<Ops>& y) { return y.binary(ops::Less{}, x, y); }
template <class Ops> Term<Ops> operator>(const Plain auto& x, const Term<Ops>& y) { return y.binary(ops::Less{}, y, x); }
template <class Ops> Term<Ops> operator<=(const Plain auto& x, const Term<Ops>& y) { return y.binary(ops::LessOrEqual{}, x, y); }
template <class Ops> Term<Ops> operator>=(const Plain auto& x, const Term<Ops>& y) { return y.binary(ops::LessOrEqual{}, y, x); }
template <class Ops> Term<Ops> pow(const Plain auto& x, const Term<Ops>& y) { return y.binary(ops::Pow{}, x, y); }
template <class Ops> Term<Ops> matmul(const Plain auto& x, const Term<Ops>& y) { return y.binary(ops::MatMul{}, x, y); }
// clang-format on

template <class Ops>
Term<Ops> square(const Term<Ops>& x) {
  return x * x;
}

template <class Ops>
Term<Ops> clip(const Term<Ops>& x, const Operand& low, const Operand& high) {
  return x.through(ops::Clip{}, x.beside(low), x.beside(high));
}

/// condition ? yes : no, of which at least one is a value.
template <class Ops>
Term<Ops> where(const Term<Ops>& condition, const Operand& yes, const Operand& no) {
  return condition.template made<ops::Where>(condition.choose(yes, no));
}

template <class Ops>
Term<Ops> concat(std::int64_t axis, const Terms<Ops>& parts) {
  const Term<Ops>& first = parts.at(0);
  return parts.size() == 1 ? first : first.through(ops::Concat{.axis = axis}, Values(parts.begin() + 1, parts.end()));
}

template <class Ops>
Term<Ops> concat(std::int64_t axis, std::initializer_list<Term<Ops>> parts) {
  return concat(axis, Terms<Ops>(parts));
}

}  // namespace terms

// A braced list of parts gives argument-dependent lookup nothing to find `concat` by.
using terms::axis_end, terms::concat, terms::Operand, terms::Operands, terms::Term, terms::Terms;

}  // namespace opmap
