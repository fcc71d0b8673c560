#pragma once

#include "opmap/rewrite/language.hpp"
#include "opmap/rewrite/value_range.hpp"

namespace opmap::rules {

/// cast_like(x, y) = cast(x, dtype of y)
struct CastLikeAsCast {
  static constexpr auto accuracy = Accuracy::exact;
  using emits = OpSet<ops::Cast>;
  static Replacement apply(Builder<emits>& b, Node<ops::CastLike> cast) {
    const DType to = cast.input(1).dtype();
    if (to == DType::unknown) return refuse("the dtype to cast to is unknown");
    if (to == cast.input(0).dtype()) return cast.input(0);
    return b(ops::Cast{.to = to, .saturate = cast->saturate, .round_mode = cast->round_mode}, cast.input(0));
  }
};

/// number(c) = c ? 1 : 0
struct CastFromBoolAsWhere {
  static constexpr bool is_special_case = true;
  static constexpr auto accuracy = Accuracy::exact;
  using emits = OpSet<ops::Where>;
  static Replacement apply(Builder<emits>& b, Node<ops::Cast> cast) {
    if (cast.input(0).dtype() != boolean || !(is_float(cast->to) || is_integer(cast->to)))
      return refuse("it is not from bool to a number");
    return where(b.term(cast.input(0)), b.term(1, cast->to), 0);
  }
};

/// bool(x) = not (x == 0)
struct CastToBoolViaEqual {
  static constexpr bool is_special_case = true;
  static constexpr auto accuracy = Accuracy::exact;
  using emits = OpSet<ops::Equal, ops::Not>;
  static Replacement apply(Builder<emits>& b, Node<ops::Cast> cast) {
    const auto x = b.term(cast.input(0));
    if (cast->to != boolean || !(is_float(x.dtype()) || is_integer(x.dtype())))
      return refuse("it is not from a number to bool");
    return ~equal(x, 0);
  }
};

/// cast(u8(x)) = cast(i32(x) mod 256)
struct CastPastUint8 {
  static constexpr bool is_special_case = true;
  static constexpr auto accuracy = Accuracy::exact;
  using emits = OpSet<ops::Cast, ops::Mod>;
  static Replacement apply(Builder<emits>& b, Node<ops::Cast> cast) {
    const auto narrowing = cast.input(0).produced_by<ops::Cast>();
    if (!narrowing || cast.input(0).dtype() != u8 || !is_computable(cast->to))
      return refuse("it does not read a Cast to u8");
    const Value x = narrowing->input(0);
    const auto whole = b.term(x).to(i32);
    const bool fits = holds_range(u8, RangeFinder().of(x));
    return (fits ? whole : whole.through(ops::Mod{}, b.term(256, i32))).to(cast->to);
  }
};

/// bit_cast(x) = cast(x), between integers of one width
struct BitCastAsCast {
  static constexpr bool is_special_case = true;
  static constexpr auto accuracy = Accuracy::exact;
  using emits = OpSet<ops::Cast>;
  static Replacement apply(Builder<emits>& b, Node<ops::BitCast> cast) {
    const DType from = cast.input(0).dtype();
    if (from == cast->to) return cast.input(0);
    if (!(is_integer(from) || from == boolean) || !is_integer(cast->to) || bit_width(from) != bit_width(cast->to))
      return refuse("only between integers of one width does a cast keep the bits");
    return b.term(cast.input(0)).to(cast->to);
  }
};

/// dropout(x) = x with a mask of true, unless it drops something
struct DropoutAsNothing {
  static constexpr auto accuracy = Accuracy::exact;
  using emits = OpSet<ops::Shape, ops::Expand>;
  static Replacement apply(Builder<emits>& b, Node<ops::Dropout> node) {
    const Value x = node.input(0);
    if (node.input(2) && single_number(node.input(2)) != 0 && single_number(node.input(1)) != 0)
      return refuse("it may be in training mode, where it is random");
    if (!node.output(1)) return x;
    return {x, b.term(1, boolean).through(ops::Expand{}, b.term(ops::Shape{}, x))};
  }
};

}  // namespace opmap::rules
