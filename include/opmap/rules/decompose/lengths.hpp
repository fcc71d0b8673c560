#pragma once

// Arithmetic on sizes, for routes that serve static and dynamic shapes alike: what is known is computed now, and the
// rest by nodes.

#include <algorithm>
#include <concepts>
#include <limits>
#include <optional>
#include <vector>

#include "opmap/rewrite/language.hpp"
#include "opmap/rules/decompose/helpers.hpp"

namespace opmap::rules::arrays {

/// The ops that a Sizer emits, and more.
template <class... More>
using SizingAnd = OpSet<ops::Shape, ops::Gather, ops::Concat, ops::Reshape, ops::Range, ops::Cast, ops::Add, ops::Sub,
                        ops::Mul, ops::Div, ops::Min, ops::Max, ops::Less, ops::Where, More...>;
using Sizing = SizingAnd<>;

inline constexpr std::int64_t to_the_end = std::numeric_limits<std::int64_t>::max();

/// A builder that adds nodes in the same place, of some of the ops.
template <class Ops, class... Some>
Builder<OpSet<Some...>> narrowed_to(OpSet<Some...>, const Builder<Ops>& b) {
  static_assert((Ops::template contains<Some> && ...), "opmap: `emits` lacks an op that this step needs");
  return Builder<OpSet<Some...>>(b);
}

inline Tensor zero_of(DType dtype) {
  return dtype == DType::string ? Tensor::of_strings({}, {""}) : Tensor::scalar(dtype, 0);
}

/// One integer. It is valid as long as the Sizer that made it.
class Length {
 public:
  template <std::integral Integer>
  Length(Integer number) : dim_(number) {}

  /// `list` is an i64 list of one.
  [[gnu::cold, gnu::noinline]] Length(Builder<Sizing>& b, Value list) : builder_(&b), list_(list) {
    const auto& contents = list.type().contents;
    dim_ = contents && contents->size() == 1 ? contents->front() : Dim::unknown();
  }

  [[nodiscard]] const Dim& dim() const { return dim_; }
  [[nodiscard]] std::optional<std::int64_t> known() const { return dim_.constant(); }
  [[nodiscard]] bool is(std::int64_t number) const { return known() == number; }
  Value as_list(Builder<Sizing>& b) const { return known() ? b.constant(Tensor::list({*known()})) : list_; }

  friend Length operator+(const Length& a, const Length& c) {
    if (a.known() && c.known()) return checked(a.dim_ + c.dim_);
    return a.is(0) ? c : c.is(0) ? a : computed<ops::Add>(a, c);
  }
  friend Length operator-(const Length& a, const Length& c) {
    if (a.known() && c.known()) return checked(a.dim_ - c.dim_);
    return c.is(0) ? a : computed<ops::Sub>(a, c);
  }
  friend Length operator*(const Length& a, const Length& c) {
    if (a.known() && c.known()) return checked(a.dim_ * c.dim_);
    return a.is(1) ? c : c.is(1) ? a : computed<ops::Mul>(a, c);
  }
  /// By a positive number, towards zero.
  friend Length operator/(const Length& a, const Length& c) {
    if (c.known() && *c.known() <= 0) throw_unsupported("a size would be divided by ", c.dim_);
    if (a.known() && c.known()) return *a.known() / *c.known();
    return c.is(1) ? a : computed<ops::Div>(a, c);
  }
  friend Length at_least(const Length& a, const Length& c) {
    if (a.known() && c.known()) return std::max(*a.known(), *c.known());
    return provably_at_most(c.dim_, a.dim_) ? a : provably_at_most(a.dim_, c.dim_) ? c : computed<ops::Max>(a, c);
  }
  friend Length at_most(const Length& a, const Length& c) {
    if (a.known() && c.known()) return std::min(*a.known(), *c.known());
    return provably_at_most(a.dim_, c.dim_) ? a : provably_at_most(c.dim_, a.dim_) ? c : computed<ops::Min>(a, c);
  }

 private:
  static Length checked(const Dim& dim) {
    if (!dim.is_constant()) throw_unsupported("a size overflows");
    return *dim.constant();
  }

  template <class Op>
  static Length computed(const Length& a, const Length& c) {
    Builder<Sizing>& b = *(a.known() ? c : a).builder_;
    const Value left = a.as_list(b);
    return {b, b(Op{}, left, c.as_list(b))};
  }

  Dim dim_;
  Builder<Sizing>* builder_ = nullptr;
  Value list_;
};

using Lengths = std::vector<Length>;

/// Those from `first` up to but not including `end`.
inline Lengths span_of(const Lengths& all, std::int64_t first, std::int64_t end = to_the_end) {
  end = std::min<std::int64_t>(end, std::ssize(all));
  if (first < 0 || first > end) throw_invalid("axis ", first, " is outside rank ", all.size());
  return {all.begin() + first, all.begin() + end};
}

inline Length volume_of(const Lengths& all, std::int64_t first = 0, std::int64_t end = to_the_end) {
  Length fixed = 1;
  Length open = 1;
  for (const Length& each : span_of(all, first, end)) {
    Length& product = each.known() ? fixed : open;
    product = product * each;
  }
  return open * fixed;
}

/// Reads sizes from tensors, and makes tensors from sizes.
class Sizer {
 public:
  template <class Ops>
  [[gnu::cold, gnu::noinline]] explicit Sizer(const Builder<Ops>& b) : b_(narrowed_to(Sizing(), b)) {}
  Sizer(const Sizer&) = delete;
  Sizer& operator=(const Sizer&) = delete;
  ~Sizer() = default;

  [[gnu::cold, gnu::noinline]] Length size(Value x, std::int64_t axis) {
    if (x.has_rank() && x.dim(axis).is_constant()) return *x.dim(axis).constant();
    if (x != measured_) shape_ = b_(ops::Shape{}, x);
    measured_ = x;
    return {b_, b_(ops::Gather{}, shape_, Ints{x.has_rank() ? positive_axis(axis, x.rank()) : axis})};
  }

  [[gnu::cold, gnu::noinline]] Lengths sizes(Value x) {
    Lengths all;
    for (const std::int64_t axis : axis_range(0, x.rank())) all.push_back(size(x, axis));
    return all;
  }

  /// The elements of a tensor that must have `count`.
  Lengths elements(Value numbers, std::int64_t count) {
    Lengths all;
    if (numbers.is_constant()) {
      for (const std::int64_t number : constant_ints(numbers)) all.emplace_back(number);
      if (std::ssize(all) != count) throw_invalid(numbers.label(), " must have ", count, " elements");
      return all;
    }
    const Value flat = reshape(cast_to(b_, i64, numbers), {count});
    for (const std::int64_t k : axis_range(0, count))
      all.emplace_back(b_, count == 1 ? flat : b_(ops::Gather{}, flat, Ints{k}));
    return all;
  }

  [[gnu::cold, gnu::noinline]] Value list(const Lengths& lengths) {
    Ints numbers;
    for (const Length& each : lengths) {
      if (each.known()) numbers.push_back(*each.known());
    }
    if (numbers.size() == lengths.size()) return b_.constant(Tensor::list(numbers));
    Values parts;
    for (const Length& each : lengths) parts.push_back(each.as_list(b_));
    return parts.size() == 1 ? parts[0] : b_(ops::Concat{.axis = 0}, parts);
  }

  [[gnu::cold, gnu::noinline]] Value scalar(const Length& length) {
    if (length.known()) return b_.constant(Tensor::list({*length.known()}).reshaped({}));
    return b_(ops::Gather{}, length.as_list(b_), 0);
  }

  /// 0, 1, ..., count - 1, with `ones` further axes of size 1 behind.
  Value count_to(const Length& count, std::int64_t ones = 0) {
    return upright(b_(ops::Range{}, 0, scalar(count), 1), ones);
  }

  /// The elements along one axis, with `ones` further axes of size 1 behind.
  Value upright(Value x, std::int64_t ones) {
    if (ones == 0 && x.has_rank() && x.rank() == 1) return x;
    return b_(ops::Reshape{}, x, joined(Ints{-1}, Ints(static_cast<std::size_t>(ones), 1)));
  }

  /// The target is a constant wherever 0 (this axis as it is) and -1 (the rest) can express it for every size.
  [[gnu::cold, gnu::noinline]] Value reshape(Value x, const Lengths& lengths) {
    Ints target;
    std::size_t staying = 0;
    bool may_copy_zero = false;
    bool has_new_zero = false;
    for (const Length& length : lengths) {
      const std::int64_t axis = std::ssize(target);
      const bool stays = x.has_rank() && axis < x.rank() && same_size(x, x.dim(axis), length.dim());
      staying += stays ? 1 : 0;
      may_copy_zero = may_copy_zero || (stays && !never_zero(x, length.dim()));
      has_new_zero = has_new_zero || (!stays && length.is(0));
      target.push_back(length.known().value_or(stays ? 0 : -1));
    }
    if (x.has_rank() && staying == x.shape().size() && staying == lengths.size()) return x;
    const auto open = count_of(target, -1);
    if (!has_new_zero && (open == 0 || (open == 1 && !may_copy_zero))) return b_(ops::Reshape{}, x, target);
    return b_(ops::Reshape{.allowzero = 1}, x, list(lengths));
  }

  /// Indices as i64, with the negative ones counted from `size`.
  Value from_front(Value indices, const Length& size) {
    const Value wide = cast_to(b_, i64, indices);
    const Value is_negative = b_(ops::Less{}, wide, 0);
    return b_(ops::Where{}, is_negative, b_(ops::Add{}, wide, scalar(size)), wide);
  }

  Length from_front(const Length& index, const Length& size) {
    if (index.known()) return *index.known() < 0 ? index + size : index;
    return provably_at_most(0, index.dim()) ? index : Length(b_, from_front(index.as_list(b_), size));
  }

  Value plus(Value x, const Length& amount) { return amount.is(0) ? x : b_(ops::Add{}, x, scalar(amount)); }
  Value times(Value x, const Length& factor) { return factor.is(1) ? x : b_(ops::Mul{}, x, scalar(factor)); }

 private:
  Builder<Sizing> b_;
  Value measured_;
  Value shape_;
};

/// Emits Transpose, unless nothing moves.
inline Value permuted(BuilderBase& b, Value x, const Ints& perm) {
  return std::is_sorted(perm.begin(), perm.end()) ? x : b(ops::Transpose{.perm = perm}, x);
}

}  // namespace opmap::rules::arrays
