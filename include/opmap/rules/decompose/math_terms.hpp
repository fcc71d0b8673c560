#pragma once

// Lets a route be written as its equation: `1 / (exp(-x) + 1)`. Every operator adds one node, whose op must be in the
// route's `emits`. A number takes the dtype of the term beside it.

#include <cmath>
#include <limits>
#include <vector>

#include "opmap/rewrite/language.hpp"
#include "opmap/rules/decompose/helpers.hpp"
#include "opmap/rules/simplify/operands.hpp"

namespace opmap::rules {
namespace math {

inline constexpr double endless = std::numeric_limits<double>::infinity();

/// A value or a number.
class Operand {
 public:
  [[gnu::cold, gnu::noinline]] Operand(Value value) : value_(value) {}
  [[gnu::cold, gnu::noinline]] Operand(double number) : number_(number) {}

  [[nodiscard]] Value value() const { return value_; }

  /// The number. Throws, and so refuses, if `dtype` cannot hold it.
  [[nodiscard]] Tensor as(DType dtype) const {
    Tensor typed = Tensor::scalar(dtype, number_);
    const bool fits = is_float(dtype) ? std::isinf(typed.at(0)) == std::isinf(number_) : typed.at(0) == number_;
    if (!fits) throw_unsupported(number_, " does not fit ", dtype);
    return typed;
  }

 private:
  Value value_;
  double number_ = 0;
};

/// A value, with the builder that adds the nodes which read it. It is marked cold, which has the many routes that use
/// it optimized for size, in much less time.
class Term : public Value {
 public:
  [[gnu::cold, gnu::noinline]] Term(BuilderBase& b, Value value) : Value(value), b_(&b) {}

  /// Another value or a number, as a term.
  [[nodiscard, gnu::cold, gnu::noinline]] Term beside(const Operand& other) const {
    return {*b_, other.value() ? other.value() : b_->constant(other.as(dtype()))};
  }
  [[nodiscard, gnu::cold, gnu::noinline]] Term beside(const Tensor& tensor) const {
    return {*b_, b_->constant(tensor)};
  }

  /// op(this, more...)
  template <class... More>
  [[nodiscard, gnu::cold, gnu::noinline]] Term through(OpArgument op, const More&... more) const {
    return {*b_, (*b_)(op, value(), more...)};
  }

  template <class Op>
  [[nodiscard, gnu::cold, gnu::noinline]] Term with(const Operand& other) const {
    return through(Op{}, beside(other).value());
  }

  /// Emits Cast, unless it has that dtype.
  [[nodiscard, gnu::cold, gnu::noinline]] Term as(DType to) const { return {*b_, cast_to(*b_, to, *this)}; }

  /// Floats of fewer than 32 bits as f32. Emits Cast.
  [[nodiscard]] Term wide() const { return is_integer(dtype()) || dtype() == f64 ? *this : as(f32); }

  [[nodiscard]] Value value() const { return *this; }

 private:
  BuilderBase* b_;
};

inline Term operator+(const Term& x, const Operand& y) { return x.with<ops::Add>(y); }
inline Term operator-(const Term& x, const Operand& y) { return x.with<ops::Sub>(y); }
inline Term operator*(const Term& x, const Operand& y) { return x.with<ops::Mul>(y); }
inline Term operator/(const Term& x, const Operand& y) { return x.with<ops::Div>(y); }
inline Term operator<(const Term& x, const Operand& y) { return x.with<ops::Less>(y); }
inline Term operator<=(const Term& x, const Operand& y) { return x.with<ops::LessOrEqual>(y); }
inline Term operator&(const Term& x, const Operand& y) { return x.with<ops::And>(y); }
inline Term operator|(const Term& x, const Operand& y) { return x.with<ops::Or>(y); }
inline Term equals(const Term& x, const Operand& y) { return x.with<ops::Equal>(y); }
inline Term max(const Term& x, const Operand& y) { return x.with<ops::Max>(y); }
inline Term min(const Term& x, const Operand& y) { return x.with<ops::Min>(y); }
inline Term pow(const Term& x, const Operand& y) { return x.with<ops::Pow>(y); }

inline Term operator-(double x, const Term& y) { return y.beside(x) - y; }
inline Term operator/(double x, const Term& y) { return y.beside(x) / y; }
inline Term operator<(double x, const Term& y) { return y.beside(x) < y; }

inline Term operator-(const Term& x) { return x.through(ops::Neg{}); }
inline Term operator~(const Term& x) { return x.through(ops::Not{}); }
inline Term abs(const Term& x) { return x.through(ops::Abs{}); }
inline Term exp(const Term& x) { return x.through(ops::Exp{}); }
inline Term floor(const Term& x) { return x.through(ops::Floor{}); }
inline Term log(const Term& x) { return x.through(ops::Log{}); }
inline Term relu(const Term& x) { return x.through(ops::Relu{}); }
inline Term sigmoid(const Term& x) { return x.through(ops::Sigmoid{}); }
inline Term sqrt(const Term& x) { return x.through(ops::Sqrt{}); }
inline Term tanh(const Term& x) { return x.through(ops::Tanh{}); }
inline Term square(const Term& x) { return x * x; }

inline Term clip(Term x, double low, double high) {
  return x.through(ops::Clip{}, x.beside(low).value(), x.beside(high).value());
}

/// condition ? yes : no, of which at least one is a value
inline Term pick(Term condition, const Operand& yes, const Operand& no) {
  const Term typed = condition.beside(yes.value() ? yes : no);
  return condition.through(ops::Where{}, typed.beside(yes).value(), typed.beside(no).value());
}

/// c[0] + c[1] x + c[2] x^2 + ..., of at least two terms. Emits Mul and Add.
inline Term polynomial(Term x, const std::vector<double>& c) {
  Term sum = x * c.back();
  for (std::size_t k = c.size() - 2; k > 0; --k) sum = (sum + c[k]) * x;
  return sum + c[0];
}

/// log(1 + e), for a finite e above -1. The last term gives back what rounding 1 + e takes from a small e.
/// Emits Add, Sub, Div and Log.
inline Term log_of_one_plus(Term e) {
  const Term u = e + 1;
  const Term lost = (e - (u - 1)) / u;
  return log(u) + lost;
}

/// The elements from `first` up to but not including `end` along one axis. Emits Slice.
inline Term part_of(Term x, std::int64_t axis, std::int64_t first,
                    std::int64_t end = std::numeric_limits<std::int64_t>::max()) {
  return x.through(ops::Slice{}, Ints{first}, Ints{end}, Ints{axis});
}

/// x.dim(axis), as an i64 scalar or list of one. Emits Shape and Gather.
inline Term size_along(Term x, std::int64_t axis, bool as_list = false) {
  const auto number = [&](std::int64_t n) { return x.beside(Tensor::of(i64, as_list ? Ints{1} : Ints{}, Ints{n})); };
  if (const auto size = x.dim(axis).constant()) return number(*size);
  return x.through(ops::Shape{}).through(ops::Gather{}, number(axis).value());
}

/// 0, 1, ..., x.dim(axis) - 1. Emits Shape, Gather and Range.
inline Term positions_along(Term x, std::int64_t axis) {
  const Term size = size_along(x, axis);
  return size.beside(0).through(ops::Range{}, size.value(), size.beside(1).value());
}

/// A list, lined up with `axis` of a tensor of that rank. Emits Unsqueeze.
inline Term lined_up(Term list, std::int64_t axis, std::int64_t rank) {
  return axis + 1 >= rank ? list : list.through(ops::Unsqueeze{}, axis_range(1, rank - axis));
}

/// For a route that is exact only to the rounding of 1. Throws, and so refuses, if `y` or a multiple of it reaches a
/// divisor or a logarithm within `steps` nodes.
inline void require_small_errors_to_stay_small(Value y, int steps = 6) {
  for (const AnyNode& user : y.users()) {
    if ((user.is<ops::Div>() && user.input(1) == y) || is_any<ops::Reciprocal, ops::Log>(user))
      throw_unsupported("it loses digits near zero, which ", user.op_name(), " would show");
    const bool stays_near_zero =
        only(Work::selects, user) || is_any<ops::Abs, ops::Cast, ops::Concat, ops::Div, ops::Mul, ops::Neg,
                                            ops::ReduceMean, ops::ReduceSum, ops::Sqrt>(user);
    if (stays_near_zero && steps > 1) require_small_errors_to_stay_small(user.output(), steps - 1);
  }
}

/// x, at least as f32, for a route that may miss a whole result by its last digit. If the result of `node` is then
/// truncated, in a dtype so much wider that the cast back restores it. Emits Cast.
inline Term wide_for(Term x, const AnyNode& node) {
  if (bit_width(x.dtype()) < 32 || !algebra::is_soon_truncated(node.output())) return x.wide();
  if (x.dtype() == f64) throw_unsupported("its result is cut to a whole number, which the last digit may change");
  return x.as(f64);
}

}  // namespace math

inline math::Term term_of(BuilderBase& b, Value value) { return {b, value}; }

}  // namespace opmap::rules
