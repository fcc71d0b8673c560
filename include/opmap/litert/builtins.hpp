#pragma once

// LiteRT's builtin ops. An op visits its attributes in the order, and with the types, of its table in LiteRT's schema.

#include <cstdint>

#include "opmap/dsl.hpp"

namespace opmap::litert {

using namespace dsl;

/// The dtypes of an op's input `x`. To LiteRT, 8 and 16-bit integers are quantized numbers.
enum class Takes : std::uint8_t { floats, floats_and_i32, numbers, bools, all };

/// Whether XNNPACK takes the op in f32. Any other op splits the graph, and runs on a slower kernel.
enum class Runs : std::uint8_t { delegated, builtin };

/// What the file and the runtime know of an op.
struct Builtin {
  int code = 0;  ///< In BuiltinOperator.
  Takes takes = Takes::floats;
  Runs runs = Runs::delegated;
  int max_rank = 5;  ///< That of the oldest runtimes. Past it, most kernels abort.
  int options = 0;   ///< In the union BuiltinOptions.
  int fields = 0;    ///< So many of its attributes are stored. The runtime reads the others from shapes.
  int first_field = 0;
};

enum class Padding : std::int8_t { same, valid };
enum class Activation : std::int8_t { identity, relu, relu_n1_to_1, relu6 };

enum class TensorType : std::int8_t {
  float32 = 0,
  float16 = 1,
  int32 = 2,
  uint8 = 3,
  int64 = 4,
  boolean = 6,
  int16 = 7,
  int8 = 9,
  float64 = 10,
  uint32 = 15,
  uint16 = 16,
  int4 = 17,
};

inline constexpr std::string_view domain = "litert";

// Layers

struct Window {
  Padding padding = Padding::valid;
  std::int32_t stride_w = 1, stride_h = 1;
  static constexpr void attributes(auto visit) {
    visit("padding", &Window::padding);
    visit("stride_w", &Window::stride_w);
    visit("stride_h", &Window::stride_h);
  }
};

struct Convolution : Window {
  Activation activation = Activation::identity;
  std::int32_t dilation_w = 1, dilation_h = 1;
  std::int32_t groups = 1;
  static constexpr void last_attributes(auto visit) {
    visit("activation", &Convolution::activation);
    visit("dilation_w", &Convolution::dilation_w);
    visit("dilation_h", &Convolution::dilation_h);
    visit("groups", &Convolution::groups);
  }
};

struct Conv2d : Convolution {
  static constexpr Builtin builtin{.code = 3, .options = 1, .fields = 6};
  static constexpr Schema schema{.domain = domain,
                                 .name = "CONV_2D",
                                 .inputs = {{"x", layout::nhwc}, {"w", layout::ohwi}, "bias"},
                                 .outputs = {{"y", layout::nhwc}}};
  static constexpr void attributes(auto visit) {
    Window::attributes(visit);
    last_attributes(visit);
  }
};

struct DepthwiseConv2d : Convolution {
  std::int32_t depth_multiplier = 1;
  static constexpr Layout ihwo{{1, 2, 3, 0}};
  static constexpr Builtin builtin{.code = 4, .options = 2, .fields = 7};
  static constexpr Schema schema{.domain = domain,
                                 .name = "DEPTHWISE_CONV_2D",
                                 .inputs = {{"x", layout::nhwc}, {"w", ihwo}, "bias"},
                                 .outputs = {{"y", layout::nhwc}}};
  static constexpr void attributes(auto visit) {
    Window::attributes(visit);
    visit("depth_multiplier", &DepthwiseConv2d::depth_multiplier);
    last_attributes(visit);
  }
};

struct Conv3d {
  Padding padding = Padding::valid;
  std::int32_t stride_d = 1, stride_w = 1, stride_h = 1;
  Activation activation = Activation::identity;
  std::int32_t dilation_d = 1, dilation_w = 1, dilation_h = 1;
  static constexpr Layout dhwio{{2, 3, 4, 1, 0}};
  static constexpr Builtin builtin{.code = 132, .runs = Runs::builtin, .options = 106, .fields = 8};
  static constexpr Schema schema{.domain = domain,
                                 .name = "CONV_3D",
                                 .inputs = {{"x", layout::ndhwc}, {"w", dhwio}, "bias"},
                                 .outputs = {{"y", layout::ndhwc}}};
  static constexpr void attributes(auto visit) {
    visit("padding", &Conv3d::padding);
    visit("stride_d", &Conv3d::stride_d);
    visit("stride_w", &Conv3d::stride_w);
    visit("stride_h", &Conv3d::stride_h);
    visit("activation", &Conv3d::activation);
    visit("dilation_d", &Conv3d::dilation_d);
    visit("dilation_w", &Conv3d::dilation_w);
    visit("dilation_h", &Conv3d::dilation_h);
  }
};

struct TransposeConv : Window {
  Activation activation = Activation::identity;
  static constexpr Builtin builtin{.code = 67, .options = 49, .fields = 4};
  static constexpr Schema schema{.domain = domain,
                                 .name = "TRANSPOSE_CONV",
                                 .inputs = {"shape", "w", {"x", layout::nhwc}, optional("bias")},
                                 .outputs = {{"y", layout::nhwc}}};
  static constexpr void attributes(auto visit) {
    Window::attributes(visit);
    visit("activation", &TransposeConv::activation);
  }
};

/// The scale is the ratio of the sizes. `size` is the result's height and width.
template <FixedString Name, Builtin Facts>
struct Resize {
  bool align_corners = false, half_pixel_centers = false;
  static constexpr Builtin builtin = Facts;
  static constexpr Schema schema{
      .domain = domain, .name = Name.view(), .inputs = {{"x", layout::nhwc}, "size"}, .outputs = {{"y", layout::nhwc}}};
  static constexpr void attributes(auto visit) {
    visit("align_corners", &Resize::align_corners);
    visit("half_pixel_centers", &Resize::half_pixel_centers);
  }
};

using ResizeBilinear = Resize<"RESIZE_BILINEAR", {.code = 23, .options = 15, .fields = 2, .first_field = 2}>;
using ResizeNearest =
    Resize<"RESIZE_NEAREST_NEIGHBOR", {.code = 97, .runs = Runs::builtin, .options = 74, .fields = 2}>;

template <FixedString Name, int Code>
struct Pool2d : Window {
  std::int32_t filter_w = 1, filter_h = 1;
  Activation activation = Activation::identity;
  static constexpr Builtin builtin{.code = Code, .options = 5, .fields = 6};
  static constexpr Schema schema{
      .domain = domain, .name = Name.view(), .inputs = {{"x", layout::nhwc}}, .outputs = {{"y", layout::nhwc}}};
  static constexpr void attributes(auto visit) {
    Window::attributes(visit);
    visit("filter_w", &Pool2d::filter_w);
    visit("filter_h", &Pool2d::filter_h);
    visit("activation", &Pool2d::activation);
  }
};

using AveragePool2d = Pool2d<"AVERAGE_POOL_2D", 1>;
using MaxPool2d = Pool2d<"MAX_POOL_2D", 17>;

/// y = activation(x w' + bias), on the last axis of x
struct FullyConnected {
  Activation activation = Activation::identity;
  std::int8_t weights_format = 0;
  bool keep_num_dims = false;
  static constexpr Builtin builtin{.code = 9, .options = 8, .fields = 3};
  static constexpr Schema schema{
      .domain = domain, .name = "FULLY_CONNECTED", .inputs = {"x", "w", optional("bias")}, .outputs = {"y"}};
  static constexpr void attributes(auto visit) {
    visit("activation", &FullyConnected::activation);
    visit("weights_format", &FullyConnected::weights_format);
    visit("keep_num_dims", &FullyConnected::keep_num_dims);
  }
};

/// An operand that is adjoint has its last two axes swapped.
struct BatchMatMul {
  bool adjoint_x = false, adjoint_w = false;
  static constexpr Builtin builtin{.code = 126, .options = 101, .fields = 2};
  static constexpr Schema schema{.domain = domain, .name = "BATCH_MATMUL", .inputs = {"x", "w"}, .outputs = {"y"}};
  static constexpr void attributes(auto visit) {
    visit("adj_x", &BatchMatMul::adjoint_x);
    visit("adj_y", &BatchMatMul::adjoint_w);
  }
};

// Ops of few attributes

/// An op without attributes.
template <FixedString Name, Builtin Facts, FixedString... Inputs>
struct Plain {
  static constexpr Builtin builtin = Facts;
  static constexpr Schema schema{.domain = domain, .name = Name.view(), .inputs = {Inputs.text...}, .outputs = {"y"}};
};

/// One that only moves data. An op that a MapTo reaches inherits that trait, and need not state it.
template <FixedString Name, Builtin Facts, Work Kind, FixedString... Inputs>
struct Moving {
  static constexpr Builtin builtin = Facts;
  static constexpr Schema schema{
      .domain = domain, .name = Name.view(), .inputs = {Inputs.text...}, .outputs = {"y"}, .traits = {.work = Kind}};
};

/// An op with one attribute, whose default is `Usual`.
template <FixedString Name, Builtin Facts, FixedString Attribute, auto Usual, FixedString... Inputs>
struct WithOption {
  std::remove_const_t<decltype(Usual)> option = Usual;
  static constexpr Builtin builtin{Facts.code, Facts.takes, Facts.runs, Facts.max_rank, Facts.options, 1};
  static constexpr Schema schema{.domain = domain, .name = Name.view(), .inputs = {Inputs.text...}, .outputs = {"y"}};
  static constexpr void attributes(auto visit) { visit(Attribute.view(), &WithOption::option); }
};

template <FixedString Name, int Code, Takes DTypes = Takes::floats, Runs Where = Runs::delegated>
using Unary = Plain<Name, {Code, DTypes, Where}, "x">;

template <FixedString Name, int Code, Takes DTypes, Runs Where = Runs::builtin, int MaxRank = 4>
using Binary = Plain<Name, {Code, DTypes, Where, MaxRank}, "x", "other">;

template <FixedString Name, int Code, int Options, Takes DTypes>
using Arithmetic =
    WithOption<Name, {Code, DTypes, Runs::delegated, 5, Options}, "activation", Activation::identity, "x", "other">;

template <FixedString Name, int Code, Takes DTypes, Runs Where = Runs::delegated>
using Reduction = WithOption<Name, {Code, DTypes, Where, 5, 27}, "keep_dims", false, "x", "axes">;

template <FixedString Name, int Code, int Options>
using ArgExtreme = WithOption<Name, {Code, Takes::floats_and_i32, Runs::builtin, 5, Options}, "output_type",
                              TensorType::int32, "x", "axis">;

using Abs = Unary<"ABS", 101, Takes::floats_and_i32>;
using Ceil = Unary<"CEIL", 104>;
using Cos = Unary<"COS", 108>;
using Elu = Unary<"ELU", 111>;
using Exp = Unary<"EXP", 47>;
using Floor = Unary<"FLOOR", 8>;
using HardSwish = Unary<"HARD_SWISH", 117>;
using Log = Unary<"LOG", 73>;
using LogicalNot = Unary<"LOGICAL_NOT", 87, Takes::bools, Runs::builtin>;
using Logistic = Unary<"LOGISTIC", 14>;
using Neg = Unary<"NEG", 59, Takes::numbers>;
using Relu = Unary<"RELU", 19>;
using Round = Unary<"ROUND", 116>;
using Rsqrt = Unary<"RSQRT", 76>;
using Sin = Unary<"SIN", 66>;
using Sqrt = Unary<"SQRT", 75>;
using Square = Unary<"SQUARE", 92>;
using Tanh = Unary<"TANH", 28>;
using Gelu = WithOption<"GELU", {.code = 150, .options = 116}, "approximate", false, "x">;

using Add = Arithmetic<"ADD", 0, 11, Takes::numbers>;
using Div = Arithmetic<"DIV", 42, 29, Takes::floats_and_i32>;
using Mul = Arithmetic<"MUL", 18, 21, Takes::numbers>;
using Sub = Arithmetic<"SUB", 41, 28, Takes::numbers>;
using FloorMod = Binary<"FLOOR_MOD", 95, Takes::numbers>;
using Maximum = Binary<"MAXIMUM", 55, Takes::numbers, Runs::delegated, 5>;
using Minimum = Binary<"MINIMUM", 57, Takes::numbers, Runs::delegated, 5>;
using Pow = Binary<"POW", 78, Takes::floats>;
using PRelu = Binary<"PRELU", 54, Takes::floats, Runs::delegated>;

using Equal = Binary<"EQUAL", 71, Takes::all>;
using Greater = Binary<"GREATER", 61, Takes::numbers>;
using GreaterEqual = Binary<"GREATER_EQUAL", 62, Takes::numbers>;
using Less = Binary<"LESS", 58, Takes::numbers>;
using LessEqual = Binary<"LESS_EQUAL", 63, Takes::numbers>;
using LogicalAnd = Binary<"LOGICAL_AND", 86, Takes::bools>;
using LogicalOr = Binary<"LOGICAL_OR", 84, Takes::bools>;
using Select = Plain<"SELECT_V2", {123, Takes::all, Runs::builtin}, "condition", "x", "other">;

using Mean = Reduction<"MEAN", 40, Takes::floats>;
using ReduceMax = Reduction<"REDUCE_MAX", 82, Takes::numbers>;
using ReduceMin = Reduction<"REDUCE_MIN", 89, Takes::numbers>;
using ReduceProd = Reduction<"REDUCE_PROD", 81, Takes::numbers, Runs::builtin>;
using Sum = Reduction<"SUM", 74, Takes::numbers>;
using ArgMax = ArgExtreme<"ARG_MAX", 56, 40>;
using ArgMin = ArgExtreme<"ARG_MIN", 79, 57>;

using BroadcastTo = Plain<"BROADCAST_TO", {130, Takes::all, Runs::builtin}, "x", "shape">;
using ExpandDims = Moving<"EXPAND_DIMS", {70, Takes::all}, Work::reshapes, "x", "axis">;
using Gather = WithOption<"GATHER", {36, Takes::all, Runs::builtin, 5, 23}, "axis", 0, "x", "indices">;
using GatherNd = Plain<"GATHER_ND", {107, Takes::all, Runs::builtin}, "x", "indices">;
using Range = Plain<"RANGE", {96, Takes::floats_and_i32, Runs::builtin}, "x", "limit", "delta">;
using Reshape = Plain<"RESHAPE", {22, Takes::all}, "x", "shape">;
using Shape = WithOption<"SHAPE", {77, Takes::all, Runs::builtin, 5, 55}, "out_type", TensorType::int32, "x">;
using StridedSlice =
    Moving<"STRIDED_SLICE", {45, Takes::all, Runs::delegated, 5, 32}, Work::selects, "x", "begin", "end", "strides">;
using Tile = Plain<"TILE", {69, Takes::all, Runs::builtin}, "x", "multiples">;
using Transpose = Plain<"TRANSPOSE", {39, Takes::all}, "x", "perm">;

/// x, with `update` written from the coordinates `start` on. They are clamped so that it fits.
using UpdateSlice =
    Moving<"DYNAMIC_UPDATE_SLICE", {151, Takes::all, Runs::builtin}, Work::merges, "x", "update", "start">;

/// `paddings` has a row of (before, after) for each axis.
using Pad = Moving<"PAD", {34, Takes::numbers}, Work::merges, "x", "paddings">;
using PadWithValue = Moving<"PADV2", {60, Takes::numbers, Runs::builtin}, Work::merges, "x", "paddings", "value">;
using MirrorPad = Moving<"MIRROR_PAD", {100, Takes::numbers, Runs::builtin, 5, 77}, Work::selects, "x", "paddings">;

/// A row of i64 coordinates for each element that is true.
using Where = Unary<"WHERE", 109, Takes::bools, Runs::builtin>;

struct LeakyRelu {
  float alpha = 0;
  static constexpr Builtin builtin{.code = 98, .options = 75, .fields = 1};
  static constexpr Schema schema{.domain = domain, .name = "LEAKY_RELU", .inputs = {"x"}, .outputs = {"y"}};
  static constexpr void attributes(auto visit) { visit("alpha", &LeakyRelu::alpha); }
};

struct Softmax {
  float beta = 1;
  static constexpr Builtin builtin{.code = 25, .options = 9, .fields = 1};
  static constexpr Schema schema{.domain = domain, .name = "SOFTMAX", .inputs = {"x"}, .outputs = {"y"}};
  static constexpr void attributes(auto visit) { visit("beta", &Softmax::beta); }
};

struct CumSum {
  bool exclusive = false, reverse = false;
  static constexpr Builtin builtin{128, Takes::numbers, Runs::builtin, 5, 102, 2};
  static constexpr Schema schema{.domain = domain, .name = "CUMSUM", .inputs = {"x", "axis"}, .outputs = {"y"}};
  static constexpr void attributes(auto visit) {
    visit("exclusive", &CumSum::exclusive);
    visit("reverse", &CumSum::reverse);
  }
};

struct TopK {
  static constexpr Builtin builtin{48, Takes::numbers, Runs::builtin};
  static constexpr Schema schema{
      .domain = domain, .name = "TOPK_V2", .inputs = {"x", "k"}, .outputs = {"values", "indices"}};
};

struct Concatenation {
  std::int32_t axis = 0;
  static constexpr Builtin builtin{.code = 2, .takes = Takes::all, .options = 10, .fields = 1};
  static constexpr Schema schema{
      .domain = domain, .name = "CONCATENATION", .inputs = {variadic("x")}, .outputs = {"y"}};
  static constexpr void attributes(auto visit) { visit("axis", &Concatenation::axis); }
};

struct Cast {
  DType to = f32;
  static constexpr Builtin builtin{53, Takes::all, Runs::builtin};
  static constexpr Schema schema{.domain = domain, .name = "CAST", .inputs = {"x"}, .outputs = {"y"}};
  static constexpr void attributes(auto visit) { visit("to", &Cast::to); }
};

/// `x` is the result's shape. With seeds of 0, each interpreter draws other numbers.
template <FixedString Name, int Code>
struct Random {
  std::int64_t seed = 0, seed2 = 0;
  static constexpr Builtin builtin{Code, Takes::numbers, Runs::builtin, 5, 114, 2};
  static constexpr Schema schema{
      .domain = domain, .name = Name.view(), .inputs = {"x"}, .outputs = {"y"}, .random = true};
  static constexpr void attributes(auto visit) {
    visit("seed", &Random::seed);
    visit("seed2", &Random::seed2);
  }
};

using RandomNormal = Random<"RANDOM_STANDARD_NORMAL", 146>;
using RandomUniform = Random<"RANDOM_UNIFORM", 148>;

/// It widens f16. For integers, QUANTIZE and DEQUANTIZE are ONNX's own ops, whose parameters go to the file's tensors.
using Dequantize = Unary<"DEQUANTIZE", 6>;
inline constexpr int quantize_code = 114;

// Control flow. In the file, the values that the subgraphs capture become further inputs.

inline constexpr Port any_values{"values", "", {}, Port::Arity::mixed_variadic};

struct If {
  static constexpr Builtin builtin{118, Takes::bools, Runs::builtin, 5, 92};
  static constexpr Schema schema{
      .domain = domain, .name = "IF", .inputs = {"x"}, .outputs = {any_values}, .bodies = {"then", "else"}};
};

/// while (condition(values)) values = body(values)
struct While {
  static constexpr Builtin builtin{119, Takes::all, Runs::builtin, 5, 93};
  static constexpr Schema schema{.domain = domain,
                                 .name = "WHILE",
                                 .inputs = {any_values},
                                 .outputs = {any_values},
                                 .bodies = {"condition", "body"}};
};

using Layers = OpSet<Conv2d, DepthwiseConv2d, Conv3d, TransposeConv, AveragePool2d, MaxPool2d, ResizeBilinear,
                     ResizeNearest, FullyConnected, BatchMatMul, Softmax>;
using Functions = OpSet<Abs, Ceil, Cos, Elu, Exp, Floor, Gelu, HardSwish, LeakyRelu, Log, Logistic, Neg, Relu, Round,
                        Rsqrt, Sin, Sqrt, Square, Tanh, Cast, Dequantize>;
using Operators = OpSet<Add, Div, Mul, Sub, FloorMod, Maximum, Minimum, Pow, PRelu, Equal, Greater, GreaterEqual, Less,
                        LessEqual, LogicalAnd, LogicalNot, LogicalOr, Select>;
using Reductions = OpSet<Mean, ReduceMax, ReduceMin, ReduceProd, Sum, ArgMax, ArgMin, CumSum, TopK, Where>;
using Movement = OpSet<BroadcastTo, Concatenation, ExpandDims, Gather, GatherNd, Pad, PadWithValue, MirrorPad, Range,
                       Reshape, Shape, StridedSlice, Tile, Transpose, UpdateSlice>;
using Builtins = JoinOps<Layers, Functions, Operators, Reductions, Movement, RandomNormal, RandomUniform, If, While>;

}  // namespace opmap::litert
