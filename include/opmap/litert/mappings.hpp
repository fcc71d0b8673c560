#pragma once

// The mappings that are more than a MapTo.

#include <bit>
#include <limits>
#include <utility>

#include "opmap/litert/references.hpp"

namespace opmap::litert {

/// x w = fully_connected(x, w') for a constant matrix w, and else batch_matmul(x, w)
struct MatMulToProduct {
  using emits = OpSet<FullyConnected, BatchMatMul>;
  static Replacement apply(Builder<emits>& b, Node<ops::MatMul> product) {
    const Value x = product.input(0), w = product.input(1);
    if (x.rank() < 2 || w.rank() < 2) return refuse("an operand is a vector");
    if (!w.is_constant() || w.rank() > 2) return b(BatchMatMul{}, x, w);
    const Value rows = b.constant(b.compute(ops::Transpose{.perm = Ints{1, 0}}, w).constant(), w);
    return b(FullyConnected{.keep_num_dims = x.rank() > 2}, x, rows);
  }
};

/// pad(x, [before..., after...]) = pad(x, [[before, after]...]). LiteRT does not crop, so a slice does that.
struct PadToRows {
  using emits = JoinOps<OpSet<Pad, PadWithValue, MirrorPad, ops::Cast, ops::Reshape, ops::Transpose>,
                        OpSet<ops::Max, ops::Sub, ops::Shape, ops::Slice>>;
  static Replacement apply(Builder<emits>& b, Node<ops::Pad> pad) {
    const Value x = pad.input(0), fill = pad.input(2);
    if (pad.input(3)) return refuse("it lists its axes");
    const auto is_no_crop = [&](const Dim& amount) { return query::at_most(x, 0, amount); };
    const bool may_crop =
        !lists::all_of(query::known_elements(pad.input(1)).value_or(opmap::Shape{Dim(-1)}), is_no_crop);
    if (may_crop && pad.input(1).is_constant()) return refuse("it crops");
    if (pad->mode != "constant" && (pad->mode != "reflect" || may_crop)) return refuse("its mode is ", pad->mode);

    const auto amounts = b.term(as_index(b, pad.input(1), Port::Role::sizes));
    const auto added = may_crop ? max(amounts, 0) : amounts;
    const auto rows = added.through(ops::Reshape{.allowzero = 1}, Ints{2, x.rank()}).transpose({1, 0});
    if (pad->mode == "reflect") return b(MirrorPad{}, x, rows);
    const auto y = b.term(!fill || Operand(fill).is(0) ? b(Pad{}, x, rows) : b(PadWithValue{}, x, rows, fill));
    if (!may_crop) return y;
    const auto cuts = (added - amounts).to(i64);
    const auto ends = y.through(ops::Shape{}) - cuts.slice(0, x.rank());
    return y.through(ops::Slice{}, cuts.slice(0, 0, x.rank()), ends, none, Ints(x.shape().size(), 1));
  }
};

/// x^2 = square(x)
struct PowToSquare {
  using emits = OpSet<Square>;
  static Replacement apply(Builder<emits>& b, Node<ops::Pow> power) {
    const Value x = power.input(0), exponent = power.input(1);
    if (query::single_number(exponent) != 2 || exponent.rank() > x.rank()) return refuse("the exponent is not 2");
    return b(Square{}, x);
  }
};

/// nonzero(x) = where(x != 0)'
struct NonZeroToWhere {
  using emits = OpSet<Where, ops::Cast, ops::Transpose>;
  static Replacement apply(Builder<emits>& b, Node<ops::NonZero> node) {
    if (node.input(0).rank() == 0) return refuse("it reads a scalar");
    return b.term(node.input(0)).to(boolean).through(Where{}).transpose({1, 0});
  }
};

/// range(a, b, c) = range(a, max(a, b), c), or with the minimum for a negative c. RANGE fails where it would go
/// backwards.
struct RangeToRange {
  using emits = OpSet<Range, ops::Reshape, ops::Concat, ops::Max, ops::Min, ops::Less, ops::Where>;
  static Replacement apply(Builder<emits>& b, Node<ops::Range> range) {
    const auto scalar = [&](std::size_t k) { return b.term(range.input(k)).reshape({}); };
    const auto start = scalar(0), limit = scalar(1), delta = scalar(2);
    const auto end = [&] {
      if (!delta.is_constant()) return where(delta < 0, min(start, limit), max(start, limit));
      if (query::single_number(delta) < 0) return min(start, limit);
      return provably_at_most(start.as_dim(), limit.as_dim()) ? limit : max(start, limit);
    };
    return b(Range{}, start, end(), delta);
  }
};

/// reshape(x, [n, 4, 12]) = reshape(x, [-1, 4, 12]), where n is the only dynamic size. XNNPACK takes only that form.
template <class Reshaping>
struct ReshapeToConstant {
  using emits = OpSet<Reshape>;
  static Replacement apply(Builder<emits>& b, Node<Reshaping> node) {
    Ints sizes;
    for (const Dim& size : query::resolved_shape(node.output())) sizes.push_back(size.constant().value_or(-1));
    if (lists::count_of(sizes, -1) > (lists::is_in(sizes, 0) ? 0 : 1)) return refuse("a -1 cannot tell its sizes");
    if (!lists::all_of(sizes, [](std::int64_t n) { return std::in_range<std::int32_t>(n); }))
      return refuse("a size does not fit i32");
    return b(Reshape{}, node.input(0), Tensor::of(i32, {std::ssize(sizes)}, sizes));
  }
};

/// x[a : b : c] = strided_slice(x, a, b, c), with computed bounds clamped to i32, which holds every size
struct SliceToStridedSlice {
  using emits = OpSet<StridedSlice, ops::Max, ops::Min, ops::Neg, ops::Shape, ops::Cast>;
  static Replacement apply(Builder<emits>& b, Node<ops::Slice> slice) {
    constexpr std::int64_t most = std::numeric_limits<std::int32_t>::max();
    const auto narrow = [&](Value wide) {
      const auto bound = b.term(as_index(b, wide, Port::Role::bounds));
      return bound.dtype() == i32 ? bound : min(max(bound, -most), most).to(i32);
    };
    const auto x = b.term(slice.input(0));
    auto starts = narrow(slice.input(1));
    // Going backwards from before the first element, ONNX gives that element, and LiteRT none.
    const bool starts_inside = query::constant_where(slice.input(4), [](double step) { return step > 0; }) ||
                               query::constant_where(starts, [](double first) { return first >= -1; });
    if (!starts_inside) starts = max(starts, -x.through(ops::Shape{}).to(i32));
    const auto ends = narrow(slice.input(2));
    return b(StridedSlice{}, x, starts, ends, narrow(slice.input(4)));
  }
};

/// unsqueeze(x, [a, b]) = expand_dims(expand_dims(x, a), b), which needs no sizes
struct UnsqueezeToExpandDims {
  using emits = OpSet<ExpandDims>;
  static Replacement apply(Builder<emits>& b, Node<ops::Unsqueeze> node) {
    Value y = node.input(0);
    for (const std::int64_t axis : query::constant_axes(node.input(1), node.output().rank()))
      y = b(ExpandDims{}, y, Tensor::of(i32, {1}, Ints{axis}));
    return y;
  }
};

/// tensor_scatter(cache, rows, [place]) = update_slice(cache, rows, [0, ..., place, ..., 0]), for one sample
struct TensorScatterToUpdateSlice {
  using emits = OpSet<UpdateSlice, ops::Cast, ops::Mul>;
  static Replacement apply(Builder<emits>& b, Node<ops::TensorScatter> node) {
    const Value cache = node.input(0);
    if (node->mode != "linear" || !node.input(2) || cache.dim(0) != 1) return refuse("it is not at one place");
    Ints along(cache.shape().size());
    lists::nth(along, query::positive_axis(node->axis, cache.rank())) = 1;
    const auto place = b.term(node.input(2)).to(i32);
    return b(UpdateSlice{}, cache, node.input(1), place * place.beside(Tensor::of(i32, {cache.rank()}, along)));
  }
};

/// cast(w) = dequantize(w), for a weight in f16. The runtime widens it once, as it loads.
struct WeightToDequantize {
  using emits = OpSet<Dequantize>;
  static Replacement apply(Builder<emits>& b, Node<ops::Cast> cast) {
    const Value w = cast.input(0);
    if (!w.is_constant() || w.dtype() != f16 || cast->to != f32) return refuse("it widens no weight");
    return b(Dequantize{}, w);
  }
};

/// normal_like(x) = mean + scale normal(shape(x)), and uniform_like(x) = low + (high - low) uniform(shape(x))
template <class Like, class Draw>
struct RandomToDraw {
  using emits = OpSet<Draw, ops::Shape, ops::Cast, ops::Add, ops::Mul>;
  static Replacement apply(Builder<emits>& b, Node<Like> node) {
    Draw draw;
    if (node->seed) draw = {.seed = std::bit_cast<std::int32_t>(*node->seed), .seed2 = 1};
    const auto y = b.term(b(draw, as_index(b, b.term(ops::Shape{}, node.input(0)), Port::Role::sizes)));
    return scaled(y, *node).to(node.output().dtype());
  }

  static auto scaled(const Term<emits>& y, const ops::RandomNormalLike& op) { return (y * op.scale) + op.mean; }
  static auto scaled(const Term<emits>& y, const ops::RandomUniformLike& op) {
    return (y * (op.high - op.low)) + op.low;
  }
};

}  // namespace opmap::litert
