#pragma once

// What LiteRT's kernels take, and the standard nodes on which they compute what ONNX does.

#include "opmap/litert/infinities.hpp"
#include "opmap/litert/integer_kernels.hpp"

namespace opmap::litert {

constexpr DTypeSet dtypes_of(Takes takes) {
  if (takes == Takes::floats) return {f32};
  if (takes == Takes::floats_and_i32) return {f32, i32};
  if (takes == Takes::numbers) return {f32, i32, i64};
  return takes == Takes::bools ? DTypeSet{boolean} : DTypeSet{f32, i32, i64, boolean};
}

/// Most kernels fail on an empty tensor, and XNNPACK takes a slice that ends at 0 for the whole axis.
inline constexpr Limit with_elements = limit::where("no tensor is empty", [](const AnyNode& node) {
  const auto is_empty = [](Value x) { return x && x.has_rank() && lists::is_in(x.shape(), Dim(0)); };
  if (query::is_any<Concatenation, Shape, BroadcastTo, Reshape, Gather, Cast>(node)) return true;
  return !lists::any_of(node.inputs(), is_empty) && !lists::any_of(node.outputs(), is_empty);
});

template <FixedString... Ports>
inline constexpr auto i32_lists = limit::all(limit::dtype<Ports>({i32})..., limit::rank<Ports>(1, 1)...);

template <FixedString... Ports>
inline constexpr auto scalars = limit::all(limit::rank<Ports>(0, 0)...);

inline constexpr Limit bias_is_a_row = limit::where("its bias has an element for each unit", [](const AnyNode& node) {
  return !node.input(2) || (node.input(2).rank() == 1 && node.input(2).dim(0) == node.input(1).dim(0));
});

/// Whether each amount of a pad is at least 0, and less than its axis if it `mirrors`. A computed one fails in the run.
inline bool pads_within(const AnyNode& pad, bool mirrors) {
  const Ints amounts = pad.input(1).is_constant() ? query::constant_ints(pad.input(1)) : Ints();
  for (std::int64_t k = 0; const std::int64_t amount : amounts) {
    const Dim& size = pad.input(0).dim(k++ / 2);
    if (amount < 0 || (mirrors && amount > 0 && provably_at_most(size, amount))) return false;
  }
  return true;
}

inline constexpr auto paddings = limit::all(limit::dtype<"paddings">({i32}), limit::rank<"paddings">(2, 2),
                                            limit::where("it neither crops, nor mirrors twice", [](const AnyNode& pad) {
                                              return pads_within(pad, pad.is<MirrorPad>());
                                            }));

/// What a kernel demands of its operands, beyond its `Builtin`.
template <class Op>
inline constexpr auto operands = limit::all();

// clang-format off
template <> inline constexpr auto operands<BatchMatMul> = limit::rank(2, 5);
template <> inline constexpr auto operands<BroadcastTo> = i32_lists<"shape">;
template <> inline constexpr auto operands<CumSum> = limit::dtype<"axis">({i32});
template <> inline constexpr auto operands<ExpandDims> = limit::all(i32_lists<"axis">, limit::size<"axis">(0, 1, 1));
template <> inline constexpr auto operands<FullyConnected> = limit::all(limit::rank<"w">(2, 2), bias_is_a_row);
template <> inline constexpr auto operands<Pow> = limit::dtype({f32});
template <> inline constexpr auto operands<Range> = scalars<"x", "limit", "delta">;
template <> inline constexpr auto operands<Reshape> = i32_lists<"shape">;
template <> inline constexpr auto operands<StridedSlice> = i32_lists<"begin", "end", "strides">;
template <> inline constexpr auto operands<Tile> = i32_lists<"multiples">;
template <> inline constexpr auto operands<TopK> = limit::dtype<"k">({i32});
template <> inline constexpr auto operands<TransposeConv> = limit::all(i32_lists<"shape">, limit::constant<"shape">);
template <> inline constexpr auto operands<UpdateSlice> = i32_lists<"start">;
template <class Op> requires OpSet<Mean, ReduceMax, ReduceMin, ReduceProd, Sum>::contains<Op> inline constexpr auto operands<Op> = i32_lists<"axes">;
template <class Op> requires OpSet<ArgMax, ArgMin>::contains<Op> inline constexpr auto operands<Op> = limit::dtype<"axis">({i32});
template <class Op> requires OpSet<Pad, PadWithValue, MirrorPad>::contains<Op> inline constexpr auto operands<Op> = paddings;
template <class Op> requires OpSet<ResizeBilinear, ResizeNearest>::contains<Op> inline constexpr auto operands<Op> = i32_lists<"size">;
// clang-format on

template <class Op>
struct Kernels {
  static constexpr auto limits =
      limit::all(limit::dtype<"x">(dtypes_of(Op::builtin.takes)), limit::dtype(dtypes_of(Takes::all)),
                 limit::rank(0, Op::builtin.max_rank), operands<Op>, with_elements);
  static constexpr Cost cost{Op::builtin.runs == Runs::delegated ? 1.0 : 2.0, {{i32, 2}, {i64, 2}, {boolean, 2}}};
  static constexpr std::optional<IntegerKernel> quantized = integer_kernel<Op>();
};

inline constexpr Limit two_numbers =
    limit::where("it has two operands, and need not keep NaN",
                 [](const AnyNode& node) { return node.input_count() == 2 && !has_poles(node); });

inline constexpr Limit plain_table =
    limit::where("i8 is only the dtype of a constant table", [](const AnyNode& gather) {
      return gather.input(1).dtype() != i8 && (gather.input(0).dtype() != i8 || gather.input(0).is_constant());
    });

inline constexpr Limit listed_axes = limit::where("it lists its axes", [](const AnyNode& node) {
  return node.input(1) && never_zero(node.input(1), node.input(1).dim(0));
});

inline constexpr Limit with_bias =
    limit::where("it has a bias", [](const AnyNode& node) { return node.input_count() == 3; });

/// XNNPACK lacks GATHER and BROADCAST_TO, but has the slice or the product that does the same to static floats.
inline constexpr Limit without_delegated_form =
    limit::where("XNNPACK has no other form of it", [](const AnyNode& node) {
      const Value x = node.input(0), y = node.output(), second = node.input(1);
      const bool is_static = x.has_rank() && y.has_rank() && static_sizes(x.shape()) && static_sizes(y.shape());
      if (!is_static || x.dtype() != f32 || !second.is_constant() || has_infinity(x)) return true;
      return node.is<ops::Gather>() && second.constant().size() != 1;
    });

}  // namespace opmap::litert
