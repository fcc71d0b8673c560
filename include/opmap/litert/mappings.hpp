#pragma once

// The mappings that are more than a MapTo, and the forms of standard ops that a MapTo needs.

#include <limits>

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

/// pad(x, [before..., after...]) = pad(x, [[before, after]...])
struct PadToRows {
  using emits = OpSet<Pad, PadWithValue, MirrorPad, ops::Cast, ops::Reshape, ops::Transpose>;
  static Replacement apply(Builder<emits>& b, Node<ops::Pad> pad) {
    const Value x = pad.input(0), fill = pad.input(2);
    if (pad.input(3)) return refuse("it lists its axes");
    if (pad.input(1).is_constant() && !query::constant_where(pad.input(1), [](double n) { return n >= 0; }))
      return refuse("it crops");
    const auto amounts = b.term(as_index(b, pad.input(1), Port::Role::sizes));
    const auto rows = amounts.through(ops::Reshape{.allowzero = 1}, Ints{2, x.rank()}).transpose({1, 0});
    if (pad->mode == "reflect") return b(MirrorPad{}, x, rows);
    if (pad->mode != "constant") return refuse("its mode is ", pad->mode);
    return !fill || Operand(fill).is(0) ? b(Pad{}, x, rows) : b(PadWithValue{}, x, rows, fill);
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

/// conv(x, w) = conv(x, w, 0)
struct ConvWithZeroBias {
  static constexpr auto accuracy = Accuracy::exact;
  using emits = OpSet<ops::Conv>;
  static Replacement apply(Builder<emits>& b, Node<ops::Conv> conv) {
    if (conv.input(2)) return refuse("it has a bias");
    const std::int64_t filters = query::static_size(conv.input(1), 0);
    const Floats zeros(static_cast<std::size_t>(filters));
    return b(*conv, conv.input(0), conv.input(1), Tensor::of(conv.output().dtype(), {filters}, zeros));
  }
};

/// range([a], [b], [c]) = range(a, b, c)
struct RangeOfScalars {
  static constexpr auto accuracy = Accuracy::exact;
  using emits = OpSet<ops::Range, ops::Reshape, ops::Concat>;
  static Replacement apply(Builder<emits>& b, Node<ops::Range> range) {
    Values scalars;
    for (const Value input : range.inputs()) scalars.push_back(b.term(input).reshape({}));
    if (scalars == range.inputs()) return refuse("its inputs are scalars");
    return b(*range, scalars);
  }
};

/// reduce(x) = reduce(x, all axes)
template <class Reduce>
struct ReduceWithAxes {
  static constexpr auto accuracy = Accuracy::exact;
  using emits = OpSet<Reduce>;
  static Replacement apply(Builder<emits>& b, Node<Reduce> node) {
    const Value x = node.input(0), axes = node.input(1);
    if ((axes && axes.dim(0) != 0) || node->noop_with_empty_axes != 0) return refuse("it does not reduce all axes");
    if (x.rank() == 0) return x;
    return b(*node, x, query::axis_range(0, x.rank()));
  }
};

/// bottom_k(x) = -top_k(-x), and for integers -1 - top_k(-1 - x), which cannot overflow
struct BottomKAsTopK {
  static constexpr auto accuracy = Accuracy::exact;
  using emits = OpSet<ops::TopK, ops::Neg, ops::Sub>;
  static Replacement apply(Builder<emits>& b, Node<ops::TopK> node) {
    if (node->largest != 0) return refuse("it takes the largest");
    if (is_unsigned_integer(node.input(0).dtype())) return refuse("it is unsigned");
    const auto mirrored = [&](Value x) { return is_float(x.dtype()) ? -b.term(x) : -1 - b.term(x); };
    const auto [values, indices] = b.outputs<2>(ops::TopK{.axis = node->axis}, mirrored(node.input(0)), node.input(1));
    return Values{mirrored(values), indices};
  }
};

/// top_k(x) = top_k(x with its axis last), with that axis moved back
struct TopKOnLastAxis {
  static constexpr auto accuracy = Accuracy::exact;
  using emits = OpSet<ops::TopK, ops::Transpose>;
  static Replacement apply(Builder<emits>& b, Node<ops::TopK> node) {
    const auto x = b.term(node.input(0));
    if (node->axis == x.rank() - 1) return refuse("its axis is the last");
    const Ints there = query::moving_axis(x.rank(), node->axis, x.rank() - 1);
    const Ints back = query::inverse_of(there);
    const auto [values, indices] = b.outputs<2>(ops::TopK{.largest = node->largest}, x.transpose(there), node.input(1));
    return Values{b.term(values).transpose(back), b.term(indices).transpose(back)};
  }
};

/// loop(n, c, x) = while (i < n and c) (i, c, x, rows) = (i + 1, body(i, c, x), concat(rows, its scan outputs))
struct LoopToWhile {
  using emits = JoinOps<While, OpSet<ops::Less, ops::And, ops::Add, ops::Unsqueeze, ops::Expand, ops::Slice>, SizeOps>;
  static Replacement apply(Builder<emits>& b, Node<ops::Loop> loop) {
    const Graph<> body = loop.body(0);
    const Value goes_on = body.outputs()[0].value;
    if (!loop.input(1) && goes_on != body.inputs()[1] && query::single_number(goes_on) != 1)
      return refuse("it has no condition but computes one, which only some runtimes heed");
    const auto as_scalar = [&](Value x) { return b.term(x).reshape({}); };

    Values state{b.integer(0), loop.input(1) ? as_scalar(loop.input(1)) : b.term(1, boolean)};
    std::vector<Type> types{Type(i64, opmap::Shape()), Type(boolean, opmap::Shape())};
    for (std::size_t k = 2; k < loop.input_count(); ++k) {
      state.push_back(loop.input(k));
      types.push_back(query::without_contents(body.inputs()[k].type()));
    }
    const std::size_t carried = state.size();
    for (std::size_t k = carried - 1; k < body.outputs().size(); ++k) {
      const Value row = body.outputs()[k].value;
      // WHILE cannot copy an empty tensor, so the rows follow one of zeros.
      const auto sizes = b.shape(lists::joined(opmap::Shape{1}, row.shape()));
      state.push_back(b.term(0, row.dtype()).through(ops::Expand{}, sizes));
      types.emplace_back(row.dtype(), lists::joined(opmap::Shape{Dim::unknown()}, row.shape()));
    }

    const Value trips = loop.input(0) ? Value(as_scalar(loop.input(0))) : none;
    const Body condition = b.body(
        types, [&](auto&, const Values& now) { return trips ? (b.term(now[0]) < trips) & now[1] : b.term(now[1]); });
    const Body trip = b.body(types, [&](auto& inner, const Values& now) {
      const Values given(now.begin(), now.begin() + static_cast<std::ptrdiff_t>(carried));
      Values next = lists::joined({b.term(now[0]) + 1}, BodyInliner(inner, loop, 0).run(given));
      next[1] = as_scalar(next[1]);
      for (std::size_t k = carried; k < next.size(); ++k)
        next[k] = concat(0, {b.term(now[k]), b.term(next[k]).unsqueeze({0})});
      return next;
    });
    Values last = b.outputs(state.size(), While{}, state, condition, trip);
    for (std::size_t k = carried; k < last.size(); ++k) last[k] = b.term(last[k]).slice(0, 1);
    return Values(last.begin() + 2, last.end());
  }
};

}  // namespace opmap::litert
