#pragma once

// The target: which nodes LiteRT's kernels take, and how ONNX maps onto them.

#include "opmap/litert/forms.hpp"
#include "opmap/litert/images.hpp"
#include "opmap/litert/limits.hpp"
#include "opmap/litert/loops.hpp"
#include "opmap/litert/mappings.hpp"
#include "opmap/litert/quantization.hpp"
#include "opmap/litert/rules.hpp"
#include "opmap/rules/decompose/activations.hpp"
#include "opmap/rules/decompose/reductions.hpp"
#include "opmap/rules/fuse/moves.hpp"
#include "opmap/targets/microsoft.hpp"

namespace opmap {
namespace litert {

/// LiteRT accepts a fused Tanh too, and computes it wrongly.
template <template <auto, class...> class Fusing, auto Member>
using WithActivations =
    Fusing<Member, Activates<ops::Relu, Activation::relu>, Activates<Clamp<0, 6>, Activation::relu6>,
           Activates<Clamp<-1, 1>, Activation::relu_n1_to_1>>;

template <class Layer>
struct Into {
  template <auto Member, class... Cases>
  using Rule = rules::FuseActivationInto<Layer, Member, Cases...>;
};

struct FuseFullyConnectedActivation : WithActivations<Into<FullyConnected>::Rule, &FullyConnected::activation> {};
struct FuseTransposeConvActivation : WithActivations<Into<TransposeConv>::Rule, &TransposeConv::activation> {};

struct LiteRt {
  static constexpr std::string_view name = "litert";
  using op_set = JoinOps<Builtins, ops::QuantizeLinear, ops::DequantizeLinear>;
  using source_ops = microsoft::Ops;
  using fusions = Rules<opmap::rules::FuseMovesIntoGather>;
  using rules = Rules<FuseFullyConnectedBias, FuseFullyConnectedActivation, FuseTransposeConvActivation, FuseAdjoint,
                      FuseRsqrt, PadMaxPoolWithZeros, CopyEmptyBroadcast, CopyEmptySlice>;
  static constexpr DType index_dtype = i32;
  static constexpr bool computes_in_fp16 = false;
  static constexpr QuantizationScheme quantization{};
  static constexpr Limit limits = limit::rank(0, 5);
};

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
struct ConvToConv3d : MapTo<Conv3d, SameOrValid<&Conv3d::padding, Padding::same, Padding::valid>,
                            FromElement<&ops::Conv::strides, 0, &Conv3d::stride_d>,
                            FromElement<&ops::Conv::strides, 1, &Conv3d::stride_h>,
                            FromElement<&ops::Conv::strides, 2, &Conv3d::stride_w>,
                            FromElement<&ops::Conv::dilations, 0, &Conv3d::dilation_d>,
                            FromElement<&ops::Conv::dilations, 1, &Conv3d::dilation_h>,
                            FromElement<&ops::Conv::dilations, 2, &Conv3d::dilation_w>, Default<&ops::Conv::group>,
                            Ignore<&ops::Conv::kernel_shape>, WithActivations<FusedActivation, &Conv3d::activation>> {};
struct PowToPow : MapTo<Pow> {};
struct CastToCast
    : MapTo<Cast, Rename<&ops::Cast::to, &Cast::to>, Ignore<&ops::Cast::saturate>, Ignore<&ops::Cast::round_mode>> {};
struct ReshapeToReshape : MapTo<Reshape, Require<&ops::Reshape::allowzero, 1>> {};

template <class From, class To, class... More>
using MapPool = MapWindow<From, To, FromElement<&From::kernel_shape, 0, &To::filter_h>,
                          FromElement<&From::kernel_shape, 1, &To::filter_w>, Default<&From::dilations>,
                          WithActivations<FusedActivation, &To::activation>, More...>;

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
template <> struct Support<litert::Dequantize, LiteRt> { static constexpr Limit limits = limit::dtype<"x">({f16}); };
template <> struct Support<ops::DequantizeLinear, LiteRt> { static constexpr auto limits = limit::all(limit::dtype<"x">({i8, u8}), limit::dtype<"y">({f32}), litert::one_scale, litert::own_parameters); };
template <> struct Support<ops::QuantizeLinear, LiteRt> { static constexpr auto limits = limit::all(limit::dtype<"x">({f32}), limit::dtype<"y">({i8, u8}), litert::one_scale, litert::finite_input, litert::with_elements); };
template <> struct Support<litert::Transpose, LiteRt> : litert::Kernels<litert::Transpose> { static constexpr auto limits = limit::all(limit::dtype({f32, i8, u8, i32, i64, boolean}), litert::i32_lists<"perm">, litert::with_elements); };
template <> struct Support<litert::Gather, LiteRt> : litert::Kernels<litert::Gather> { static constexpr auto limits = limit::all(limit::dtype({f32, i8, i32, i64, boolean}), litert::plain_table); };
template <> struct Support<litert::While, LiteRt> { static constexpr auto limits = limit::all(limit::dtype(litert::dtypes_of(litert::Takes::all)), litert::with_elements); };

// The standard nodes that the mappings take.
template <> struct Support<ops::Add, LiteRt> { static constexpr Limit limits = litert::finite; };
template <> struct Support<ops::Conv, LiteRt> { static constexpr Limit limits = litert::with_bias; };
template <> struct Support<ops::Div, LiteRt> { static constexpr Limit limits = litert::finite; };
template <> struct Support<ops::Expand, LiteRt> { static constexpr auto limits = limit::all(limit::one_way_broadcast, litert::without_delegated_form); };
template <> struct Support<ops::Gather, LiteRt> { static constexpr auto limits = limit::all(limit::nonnegative_indices, litert::without_delegated_form); };
template <> struct Support<ops::GatherND, LiteRt> { static constexpr Limit limits = limit::nonnegative_indices; };
template <> struct Support<ops::Max, LiteRt> { static constexpr Limit limits = litert::two_numbers; };
template <> struct Support<ops::MaxPool, LiteRt> { static constexpr Limit limits = limit::unused<"Indices">; };
template <> struct Support<ops::Min, LiteRt> { static constexpr Limit limits = litert::two_numbers; };
template <> struct Support<ops::Mul, LiteRt> { static constexpr Limit limits = litert::finite; };
template <> struct Support<ops::Pow, LiteRt> { static constexpr Limit limits = limit::dtypes({f32, f32, f32}); };
template <> struct Support<ops::Slice, LiteRt> { static constexpr Limit limits = limit::every_axis; };
template <> struct Support<ops::Sub, LiteRt> { static constexpr Limit limits = litert::finite; };
template <litert::Reducing Op> struct Support<Op, LiteRt> { static constexpr Limit limits = litert::listed_axes; };

// How the others come to be such nodes.
template <> struct Decomposition<ops::Add, LiteRt> : litert::AsReduction<ops::Add, ops::ReduceSum> {};
template <> struct Decomposition<ops::ArgMax, LiteRt> : rules::WithOtherKeepdims<ops::ArgMax> {};
template <> struct Decomposition<ops::ArgMin, LiteRt> : rules::WithOtherKeepdims<ops::ArgMin> {};
template <> struct Decomposition<ops::Conv, LiteRt> : litert::ConvWithZeroBias {};
template <> struct Decomposition<ops::DequantizeLinear, LiteRt> : litert::DequantizeWeight {};
template <> struct Decomposition<ops::Loop, LiteRt> : litert::LoopToWhile<litert::AppendedRows> {};
template <> struct Decomposition<ops::Mod, LiteRt> : litert::FmodViaMod {};
template <> struct Decomposition<ops::Mul, LiteRt> : litert::AsReduction<ops::Mul, ops::ReduceProd> {};
template <> struct Decomposition<ops::ReduceMean, LiteRt> : Routes<litert::ReduceWithAxes<ops::ReduceMean>, litert::MeanWithChannelsLast> {};
template <> struct Decomposition<ops::TopK, LiteRt> : Routes<litert::BottomKAsTopK, litert::TopKOnLastAxis> {};
template <litert::Reducing Op> struct Decomposition<Op, LiteRt> : litert::ReduceWithAxes<Op> {};

// Layers
template <> struct Mapping<ops::Conv, LiteRt> : Routes<litert::ConvToDepthwise, litert::ConvToConv2d, litert::ConvToConv3d> {};
template <> struct Mapping<ops::ConvTranspose, LiteRt> : litert::ConvTransposeToBuiltin {};
template <> struct Mapping<ops::Resize, LiteRt> : litert::ResizeToBuiltin {};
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
template <> struct Mapping<ops::Mish, LiteRt> : rules::MishViaSigmoid {};
template <> struct Mapping<ops::Neg, LiteRt> : MapTo<litert::Neg> {};
template <> struct Mapping<ops::Relu, LiteRt> : MapTo<litert::Relu> {};
template <> struct Mapping<ops::Round, LiteRt> : MapTo<litert::Round> {};
template <> struct Mapping<ops::Sigmoid, LiteRt> : MapTo<litert::Logistic> {};
template <> struct Mapping<ops::Sin, LiteRt> : MapTo<litert::Sin> {};
template <> struct Mapping<ops::Sqrt, LiteRt> : MapTo<litert::Sqrt> {};
template <> struct Mapping<ops::Tanh, LiteRt> : MapTo<litert::Tanh> {};
template <> struct Mapping<ops::Gelu, LiteRt>
    : MapTo<litert::Gelu, Translate<&ops::Gelu::approximate, &litert::Gelu::option, When<"none", false>, When<"tanh", true>>> {};
template <> struct Mapping<ops::Cast, LiteRt> : Routes<litert::WeightToDequantize, litert::CastToCast> {};
template <> struct Mapping<ops::RandomNormalLike, LiteRt> : litert::RandomToDraw<ops::RandomNormalLike, litert::RandomNormal> {};
template <> struct Mapping<ops::RandomUniformLike, LiteRt> : litert::RandomToDraw<ops::RandomUniformLike, litert::RandomUniform> {};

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
template <> struct Mapping<ops::Range, LiteRt> : litert::RangeToRange {};
template <> struct Mapping<ops::Reshape, LiteRt> : Routes<litert::ReshapeToConstant<ops::Reshape>, litert::ReshapeToReshape> {};
template <> struct Mapping<ops::Flatten, LiteRt> : litert::ReshapeToConstant<ops::Flatten> {};
template <> struct Mapping<ops::Squeeze, LiteRt> : litert::ReshapeToConstant<ops::Squeeze> {};
template <> struct Mapping<ops::Unsqueeze, LiteRt> : Routes<litert::ReshapeToConstant<ops::Unsqueeze>, litert::UnsqueezeToExpandDims> {};
template <> struct Mapping<ops::Slice, LiteRt> : litert::SliceToStridedSlice {};
template <> struct Mapping<ops::TensorScatter, LiteRt> : litert::TensorScatterToUpdateSlice {};
template <> struct Mapping<ops::Tile, LiteRt> : MapTo<litert::Tile> {};
template <> struct Mapping<ops::Transpose, LiteRt> : MapTo<litert::Transpose, ToInput<&ops::Transpose::perm, "perm">> {};
template <> struct Mapping<ops::Shape, LiteRt>
    : MapTo<litert::Shape, Default<&ops::Shape::start>, Default<&ops::Shape::end>, Default<&litert::Shape::option>> {};
template <> struct Mapping<ops::If, LiteRt> : MapTo<litert::If> {};
template <> struct Mapping<ops::Loop, LiteRt> : litert::LoopToWhile<litert::RowsInPlace> {};
// clang-format on

static_assert(valid<LiteRt>);

}  // namespace opmap
