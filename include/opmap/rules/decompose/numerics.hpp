#pragma once

// Series, and the precautions that keep a decomposition's digits.

#include <limits>
#include <vector>

#include "opmap/rewrite/language.hpp"
#include "opmap/rules/simplify/operands.hpp"

namespace opmap::rules {

inline constexpr double inf = std::numeric_limits<double>::infinity();

/// c[0] + c[1] x + c[2] x^2 + ..., of at least two terms
template <class Ops>
Term<Ops> polynomial(const Term<Ops>& x, const std::vector<double>& c) {
  auto sum = x * c.back();
  for (std::size_t k = c.size() - 2; k > 0; --k) sum = (sum + c[k]) * x;
  return sum + c[0];
}

/// log(1 + e), for a finite e above -1. The last term gives back what rounding 1 + e takes from a small e.
template <class Ops>
Term<Ops> log_of_one_plus(const Term<Ops>& e) {
  const auto u = e + 1;
  const auto lost = (e - (u - 1)) / u;
  return log(u) + lost;
}

/// x + 0, which turns -0 into 0. The operator would add no node for it.
template <class Ops>
Term<Ops> without_negative_zero(const Term<Ops>& x) {
  return x.through(ops::Add{}, 0);
}

/// For a decomposition that is exact only to the rounding of 1. Throws, and so refuses, if `y` or a multiple of it
/// reaches a divisor or a logarithm within `steps` nodes.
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

/// x, at least as f32, for a decomposition that may miss a whole result by its last digit. If the result of `node` is
/// then truncated, the dtype is so much wider that the cast back restores that digit.
template <class Ops>
Term<Ops> widened_for(const Term<Ops>& x, const AnyNode& node) {
  if (bit_width(x.dtype()) < 32 || !algebra::is_soon_truncated(node.output())) return x.widened();
  if (x.dtype() == f64) throw_unsupported("its result is cut to a whole number, which the last digit may change");
  return x.to(f64);
}

}  // namespace opmap::rules
