#pragma once

// Ops whose result follows from each element's position.

#include "opmap/rewrite/language.hpp"
#include "opmap/rules/decompose/lengths.hpp"

namespace opmap {
namespace rules::arrays {

using Masking = SizingAnd<ops::Equal, ops::Unsqueeze>;

/// For each row of a matrix, the column in which diagonal `k` meets it, as a matrix of one column.
inline Value diagonal_columns(Sizer& s, const Length& rows, const Length& k) {
  constexpr std::int64_t beyond_any = std::int64_t{1} << 60;  // so that the sum cannot overflow
  const Value numbers = s.count_to(rows, 1);
  return s.plus(numbers, at_most(at_least(k, -beyond_any), beyond_any));
}

}  // namespace rules::arrays

namespace rules {

/// triu(x, k)[i, j] = j < i + k ? 0 : x[i, j], and tril(x, k)[i, j] = i + k < j ? 0 : x[i, j]
struct TriluAsWhere {
  static constexpr auto accuracy = Accuracy::exact;
  using emits = arrays::Sizing;
  static Replacement apply(Builder<emits>& b, Node<ops::Trilu> trilu) {
    using namespace arrays;
    Sizer s(b);
    const Value x = trilu.input(0);
    const Length k = trilu.input(1) ? s.elements(trilu.input(1), 1)[0] : Length(0);
    const Value edge = diagonal_columns(s, s.size(x, -2), k);
    const Value j = s.count_to(s.size(x, -1));
    const Value is_outside = trilu->upper != 0 ? b(ops::Less{}, j, edge) : b(ops::Less{}, edge, j);
    return b(ops::Where{}, is_outside, zero_of(x.dtype()), x);
  }
};

/// eye_like<k>(x)[i, j] = (j == i + k)
struct EyeLikeAsEqual {
  static constexpr auto accuracy = Accuracy::exact;
  using emits = arrays::Masking;
  static Replacement apply(Builder<emits>& b, Node<ops::EyeLike> eye) {
    using namespace arrays;
    Sizer s(b);
    const Value x = eye.input(0);
    const Value edge = diagonal_columns(s, s.size(x, 0), eye->k);
    return cast_to(b, eye->dtype.value_or(x.dtype()), b(ops::Equal{}, s.count_to(s.size(x, 1)), edge));
  }
};

/// one_hot(i, depth, [off, on])[j] = (j == i or j == i + depth) ? on : off
struct OneHotAsWhere {
  static constexpr auto accuracy = Accuracy::exact;
  using emits = arrays::Masking;
  static Replacement apply(Builder<emits>& b, Node<ops::OneHot> node) {
    using namespace arrays;
    Sizer s(b);
    const Value indices = node.input(0);
    const std::int64_t axis = positive_axis(node->axis, indices.rank() + 1);
    const Length depth = s.elements(node.input(1), 1)[0];
    const Value chosen = b(ops::Unsqueeze{}, s.from_front(indices, depth), Ints{axis});
    const Value is_hot = b(ops::Equal{}, chosen, s.count_to(depth, indices.rank() - axis));
    const Value on = b(ops::Gather{}, node.input(2), 1);
    return b(ops::Where{}, is_hot, on, b(ops::Gather{}, node.input(2), 0));
  }
};

/// range(start, limit, delta) = cast(range(...)), computed in the stash type, for 16-bit floats
struct RangeInStashType {
  static constexpr auto accuracy = Accuracy::exact;
  using emits = OpSet<ops::Cast, ops::Range>;
  static Replacement apply(Builder<emits>& b, Node<ops::Range> range) {
    const DType dtype = range.input(0).dtype();
    if ((dtype != f16 && dtype != bf16) || dtype == range->stash_type) return refuse("it computes in its own dtype");
    Values wide;
    for (const Value input : range.inputs()) wide.push_back(b(ops::Cast{.to = range->stash_type}, input));
    return b(ops::Cast{.to = dtype}, b(ops::Range{}, wide));
  }
};

/// range(start, limit, delta) = start + the running sum of as many deltas, for integers and a constant delta
struct RangeAsCumSum {
  static constexpr auto accuracy = Accuracy::exact;
  using emits = OpSet<ops::Add, ops::Sub, ops::Div, ops::Max, ops::Cast, ops::Reshape, ops::Expand, ops::CumSum>;
  static Replacement apply(Builder<emits>& b, Node<ops::Range> range) {
    const DType dtype = range.input(0).dtype();
    if (!is_integer(dtype)) return refuse("a running sum of floats would drift");
    const auto delta = range.input(2).constant().at<std::int64_t>(0);
    const Value start = cast_to(b, i64, range.input(0));
    const Value distance = b(ops::Sub{}, cast_to(b, i64, range.input(1)), start);
    const Value steps = b(ops::Div{}, b(ops::Add{}, distance, delta > 0 ? delta - 1 : delta + 1), delta);
    const Value deltas = b(ops::Expand{}, Ints{delta}, b(ops::Reshape{}, b(ops::Max{}, steps, 0), Ints{1}));
    return cast_to(b, dtype, b(ops::Add{}, b(ops::CumSum{.exclusive = 1}, deltas, 0), start));
  }
};

}  // namespace rules
}  // namespace opmap
