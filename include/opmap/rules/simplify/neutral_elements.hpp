#pragma once

// Identities of elementwise ops.

#include "opmap/rewrite/language.hpp"
#include "opmap/rules/simplify/operands.hpp"

namespace opmap::rules {
namespace algebra {

/// Whether something may divide by it, and so tell -0 from 0.
inline bool sign_of_zero_shows(Value value) {
  const auto passes = [](const AnyNode& user) {
    return is_any<ops::Mul, ops::Div, ops::Neg, ops::Sqrt, ops::Cast, ops::Concat, ops::Where, ops::Sin, ops::Tanh,
                  ops::Floor, ops::Ceil, ops::Round>(user);
  };
  const auto divides = [](const AnyNode& user, Value v) {
    return user.is<ops::Reciprocal>() || (user.is<ops::Div>() && user.input(1) == v) ||
           (user.is<ops::Pow>() && user.input(0) == v && uniform_value(user.input(1)).value_or(-1) < 0);
  };
  return flows_into(value, passes, divides, true);
}

template <class Op>
inline constexpr auto applied_twice = is<Op>(shared(named<"once">(is<Op>(var<"x">))));

}  // namespace algebra

/// x + 0 = x - 0 = x 1 = x / 1 = x ^ 1 = x, and likewise for And, Or and Xor
struct RemoveNeutralOperand {
  static constexpr auto x = var<"x">;
  static constexpr auto zero = algebra::all_zeros;
  static constexpr auto one = algebra::all_ones;
  static constexpr auto pattern =
      named<"y">(either(is<ops::Add>(x, zero), is<ops::Sub>(x, zero), is<ops::Mul>(x, one), is<ops::Div>(x, one),
                        is<ops::Pow>(x, one), is<ops::And>(x, one), is<ops::Or>(x, zero), is<ops::Xor>(x, zero)));
  using emits = OpSet<>;

  static Replacement apply(Builder<emits>&, const auto& match) {
    const Value y = get<"y">(match);
    if (!broadcasts_into(get<"e">(match), get<"x">(match))) return refuse("the neutral operand may broadcast x");
    if (is_float(y.dtype()) && comes_from<ops::Add, ops::Sub>(y) && algebra::sign_of_zero_shows(y))
      return refuse("it may turn -0 into 0, which a division shows");
    return get<"x">(match);
  }
};

/// x and false = false; x or true = true
struct KeepAbsorbingOperand {
  static constexpr auto pattern =
      either(is<ops::And>(var<"x">, algebra::all_zeros), is<ops::Or>(var<"x">, algebra::all_ones));
  static constexpr auto accuracy = Accuracy::exact;
  using emits = OpSet<>;

  static Replacement apply(Builder<emits>&, const auto& match) {
    if (!broadcasts_into(get<"x">(match), get<"e">(match))) return refuse("x may broadcast the other operand");
    return get<"e">(match);
  }
};

/// f(f(x)) = x, for Neg, Not and BitwiseNot
struct CancelInvolution {
  static constexpr auto pattern = either(algebra::applied_twice<ops::Neg>, algebra::applied_twice<ops::Not>,
                                         algebra::applied_twice<ops::BitwiseNot>);
  static constexpr auto accuracy = Accuracy::exact;
  using emits = OpSet<>;
  static Replacement apply(Builder<emits>&, const auto& match) { return get<"x">(match); }
};

/// f(f(x)) = f(x), for Abs, Sign, Floor, Ceil and Round; f(x, x) = x, for And, Or, Max and Min
struct RemoveIdempotentOp {
  static constexpr auto once = var<"once">;
  static constexpr auto pattern =
      either(algebra::applied_twice<ops::Abs>, algebra::applied_twice<ops::Sign>, algebra::applied_twice<ops::Floor>,
             algebra::applied_twice<ops::Ceil>, algebra::applied_twice<ops::Round>, is<ops::And>(once, once),
             is<ops::Or>(once, once), is<ops::Max>(once, once), is<ops::Min>(once, once));
  static constexpr auto accuracy = Accuracy::exact;
  using emits = OpSet<>;
  static Replacement apply(Builder<emits>&, const auto& match) { return get<"once">(match); }
};

/// where(true, x, u) = where(false, u, x) = where(c, x, x) = x
struct RemoveDecidedWhere {
  static constexpr auto pattern = either(is<ops::Where>(algebra::all_ones, var<"x">, var<"u">),
                                         is<ops::Where>(algebra::all_zeros, var<"u">, var<"x">),
                                         is<ops::Where>(var<"e">, var<"x">, named<"u">(var<"x">)));
  static constexpr auto accuracy = Accuracy::exact;
  using emits = OpSet<>;

  static Replacement apply(Builder<emits>&, const auto& match) {
    const Value x = get<"x">(match);
    if (!broadcasts_into(get<"e">(match), x) || !broadcasts_into(get<"u">(match), x))
      return refuse("the other operands may broadcast the chosen one");
    return x;
  }
};

/// where(not c, x, u) = where(c, u, x)
struct SwapWhereBranches {
  static constexpr auto pattern = is<ops::Where>(shared(is<ops::Not>(var<"c">)), var<"x">, var<"u">);
  static constexpr auto accuracy = Accuracy::exact;
  using emits = OpSet<ops::Where>;

  static Replacement apply(Builder<emits>& b, const auto& match) {
    return b(ops::Where{}, get<"c">(match), get<"u">(match), get<"x">(match));
  }
};

/// x + (-u) = x - u; x - (-u) = x + u
struct AbsorbNegation {
  static constexpr auto pattern =
      either(is<ops::Add, "sum">(var<"x">, is<ops::Neg>(var<"u">)), is<ops::Sub>(var<"x">, is<ops::Neg>(var<"u">)));
  static constexpr auto accuracy = Accuracy::exact;
  using emits = OpSet<ops::Add, ops::Sub>;

  static Replacement apply(Builder<emits>& b, const auto& match) {
    const Value x = get<"x">(match), u = get<"u">(match);
    return get_if<"sum">(match) ? b(ops::Sub{}, x, u) : b(ops::Add{}, x, u);
  }
};

/// x (1 / u) = x / u
struct AbsorbReciprocal {
  static constexpr auto pattern =
      is<ops::Mul, "product">(var<"x">, either(is<ops::Reciprocal>(var<"u">), is<ops::Div>(scalar(1), var<"u">)));
  using emits = OpSet<ops::Div>;

  static Replacement apply(Builder<emits>& b, const auto& match) {
    if (!is_float(get<"u">(match).dtype())) return refuse("in integers, 1 / u is rounded");
    if (algebra::last_digit_shows(get<"product">(match).output())) return refuse("the result is rounded or compared");
    return b(ops::Div{}, get<"x">(match), get<"u">(match));
  }
};

}  // namespace opmap::rules
