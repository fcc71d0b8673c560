#pragma once

// An op set in the style of a phone's runtime. None of its ops is ONNX's.

#include <opmap/dsl.hpp>

namespace mobile {

using namespace opmap::dsl;
using opmap::FixedString;

enum class Padding { valid, same };
enum class Activation { identity, relu, relu6, tanh };

/// What the ops that slide a window over a channels-last image share.
struct Window {
  Padding padding = Padding::valid;
  int stride_h = 1, stride_w = 1;
  static constexpr void attributes(auto visit) {
    visit("padding", &Window::padding);
    visit("stride_h", &Window::stride_h);
    visit("stride_w", &Window::stride_w);
  }
};

struct Conv2d : Window {
  int dilation_h = 1, dilation_w = 1;
  int groups = 1;
  int filters = 0;
  Activation activation = Activation::identity;
  static constexpr Schema schema{.domain = "mobile",
                                 .name = "Conv2d",
                                 .inputs = {{"x", layout::nhwc}, {"w", layout::ohwi}, optional("bias")},
                                 .outputs = {{"y", layout::nhwc}}};
  static constexpr void attributes(auto visit) {
    Window::attributes(visit);
    visit("dilation_h", &Conv2d::dilation_h);
    visit("dilation_w", &Conv2d::dilation_w);
    visit("groups", &Conv2d::groups);
    visit("filters", &Conv2d::filters);
    visit("activation", &Conv2d::activation);
  }
};

template <FixedString Name>
struct Pool2d : Window {
  int filter_h = 1, filter_w = 1;
  static constexpr Schema schema{
      .domain = "mobile", .name = Name.view(), .inputs = {{"x", layout::nhwc}}, .outputs = {{"y", layout::nhwc}}};
  static constexpr void attributes(auto visit) {
    Window::attributes(visit);
    visit("filter_h", &Pool2d::filter_h);
    visit("filter_w", &Pool2d::filter_w);
  }
};

/// An op without attributes.
template <FixedString Name, FixedString... Inputs>
struct Plain {
  static constexpr Schema schema{.domain = "mobile", .name = Name.view(), .inputs = {Inputs.text...}, .outputs = {"y"}};
};

template <FixedString Name>
struct Arithmetic {
  Activation activation = Activation::identity;
  static constexpr Schema schema{.domain = "mobile", .name = Name.view(), .inputs = {"a", "b"}, .outputs = {"y"}};
  static constexpr void attributes(auto visit) { visit("activation", &Arithmetic::activation); }
};

template <FixedString Name>
struct Reduction {
  bool keep_dims = false;
  static constexpr Schema schema{
      .domain = "mobile", .name = Name.view(), .inputs = {"x", optional("axes")}, .outputs = {"y"}};
  static constexpr void attributes(auto visit) { visit("keep_dims", &Reduction::keep_dims); }
};

struct Concat {
  int axis = 0;
  static constexpr Schema schema{.domain = "mobile", .name = "Concat", .inputs = {variadic("parts")}, .outputs = {"y"}};
  static constexpr void attributes(auto visit) { visit("axis", &Concat::axis); }
};

struct Pad {
  enum class Mode { fill, mirror } mode = Mode::fill;
  static constexpr Schema schema{
      .domain = "mobile", .name = "Pad", .inputs = {"x", "pads", optional("value")}, .outputs = {"y"}};
  static constexpr void attributes(auto visit) { visit("mode", &Pad::mode); }
};

struct Cast {
  DType to = f32;
  static constexpr Schema schema{.domain = "mobile", .name = "Cast", .inputs = {"x"}, .outputs = {"y"}};
  static constexpr void attributes(auto visit) { visit("to", &Cast::to); }
};

struct TopK {
  static constexpr Schema schema{
      .domain = "mobile", .name = "TopK", .inputs = {"x", "k"}, .outputs = {"values", "indices"}};
};

inline constexpr opmap::Port any_values{"values", "", {}, opmap::Port::Arity::mixed_variadic};

struct If {
  static constexpr Schema schema{
      .domain = "mobile", .name = "If", .inputs = {"condition"}, .outputs = {any_values}, .bodies = {"then", "else"}};
};

/// while (condition(values)) values = body(values)
struct While {
  static constexpr Schema schema{.domain = "mobile",
                                 .name = "While",
                                 .inputs = {any_values},
                                 .outputs = {any_values},
                                 .bodies = {"condition", "body"}};
};

using MaxPool2d = Pool2d<"MaxPool2d">;
using AveragePool2d = Pool2d<"AveragePool2d">;
using Add = Arithmetic<"Add">;
using Sub = Arithmetic<"Sub">;
using Mul = Arithmetic<"Mul">;
using Div = Arithmetic<"Div">;
using Mean = Reduction<"Mean">;
using Sum = Reduction<"Sum">;
using Greatest = Reduction<"Greatest">;
using Maximum = Plain<"Maximum", "a", "b">;
using Minimum = Plain<"Minimum", "a", "b">;
using Pow = Plain<"Pow", "a", "b">;
using Greater = Plain<"Greater", "a", "b">;
using Equal = Plain<"Equal", "a", "b">;
using LogicalAnd = Plain<"LogicalAnd", "a", "b">;
using LogicalNot = Plain<"LogicalNot", "x">;
using Select = Plain<"Select", "condition", "yes", "no">;
using Relu = Plain<"Relu", "x">;
using Logistic = Plain<"Logistic", "x">;
using Tanh = Plain<"Tanh", "x">;
using HardSwish = Plain<"HardSwish", "x">;
using Exp = Plain<"Exp", "x">;
using Log = Plain<"Log", "x">;
using Erf = Plain<"Erf", "x">;
using Sqrt = Plain<"Sqrt", "x">;
using Sin = Plain<"Sin", "x">;
using Cos = Plain<"Cos", "x">;
using Floor = Plain<"Floor", "x">;
using Softmax = Plain<"Softmax", "x">;
using BatchMatMul = Plain<"BatchMatMul", "a", "b">;
using Shape = Plain<"Shape", "x">;
using Range = Plain<"Range", "start", "limit", "delta">;
using Reshape = Plain<"Reshape", "x", "shape">;
using Transpose = Plain<"Transpose", "x", "perm">;
using StridedSlice = Plain<"StridedSlice", "x", "begin", "end", "strides">;
using BroadcastTo = Plain<"BroadcastTo", "x", "shape">;
using Gather = Plain<"Gather", "x", "axis", "indices">;

using Layers = OpSet<Conv2d, MaxPool2d, AveragePool2d, BatchMatMul, Softmax, Mean, Sum, Greatest, TopK>;
using Elementwise = OpSet<Add, Sub, Mul, Div, Maximum, Minimum, Pow, Greater, Equal, LogicalAnd, LogicalNot, Select,
                          Relu, Logistic, Tanh, HardSwish, Exp, Log, Erf, Sqrt, Sin, Cos, Floor, Cast>;
using Movement = OpSet<Shape, Range, Reshape, Transpose, Concat, StridedSlice, Pad, BroadcastTo, Gather>;

}  // namespace mobile

/// No MapTo reaches While, so it needs a reference decomposition of its own.
template <>
struct opmap::Decomposition<mobile::While> {
  using emits = OpSet<ops::Loop>;
  static Replacement apply(Builder<emits>& b, Node<mobile::While> loop) {
    std::vector<Type> types{Type(i64, Shape()), Type(boolean, Shape())};
    for (const Value state : loop.body(1).inputs()) types.push_back(state.type());
    const Body trip = b.body(types, [&](auto& inner, const Values& inputs) {
      const Values next = BodyInliner(inner, loop, 1).run({inputs.begin() + 2, inputs.end()});
      return lists::joined(BodyInliner(inner, loop, 0).run(next), next);
    });
    return b.outputs(loop.output_count(), ops::Loop{}, none, BodyInliner(b, loop, 0).run(loop.inputs()), loop.inputs(),
                     trip);
  }
};
