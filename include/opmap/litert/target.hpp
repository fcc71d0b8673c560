#pragma once

// The target: which nodes LiteRT's kernels take, and how ONNX maps onto them.

#include "opmap/litert/infinities.hpp"
#include "opmap/litert/mappings.hpp"
#include "opmap/litert/rules.hpp"
#include "opmap/rules/decompose/reductions.hpp"
#include "opmap/targets/microsoft.hpp"

namespace opmap {
namespace litert {

/// LiteRT accepts a fused Tanh too, and computes it wrongly.
template <template <auto, class...> class Fusing, auto Member>
using WithActivations =
    Fusing<Member, Activates<ops::Relu, Activation::relu>, Activates<Clamp<0, 6>, Activation::relu6>,
           Activates<Clamp<-1, 1>, Activation::relu_n1_to_1>>;

template <auto Member, class... Cases>
using IntoFullyConnected = rules::FuseActivationInto<FullyConnected, Member, Cases...>;

struct FuseFullyConnectedActivation : WithActivations<IntoFullyConnected, &FullyConnected::activation> {};

struct LiteRt {
  static constexpr std::string_view name = "litert";
  using op_set = Builtins;
  using source_ops = microsoft::Ops;
  using rules =
      Rules<FuseFullyConnectedBias, FuseFullyConnectedActivation, FuseAdjoint, FuseRsqrt, PadMaxPoolWithZeros>;
  static constexpr DType index_dtype = i32;
  static constexpr auto limits = limit::all(limit::dtype({f32, i32, i64, boolean}), limit::rank(0, 5));
};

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

template <class Op>
struct Kernels {
  static constexpr auto limits =
      limit::all(limit::dtype<"x">(dtypes_of(Op::builtin.takes)), limit::rank(0, Op::builtin.max_rank), with_elements);
  static constexpr double cost = Op::builtin.runs == Runs::delegated ? 1 : 2;
};

inline constexpr Limit two_operands =
    limit::where("it has two operands", [](const AnyNode& node) { return node.input_count() == 2; });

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

inline std::int64_t depth_multiplier(Node<ops::Conv> conv) {
  if (conv.input(1).dim(1) != 1 || conv->group == 1) throw_unsupported("it is not depthwise");
  return query::static_size(conv.input(1), 0) / conv->group;
}

template <class From, class To, class... More>
using MapWindow =
    MapTo<To, SameOrValid<&To::padding, Padding::same, Padding::valid>, FromElement<&From::strides, 0, &To::stride_h>,
          FromElement<&From::strides, 1, &To::stride_w>, More...>;

template <class To, class... More>
using MapConv =
    MapWindow<ops::Conv, To, FromElement<&ops::Conv::dilations, 0, &To::dilation_h>,
              FromElement<&ops::Conv::dilations, 1, &To::dilation_w>, Rename<&ops::Conv::group, &To::groups>,
              Ignore<&ops::Conv::kernel_shape>, WithActivations<FusedActivation, &To::activation>, More...>;

struct ConvToConv2d : MapConv<Conv2d> {};
struct ConvToDepthwise : MapConv<DepthwiseConv2d, Computed<&DepthwiseConv2d::depth_multiplier, depth_multiplier>> {};
struct PowToPow : MapTo<Pow> {};

template <class From, class To, class... More>
using MapPool = MapWindow<From, To, FromElement<&From::kernel_shape, 0, &To::filter_h>,
                          FromElement<&From::kernel_shape, 1, &To::filter_w>, Default<&From::dilations>, More...>;

template <class To>
using MapArithmetic = MapTo<To, WithActivations<FusedActivation, &To::option>>;

template <class From, class To>
using MapReduction = MapTo<To, Rename<&From::keepdims, &To::option>, Ignore<&From::noop_with_empty_axes>>;

template <class From, class To>
using MapArgExtreme = MapTo<To, ToInput<&From::axis, "axis">, Require<&From::keepdims, 0>,
                            Default<&From::select_last_index>, Default<&To::option>>;

template <class Op>
concept Reducing =
    OpSet<ops::ReduceMean, ops::ReduceSum, ops::ReduceProd, ops::ReduceMax, ops::ReduceMin>::contains<Op>;

}  // namespace litert

using litert::LiteRt;

template <class Op>
  requires litert::Builtins::contains<Op>
struct Support<Op, LiteRt> : litert::Kernels<Op> {};

template <>
struct Support<litert::Cast, LiteRt> {
  static constexpr Limit limits = limit::dtype({f32, f16, f64, i8, u8, i16, u16, i32, u32, i64, boolean});
  static constexpr double cost = 2;
};

// clang-format off
template <> struct Support<litert::While, LiteRt> { static constexpr Limit limits = litert::with_elements; };

// The standard nodes that the mappings take.
template <> struct Support<ops::Add, LiteRt> { static constexpr Limit limits = litert::finite_operands; };
template <> struct Support<ops::Conv, LiteRt> { static constexpr Limit limits = litert::with_bias; };
template <> struct Support<ops::Div, LiteRt> { static constexpr Limit limits = litert::finite_quotient; };
template <> struct Support<ops::Expand, LiteRt> { static constexpr auto limits = limit::all(limit::one_way_broadcast, litert::without_delegated_form); };
template <> struct Support<ops::Gather, LiteRt> { static constexpr auto limits = limit::all(limit::nonnegative_indices, litert::without_delegated_form); };
template <> struct Support<ops::GatherND, LiteRt> { static constexpr Limit limits = limit::nonnegative_indices; };
template <> struct Support<ops::Max, LiteRt> { static constexpr Limit limits = litert::two_operands; };
template <> struct Support<ops::MaxPool, LiteRt> { static constexpr Limit limits = limit::unused<"Indices">; };
template <> struct Support<ops::Min, LiteRt> { static constexpr Limit limits = litert::two_operands; };
template <> struct Support<ops::Mod, LiteRt> { static constexpr Limit limits = limit::dtype({i32, i64}); };
template <> struct Support<ops::Mul, LiteRt> { static constexpr Limit limits = litert::finite_operands; };
template <> struct Support<ops::Pow, LiteRt> { static constexpr Limit limits = limit::dtypes({f32, f32, f32}); };
template <> struct Support<ops::Range, LiteRt> { static constexpr auto limits = limit::all(limit::rank<"start">(0, 0), limit::rank<"limit">(0, 0), limit::rank<"delta">(0, 0)); };
template <> struct Support<ops::Slice, LiteRt> { static constexpr Limit limits = limit::every_axis; };
template <> struct Support<ops::Sub, LiteRt> { static constexpr Limit limits = litert::finite_operands; };
template <litert::Reducing Op> struct Support<Op, LiteRt> { static constexpr Limit limits = litert::listed_axes; };

// How the others come to be such nodes.
template <> struct Decomposition<ops::Add, LiteRt> : litert::AddAsReduceSum {};
template <> struct Decomposition<ops::ArgMax, LiteRt> : rules::WithOtherKeepdims<ops::ArgMax> {};
template <> struct Decomposition<ops::ArgMin, LiteRt> : rules::WithOtherKeepdims<ops::ArgMin> {};
template <> struct Decomposition<ops::Conv, LiteRt> : litert::ConvWithZeroBias {};
template <> struct Decomposition<ops::Range, LiteRt> : litert::RangeOfScalars {};
template <> struct Decomposition<ops::TopK, LiteRt> : Routes<litert::BottomKAsTopK, litert::TopKOnLastAxis> {};
template <litert::Reducing Op> struct Decomposition<Op, LiteRt> : litert::ReduceWithAxes<Op> {};

// Layers
template <> struct Mapping<ops::Conv, LiteRt> : Routes<litert::ConvToDepthwise, litert::ConvToConv2d> {};
template <> struct Mapping<ops::AveragePool, LiteRt> : litert::MapPool<ops::AveragePool, litert::AveragePool2d> {};
template <> struct Mapping<ops::MaxPool, LiteRt> : litert::MapPool<ops::MaxPool, litert::MaxPool2d, Ignore<&ops::MaxPool::storage_order>> {};
template <> struct Mapping<ops::MatMul, LiteRt> : litert::MatMulToProduct {};
template <> struct Mapping<ops::Softmax, LiteRt> : MapTo<litert::Softmax, Default<&ops::Softmax::axis>, Default<&litert::Softmax::beta>> {};
// LOG_SOFTMAX rounds a small loss to 0, so that op is decomposed.

// Functions
template <> struct Mapping<ops::Abs, LiteRt> : MapTo<litert::Abs> {};
template <> struct Mapping<ops::Ceil, LiteRt> : MapTo<litert::Ceil> {};
template <> struct Mapping<ops::Cos, LiteRt> : MapTo<litert::Cos> {};
template <> struct Mapping<ops::Elu, LiteRt> : MapTo<litert::Elu, Default<&ops::Elu::alpha>> {};
template <> struct Mapping<ops::Exp, LiteRt> : MapTo<litert::Exp> {};
template <> struct Mapping<ops::Floor, LiteRt> : MapTo<litert::Floor> {};
template <> struct Mapping<ops::HardSwish, LiteRt> : MapTo<litert::HardSwish> {};
template <> struct Mapping<ops::LeakyRelu, LiteRt> : MapTo<litert::LeakyRelu, Rename<&ops::LeakyRelu::alpha, &litert::LeakyRelu::alpha>> {};
template <> struct Mapping<ops::Log, LiteRt> : MapTo<litert::Log> {};
template <> struct Mapping<ops::Neg, LiteRt> : MapTo<litert::Neg> {};
template <> struct Mapping<ops::Relu, LiteRt> : MapTo<litert::Relu> {};
template <> struct Mapping<ops::Round, LiteRt> : MapTo<litert::Round> {};
template <> struct Mapping<ops::Sigmoid, LiteRt> : MapTo<litert::Logistic> {};
template <> struct Mapping<ops::Sin, LiteRt> : MapTo<litert::Sin> {};
template <> struct Mapping<ops::Sqrt, LiteRt> : MapTo<litert::Sqrt> {};
template <> struct Mapping<ops::Tanh, LiteRt> : MapTo<litert::Tanh> {};
template <> struct Mapping<ops::Gelu, LiteRt>
    : MapTo<litert::Gelu, Translate<&ops::Gelu::approximate, &litert::Gelu::option, When<"none", false>, When<"tanh", true>>> {};
template <> struct Mapping<ops::Cast, LiteRt>
    : MapTo<litert::Cast, Rename<&ops::Cast::to, &litert::Cast::to>, Ignore<&ops::Cast::saturate>, Ignore<&ops::Cast::round_mode>> {};

// Operators
template <> struct Mapping<ops::Add, LiteRt> : litert::MapArithmetic<litert::Add> {};
template <> struct Mapping<ops::Div, LiteRt> : litert::MapArithmetic<litert::Div> {};
template <> struct Mapping<ops::Mul, LiteRt> : litert::MapArithmetic<litert::Mul> {};
template <> struct Mapping<ops::Sub, LiteRt> : litert::MapArithmetic<litert::Sub> {};
template <> struct Mapping<ops::Mod, LiteRt> : MapTo<litert::FloorMod, Require<&ops::Mod::fmod, 0>> {};
template <> struct Mapping<ops::Max, LiteRt> : MapTo<litert::Maximum> {};
template <> struct Mapping<ops::Min, LiteRt> : MapTo<litert::Minimum> {};
template <> struct Mapping<ops::Pow, LiteRt> : Routes<litert::PowToSquare, litert::PowToPow> {};
template <> struct Mapping<ops::PRelu, LiteRt> : MapTo<litert::PRelu> {};
template <> struct Mapping<ops::Equal, LiteRt> : MapTo<litert::Equal> {};
template <> struct Mapping<ops::Greater, LiteRt> : MapTo<litert::Greater> {};
template <> struct Mapping<ops::GreaterOrEqual, LiteRt> : MapTo<litert::GreaterEqual> {};
template <> struct Mapping<ops::Less, LiteRt> : MapTo<litert::Less> {};
template <> struct Mapping<ops::LessOrEqual, LiteRt> : MapTo<litert::LessEqual> {};
template <> struct Mapping<ops::And, LiteRt> : MapTo<litert::LogicalAnd> {};
template <> struct Mapping<ops::Not, LiteRt> : MapTo<litert::LogicalNot> {};
template <> struct Mapping<ops::Or, LiteRt> : MapTo<litert::LogicalOr> {};
template <> struct Mapping<ops::Where, LiteRt> : MapTo<litert::Select> {};

// Reductions
template <> struct Mapping<ops::ReduceMax, LiteRt> : litert::MapReduction<ops::ReduceMax, litert::ReduceMax> {};
template <> struct Mapping<ops::ReduceMean, LiteRt> : litert::MapReduction<ops::ReduceMean, litert::Mean> {};
template <> struct Mapping<ops::ReduceMin, LiteRt> : litert::MapReduction<ops::ReduceMin, litert::ReduceMin> {};
template <> struct Mapping<ops::ReduceProd, LiteRt> : litert::MapReduction<ops::ReduceProd, litert::ReduceProd> {};
template <> struct Mapping<ops::ReduceSum, LiteRt> : litert::MapReduction<ops::ReduceSum, litert::Sum> {};
template <> struct Mapping<ops::ArgMax, LiteRt> : litert::MapArgExtreme<ops::ArgMax, litert::ArgMax> {};
template <> struct Mapping<ops::ArgMin, LiteRt> : litert::MapArgExtreme<ops::ArgMin, litert::ArgMin> {};
template <> struct Mapping<ops::NonZero, LiteRt> : litert::NonZeroToWhere {};
template <> struct Mapping<ops::CumSum, LiteRt>
    : MapTo<litert::CumSum, Rename<&ops::CumSum::exclusive, &litert::CumSum::exclusive>, Rename<&ops::CumSum::reverse, &litert::CumSum::reverse>> {};
template <> struct Mapping<ops::TopK, LiteRt>
    : MapTo<litert::TopK, Default<&ops::TopK::axis>, Default<&ops::TopK::largest>, Ignore<&ops::TopK::sorted>> {};

// Data movement and control flow
template <> struct Mapping<ops::Concat, LiteRt> : MapTo<litert::Concatenation, Rename<&ops::Concat::axis, &litert::Concatenation::axis>> {};
template <> struct Mapping<ops::Expand, LiteRt> : MapTo<litert::BroadcastTo> {};
template <> struct Mapping<ops::Gather, LiteRt> : MapTo<litert::Gather, Rename<&ops::Gather::axis, &litert::Gather::option>> {};
template <> struct Mapping<ops::GatherND, LiteRt> : MapTo<litert::GatherNd, Default<&ops::GatherND::batch_dims>> {};
template <> struct Mapping<ops::Pad, LiteRt> : litert::PadToRows {};
template <> struct Mapping<ops::Range, LiteRt> : MapTo<litert::Range, Default<&ops::Range::stash_type>> {};
template <> struct Mapping<ops::Reshape, LiteRt> : MapTo<litert::Reshape, Require<&ops::Reshape::allowzero, 1>> {};
template <> struct Mapping<ops::Slice, LiteRt> : MapTo<litert::StridedSlice, InputOrder<"data", "starts", "ends", "steps">> {};
template <> struct Mapping<ops::Tile, LiteRt> : MapTo<litert::Tile> {};
template <> struct Mapping<ops::Transpose, LiteRt> : MapTo<litert::Transpose, ToInput<&ops::Transpose::perm, "perm">> {};
template <> struct Mapping<ops::Shape, LiteRt>
    : MapTo<litert::Shape, Default<&ops::Shape::start>, Default<&ops::Shape::end>, Default<&litert::Shape::option>> {};
template <> struct Mapping<ops::If, LiteRt> : MapTo<litert::If> {};
template <> struct Mapping<ops::Loop, LiteRt> : litert::LoopToWhile {};
// clang-format on

static_assert(valid<LiteRt>);

}  // namespace opmap
