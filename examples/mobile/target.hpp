#pragma once

// How ONNX maps onto an op set that shares nothing with it. Only the loop is more than a MapTo.

#include "ops.hpp"

namespace mobile {

struct Phone {
  using op_set = JoinOps<Layers, Elementwise, Movement, If, While>;
  static constexpr DType index_dtype = i32;
  static constexpr auto limits = limit::dtype({f32, i32, boolean});
};

template <class Op>
using Activations = FusedActivation<&Op::activation, Activates<ops::Relu, Activation::relu>,
                                    Activates<Clamp<0, 6>, Activation::relu6>, Activates<ops::Tanh, Activation::tanh>>;

/// A window op of ONNX onto one of ours.
template <class From, class To, class... More>
using MapWindow =
    MapTo<To, SameOrValid<&To::padding, Padding::same, Padding::valid>, FromElement<&From::strides, 0, &To::stride_h>,
          FromElement<&From::strides, 1, &To::stride_w>, More...>;

template <class From, class To, class... More>
using MapPool = MapWindow<From, To, FromElement<&From::kernel_shape, 0, &To::filter_h>,
                          FromElement<&From::kernel_shape, 1, &To::filter_w>, Default<&From::dilations>, More...>;

template <class From, class To>
using MapReduction = MapTo<To, Rename<&From::keepdims, &To::keep_dims>, Default<&From::noop_with_empty_axes>>;

inline std::int64_t filter_count(Node<ops::Conv> conv) { return query::static_size(conv.input(1), 0); }

}  // namespace mobile

namespace opmap {

using mobile::Phone;

// clang-format off
template <> struct Mapping<ops::Conv, Phone>
    : mobile::MapWindow<ops::Conv, mobile::Conv2d,
                        FromElement<&ops::Conv::dilations, 0, &mobile::Conv2d::dilation_h>,
                        FromElement<&ops::Conv::dilations, 1, &mobile::Conv2d::dilation_w>,
                        Rename<&ops::Conv::group, &mobile::Conv2d::groups>, Ignore<&ops::Conv::kernel_shape>,
                        Computed<&mobile::Conv2d::filters, mobile::filter_count>,
                        mobile::Activations<mobile::Conv2d>> {};
template <> struct Mapping<ops::MaxPool, Phone> : mobile::MapPool<ops::MaxPool, mobile::MaxPool2d, Ignore<&ops::MaxPool::storage_order>> {};
template <> struct Mapping<ops::AveragePool, Phone> : mobile::MapPool<ops::AveragePool, mobile::AveragePool2d> {};

template <> struct Mapping<ops::Transpose, Phone> : MapTo<mobile::Transpose, ToInput<&ops::Transpose::perm, "perm">> {};
template <> struct Mapping<ops::Less, Phone> : MapTo<mobile::Greater, InputOrder<"B", "A">> {};
template <> struct Mapping<ops::Pad, Phone>
    : MapTo<mobile::Pad, Translate<&ops::Pad::mode, &mobile::Pad::mode, When<"constant", mobile::Pad::Mode::fill>,
                                   When<"reflect", mobile::Pad::Mode::mirror>>> {};

template <> struct Support<ops::Slice, Phone> { static constexpr Limit limits = limit::every_axis; };
template <> struct Mapping<ops::Slice, Phone> : MapTo<mobile::StridedSlice, InputOrder<"data", "starts", "ends", "steps">> {};

template <> struct Support<ops::Gather, Phone> { static constexpr Limit limits = limit::nonnegative_indices; };
template <> struct Mapping<ops::Gather, Phone> : MapTo<mobile::Gather, ToInput<&ops::Gather::axis, "axis">> {};
template <> struct Support<ops::Expand, Phone> { static constexpr Limit limits = limit::one_way_broadcast; };
template <> struct Mapping<ops::Reshape, Phone> : MapTo<mobile::Reshape, Require<&ops::Reshape::allowzero, 1>> {};
template <> struct Mapping<ops::Concat, Phone> : MapTo<mobile::Concat, Rename<&ops::Concat::axis, &mobile::Concat::axis>> {};
template <> struct Mapping<ops::Shape, Phone> : MapTo<mobile::Shape, Default<&ops::Shape::start>, Default<&ops::Shape::end>> {};
template <> struct Mapping<ops::Range, Phone> : MapTo<mobile::Range, Default<&ops::Range::stash_type>> {};
template <> struct Mapping<ops::Softmax, Phone> : MapTo<mobile::Softmax, Default<&ops::Softmax::axis>> {};
template <> struct Mapping<ops::Cast, Phone>
    : MapTo<mobile::Cast, Rename<&ops::Cast::to, &mobile::Cast::to>, Default<&ops::Cast::saturate>, Default<&ops::Cast::round_mode>> {};

template <> struct Mapping<ops::ReduceMean, Phone> : mobile::MapReduction<ops::ReduceMean, mobile::Mean> {};
template <> struct Mapping<ops::ReduceSum, Phone> : mobile::MapReduction<ops::ReduceSum, mobile::Sum> {};
template <> struct Mapping<ops::ReduceMax, Phone> : mobile::MapReduction<ops::ReduceMax, mobile::Greatest> {};
template <> struct Mapping<ops::TopK, Phone> : MapTo<mobile::TopK, Default<&ops::TopK::axis>, Default<&ops::TopK::largest>, Ignore<&ops::TopK::sorted>> {};
template <> struct Mapping<ops::Add, Phone> : MapTo<mobile::Add, mobile::Activations<mobile::Add>> {};
template <> struct Mapping<ops::Sub, Phone> : MapTo<mobile::Sub, mobile::Activations<mobile::Sub>> {};
template <> struct Mapping<ops::Mul, Phone> : MapTo<mobile::Mul, mobile::Activations<mobile::Mul>> {};
template <> struct Mapping<ops::Div, Phone> : MapTo<mobile::Div, mobile::Activations<mobile::Div>> {};
template <> struct Mapping<ops::Max, Phone> : MapTo<mobile::Maximum> {};
template <> struct Mapping<ops::Min, Phone> : MapTo<mobile::Minimum> {};
template <> struct Mapping<ops::Pow, Phone> : MapTo<mobile::Pow> {};
template <> struct Mapping<ops::Equal, Phone> : MapTo<mobile::Equal> {};
template <> struct Mapping<ops::And, Phone> : MapTo<mobile::LogicalAnd> {};
template <> struct Mapping<ops::Not, Phone> : MapTo<mobile::LogicalNot> {};
template <> struct Mapping<ops::Where, Phone> : MapTo<mobile::Select> {};
template <> struct Mapping<ops::Relu, Phone> : MapTo<mobile::Relu> {};
template <> struct Mapping<ops::Sigmoid, Phone> : MapTo<mobile::Logistic> {};
template <> struct Mapping<ops::Tanh, Phone> : MapTo<mobile::Tanh> {};
template <> struct Mapping<ops::HardSwish, Phone> : MapTo<mobile::HardSwish> {};
template <> struct Mapping<ops::Exp, Phone> : MapTo<mobile::Exp> {};
template <> struct Mapping<ops::Log, Phone> : MapTo<mobile::Log> {};
template <> struct Mapping<ops::Erf, Phone> : MapTo<mobile::Erf> {};
template <> struct Mapping<ops::Sqrt, Phone> : MapTo<mobile::Sqrt> {};
template <> struct Mapping<ops::Sin, Phone> : MapTo<mobile::Sin> {};
template <> struct Mapping<ops::Cos, Phone> : MapTo<mobile::Cos> {};
template <> struct Mapping<ops::Floor, Phone> : MapTo<mobile::Floor> {};
template <> struct Mapping<ops::MatMul, Phone> : MapTo<mobile::BatchMatMul> {};
template <> struct Mapping<ops::Expand, Phone> : MapTo<mobile::BroadcastTo> {};
template <> struct Mapping<ops::If, Phone> : MapTo<mobile::If> {};
// clang-format on

/// loop(n, c, x) = while (i < n and c) (i, c, x) = (i + 1, body(i, c, x)), for a constant n and no scan outputs
template <>
struct Mapping<ops::Loop, Phone> {
  using emits = OpSet<mobile::While, ops::Less, ops::And, ops::Add, ops::Cast>;
  static Replacement apply(Builder<emits>& b, Node<ops::Loop> loop) {
    if (!loop.input(1) || loop.output_count() + 2 != loop.input_count())
      return refuse("it has no condition, or scan outputs");
    const Value trips = as_index(b, loop.input(0), Port::Role::bounds);
    Values state = loop.inputs();
    state[0] = b.term(0, i32);
    std::vector<Type> types{Type(i32, Shape())};
    for (std::size_t k = 1; k < state.size(); ++k) types.push_back(loop.body(0).inputs()[k].type());

    const Body condition = b.body(
        types, [&](auto&, const Values& now) { return trips ? (b.term(now[0]) < trips) & now[1] : b.term(now[1]); });
    const Body body = b.body(types, [&](auto& inner, Values now) {
      const auto i = b.term(now[0]);
      now[0] = i.to(i64);
      return lists::joined({i + 1}, BodyInliner(inner, loop, 0).run(now));
    });
    const Values last = b.outputs(state.size(), mobile::While{}, state, condition, body);
    return Values(last.begin() + 2, last.end());
  }
};

static_assert(valid<Phone>);

}  // namespace opmap
