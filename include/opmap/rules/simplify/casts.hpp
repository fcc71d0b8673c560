#pragma once

#include "opmap/rewrite/language.hpp"

namespace opmap::rules {
namespace algebra {

inline bool can_skip_dtype(DType from, DType middle, DType to) {
  if (!is_computable(from) || !is_computable(middle) || !is_computable(to)) return false;
  if (is_integer(from) && is_integer(to)) {
    // Integers wrap around, so only the low bits count. A float that is out of range does not wrap.
    if (is_integer(middle) && bit_width(middle) >= bit_width(to)) return true;
    if (is_float(middle) && !holds_all_of(to, from)) return false;
  }
  return holds_all_of(middle, from);
}

}  // namespace algebra

/// cast(x, dtype of x) = x
struct RemoveSameCast {
  static constexpr auto pattern = is<ops::Cast, "cast">(var<"x">);
  static constexpr auto accuracy = Accuracy::exact;
  using emits = OpSet<>;

  static Replacement apply(Builder<emits>&, const auto& match) {
    if (get<"cast">(match)->to != get<"x">(match).dtype()) return refuse("it changes the dtype");
    return get<"x">(match);
  }
};

/// cast_like(x, u) = cast(x, dtype of u)
struct ResolveCastLike {
  static constexpr auto pattern = is<ops::CastLike, "cast">(var<"x">, var<"u">);
  static constexpr auto accuracy = Accuracy::exact;
  using emits = OpSet<ops::Cast>;

  static Replacement apply(Builder<emits>& b, const auto& match) {
    const Node<ops::CastLike> cast = get<"cast">(match);
    const DType to = get<"u">(match).dtype();
    if (to == DType::unknown) return refuse("the dtype to cast to is unknown");
    if (to == get<"x">(match).dtype()) return get<"x">(match);
    return b(ops::Cast{.to = to, .saturate = cast->saturate, .round_mode = cast->round_mode}, get<"x">(match));
  }
};

/// cast(cast(x, a), b) = cast(x, b), if a loses nothing that b keeps
struct MergeCasts {
  static constexpr auto pattern = is<ops::Cast, "outer">(shared(is<ops::Cast, "inner">(var<"x">)));
  static constexpr auto accuracy = Accuracy::exact;
  using emits = OpSet<ops::Cast>;

  static Replacement apply(Builder<emits>& b, const auto& match) {
    const Value x = get<"x">(match);
    const DType middle = get<"inner">(match)->to, to = get<"outer">(match)->to;
    if (!algebra::can_skip_dtype(x.dtype(), middle, to))
      return refuse("casting through ", middle, " may change the result");
    return x.dtype() == to ? x : b(ops::Cast{.to = to}, x);
  }
};

/// where(c, u, f(cast(x))) = where(c, u, f(cast(where(c, 0, x)))), for constants c and x. A Cast of infinity to an
/// integer is not folded, since runtimes differ on it; but as in T5's table of distances, nothing may use that result.
struct FoldCastOfUnusedElements {
  static constexpr auto pattern = is<ops::Cast, "cast">(constant<"x">);
  static constexpr auto accuracy = Accuracy::exact;
  using emits = OpSet<ops::Cast, ops::Where>;

  static Replacement apply(Builder<emits>& b, const auto& match) {
    const Node<ops::Cast> cast = get<"cast">(match);
    const Value x = get<"x">(match);
    if (!is_float(x.dtype()) || !is_integer(cast->to)) return refuse("it does not truncate");
    Value y = cast.output();
    std::optional<AnyNode> user = sole_user(y);
    for (; user && is_any<ops::Add, ops::Sub, ops::Mul, ops::Min, ops::Max>(*user); user = sole_user(y))
      y = user->output();
    if (!user || !user->is<ops::Where>() || !user->input(0).is_constant() || !same_shape(x, user->output()))
      return refuse("no constant condition picks among its elements");
    const auto condition = b.term(user->input(0));
    const Value y_used = (y == user->input(1) ? where(condition, x, 0) : where(condition, 0, x)).to(cast->to);
    if (!y_used.is_constant()) return refuse("an element that is used does not fit");
    return y_used;
  }
};

}  // namespace opmap::rules
