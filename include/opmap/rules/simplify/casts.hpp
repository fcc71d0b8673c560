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

}  // namespace opmap::rules
