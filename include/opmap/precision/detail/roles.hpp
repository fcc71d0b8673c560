#pragma once

// What kind of work a node does, as far as precision cares.

#include <algorithm>
#include <cmath>
#include <memory>

#include "opmap/graph/detail/reference.hpp"
#include "opmap/graph/queries.hpp"
#include "opmap/ops/einsum_equation.hpp"
#include "opmap/rewrite/value_range.hpp"

namespace opmap::detail::precision {

/// A role is the standard op that a node is, or the main op of its reference decomposition.
struct Role {
  OpId op = 0;

  template <class... Op>
  [[nodiscard]] bool is() const {
    return ((op == op_id<Op>) || ...);
  }

  /// Whether it sums products, mostly with weights.
  [[nodiscard]] bool is_layer() const {
    return is<ops::Attention, ops::Conv, ops::ConvTranspose, ops::DeformConv, ops::Einsum, ops::GRU, ops::Gemm,
              ops::GroupedMatMul, ops::LSTM, ops::MatMul, ops::RNN>();
  }

  /// Whether the size of its result does not depend on that of its input.
  [[nodiscard]] bool normalizes() const {
    return is<ops::GroupNormalization, ops::InstanceNormalization, ops::LayerNormalization, ops::LpNormalization,
              ops::MeanVarianceNormalization, ops::RMSNormalization, ops::Softmax>();
  }

  /// Whether its result is small whatever its input.
  [[nodiscard]] bool is_bounded() const {
    return normalizes() || is<ops::Atan, ops::Attention, ops::Cos, ops::Erf, ops::GRU, ops::HardSigmoid, ops::Hardmax,
                              ops::Log, ops::Sigmoid, ops::Sign, ops::Sin, ops::Softsign, ops::Tanh>();
  }
};

/// Whether it does no arithmetic, and so may run at the precision of its neighbours.
inline bool is_neutral(const AnyNode& node) {
  return does_no_arithmetic(node) ||
         is_any<ops::Abs, ops::Cast, ops::ConstantOfShape, ops::GlobalMaxPool, ops::IsInf, ops::IsNaN, ops::Neg>(node);
}

inline bool has_size_one(Value value, std::int64_t axis) {
  return value.has_rank() && axis >= -value.rank() && axis < value.rank() && value.dim(axis) == 1;
}

/// Whether each letter that an Einsum sums over has the size 1.
inline bool sums_nothing(Node<ops::Einsum> einsum) {
  const EinsumEquation equation(einsum->equation, einsum.input_count());
  return all_of(equation.letter_uses(), [&](const EinsumEquation::LetterUse& use) {
    return !equation.sums_over(use.letter) || has_size_one(einsum.input(use.input), use.axis);
  });
}

/// A product without a sum, as between positions and frequencies, is no layer.
inline bool is_outer_product(const AnyNode& node) {
  if (const auto einsum = node.as<ops::Einsum>()) return sums_nothing(*einsum);
  if (const auto gemm = node.as<ops::Gemm>()) {
    return has_size_one(node.input(0), (*gemm)->transA != 0 ? 0 : 1) ||
           has_size_one(node.input(1), (*gemm)->transB != 0 ? 1 : 0);
  }
  return node.is<ops::MatMul>() && (has_size_one(node.input(0), -1) || has_size_one(node.input(1), -2));
}

/// Of a Pow.
inline bool is_root(const AnyNode& power) {
  const Value exponent = power.input(1);
  return exponent.is_constant() && exponent.constant().size() == 1 && std::fabs(exponent.constant().at(0)) <= 1;
}

inline bool is_power(const AnyNode& node, Role role) {
  return role.is<ops::Pow>() ? !is_root(node) : role.is<ops::Mul>() && node.input(0) == node.input(1);
}

/// Whether only nodes read it.
inline bool is_inner(Value value) { return value.users().size() == value.use_count(); }

inline bool is_f32_tensor(Value value) {
  return value && value.dtype() == f32 && value.type().kind == Type::Kind::tensor;
}

inline Role role_of(const AnyNode& node, int depth = 0) {
  const Role own{Access::data(node).descriptor->id};
  if (node.schema().standard_index >= 0 || depth > 8 || !has_reference(node)) return own;
  std::shared_ptr<const Module> reference;
  try {
    reference = reference_as_module(node);
  } catch (const Error&) {
    return own;
  }
  std::vector<Role> parts;
  for (const NodeId id : reference->main.node_ids()) {
    const AnyNode part(reference->main, id);
    if (!is_neutral(part) && is_float(part.output() ? part.output().dtype() : DType::unknown))
      parts.push_back(role_of(part, depth + 1));
  }
  const auto layer = std::find_if(parts.begin(), parts.end(), [](Role part) { return part.is_layer(); });
  if (layer == parts.end()) return parts.size() == 1 ? parts[0] : own;
  const bool attends = std::any_of(layer, parts.end(), [](Role part) { return part.is<ops::Softmax>(); });
  return attends ? Role{op_id<ops::Attention>} : *layer;
}

}  // namespace opmap::detail::precision
