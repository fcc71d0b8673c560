#pragma once

// Ops that work element by element, and the arithmetic that they do on symbolic contents.

#include <cmath>

#include "opmap/ops/detail/infer/contents.hpp"
#include "opmap/ops/detail/infer/float_sizes.hpp"

namespace opmap::detail::shape_rules {

/// One element of the result, from the elements of the inputs at its position.
using Formula = Dim (*)(const Symbols& symbols, const Dims& x);

inline Dim smallest(const Symbols& symbols, const Dims& x) {
  Dim all = x[0];
  for (const Dim& next : x) all = smaller(symbols, all, next);
  return all;
}

inline Dim largest(const Symbols& symbols, const Dims& x) {
  Dim all = x[0];
  for (const Dim& next : x) all = larger(symbols, all, next);
  return all;
}

/// Null for an op whose contents are not followed.
inline Formula formula_of(OpId op) {
  using S = const Symbols&;
  using X = const Dims&;
  switch (op) {
    case op_id<ops::Add>: return [](S, X x) { return x[0] + x[1]; };
    case op_id<ops::Sub>: return [](S, X x) { return x[0] - x[1]; };
    case op_id<ops::Mul>:
    case op_id<ops::And>: return [](S, X x) { return x[0] * x[1]; };
    case op_id<ops::Div>: return [](S s, X x) { return truncating_div(s, x[0], x[1]); };
    case op_id<ops::Neg>: return [](S, X x) { return -x[0]; };
    case op_id<ops::Abs>: return [](S s, X x) { return larger(s, x[0], -x[0]); };
    case op_id<ops::Relu>: return [](S s, X x) { return larger(s, x[0], 0); };
    case op_id<ops::Sign>: return [](S s, X x) { return is_below(s, 0, x[0]) - is_below(s, x[0], 0); };
    case op_id<ops::Min>: return &smallest;
    case op_id<ops::Max>:
    case op_id<ops::Or>: return &largest;
    case op_id<ops::Not>: return [](S, X x) { return 1 - x[0]; };
    case op_id<ops::Xor>: return [](S s, X x) { return is_unequal(s, x[0], x[1]); };
    case op_id<ops::Equal>: return [](S s, X x) { return 1 - is_unequal(s, x[0], x[1]); };
    case op_id<ops::Less>: return [](S s, X x) { return is_below(s, x[0], x[1]); };
    case op_id<ops::Greater>: return [](S s, X x) { return is_below(s, x[1], x[0]); };
    case op_id<ops::LessOrEqual>: return [](S s, X x) { return 1 - is_below(s, x[1], x[0]); };
    case op_id<ops::GreaterOrEqual>: return [](S s, X x) { return 1 - is_below(s, x[0], x[1]); };
    case op_id<ops::Where>:
      return [](S, X x) { return x[0] == 1 ? x[1] : x[0] == 0 ? x[2] : x[2] + (x[0] * (x[1] - x[2])); };
    default: return nullptr;
  }
}

inline void infer_elementwise(Inference& node, Formula formula) {
  Shape shape = node.input_count() > 1 ? broadcast_shapes(node, node.shape(0), node.shape(1)) : node.shape(0);
  for (std::size_t k = 2; k < node.input_count(); ++k) shape = broadcast_shapes(node, shape, node.shape(k));
  node.output().shape = std::move(shape);
  if (formula == nullptr) return;
  std::vector<Dims> operands;
  for (std::size_t k = 0; k < node.input_count(); ++k) {
    const std::optional<Dims> elements = repeated_contents(node, k);
    if (!elements) return;
    operands.resize(elements->size());
    for (std::size_t at = 0; at < elements->size(); ++at) operands[at].push_back((*elements)[at]);
  }
  Dims results;
  for (const Dims& x : operands) results.push_back(formula(node.symbols(), x));
  set_contents(node, std::move(results));
}

template <class Op>
  requires(Op::schema.elementwise || OneOf<Op, ops::StringConcat, ops::RegexFullMatch>)
void infer(const Op&, Inference& node) {
  infer_elementwise(node, formula_of(op_id<Op>));
}

inline void infer(const ops::Mod& op, Inference& node) {
  const Formula floored = [](const Symbols&, const Dims& x) { return x[0] - (x[1] * floor_div(x[0], x[1])); };
  const Formula truncated = [](const Symbols& s, const Dims& x) {
    return x[0] - (x[1] * truncating_div(s, x[0], x[1]));
  };
  infer_elementwise(node, op.fmod != 0 ? truncated : floored);
}

inline void infer(const ops::BitShift& op, Inference& node) {
  require_choice("direction", op.direction, {"LEFT", "RIGHT"});
  infer_elementwise(node, nullptr);
}

inline void infer(const ops::Gelu& op, Inference& node) {
  require_choice("approximate", op.approximate, {"none", "tanh"});
  keep_shape(node);
}

template <OneOf<ops::GeGLU, ops::SwiGLU> Op>
void infer(const Op& op, Inference& node) {
  if constexpr (requires { op.approximate; }) require_choice("approximate", op.approximate, {"none", "tanh"});
  keep_shape(node);
  node.output().shape = require_equal_shapes(node, node.shape(0), node.shape(1), "the shapes of A and B");
}

inline void infer(const ops::Clip&, Inference& node) {
  const Dim low = single(node, 1);
  const Dim high = single(node, 2);
  node.output().shape = node.shape(0);
  std::optional<Dims> elements = node.contents(0);
  if (!elements) return;
  for (Dim& element : *elements) {
    if (node.has_input(1)) element = larger(node.symbols(), element, low);
    if (node.has_input(2)) element = smaller(node.symbols(), element, high);
  }
  set_contents(node, std::move(elements));
}

/// Exporters write a Range's bounds as floats and cast them.
inline std::optional<Dims> whole_floats(const Tensor* tensor) {
  if (tensor == nullptr || !is_float(tensor->dtype()) || tensor->size() > max_contents) return std::nullopt;
  Dims elements;
  for (const double value : tensor->to_vector()) {
    const bool whole = value == std::trunc(value) && std::fabs(value) < 0x1p62;
    elements.push_back(whole ? static_cast<std::int64_t>(value) : Dim::unknown());
  }
  return elements;
}

inline void infer_cast(Inference& node, DType to, std::string_view round_mode) {
  require_choice("round_mode", round_mode, {"up", "down", "nearest"});
  node.output().dtype = to;
  node.output().shape = node.shape(0);
  std::optional<Dims> elements = node.contents(0);
  if (!elements && has_contents(to)) elements = whole_floats(node.constant(0));
  if (elements && to == boolean && node.input(0).dtype != boolean) {
    for (Dim& element : *elements) element = is_unequal(node.symbols(), element, 0);
  }
  set_contents(node, std::move(elements));
  if (is_float(node.input(0).dtype)) set_contents_from_floats(node);
}

inline void infer(const ops::Cast& op, Inference& node) {
  require_that(op.to != DType::unknown, "'to' must name a dtype");
  infer_cast(node, op.to, op.round_mode);
}

inline void infer(const ops::CastLike& op, Inference& node) { infer_cast(node, node.input(1).dtype, op.round_mode); }

inline void infer(const ops::BitCast& op, Inference& node) {
  const DType from = node.input(0).dtype;
  if (from != DType::unknown && bit_width(from) != bit_width(op.to)) {
    throw_invalid("the dtypes must be equally wide, but are ", from, " and ", op.to);
  }
  node.output().dtype = op.to;
  keep_shape(node);
}

inline void infer(const ops::Identity&, Inference& node) {
  node.output() = node.input(0);
  node.output().contents = node.contents(0);
}

inline void infer(const ops::Dropout&, Inference& node) { node.output(0).shape = node.output(1).shape = node.shape(0); }

}  // namespace opmap::detail::shape_rules
