#pragma once

// x scale + shift, with one number of each for every channel. What does not fit throws, which in a rule is a refusal.

#include <cmath>
#include <vector>

#include "opmap/rewrite/language.hpp"
#include "opmap/rules/simplify/operands.hpp"

namespace opmap::rules::algebra {

using PerChannel = std::vector<double>;

struct AffineStep {
  PerChannel scale;
  PerChannel shift;

  [[nodiscard]] bool scales() const {
    return any_of(scale, [](double factor) { return factor != 1; });
  }
  [[nodiscard]] bool shifts() const {
    return any_of(shift, [](double term) { return term != 0; });
  }
};

/// The x of a node that computes x scale + shift from constants. Omitted for any other node.
inline Value affine_operand(const AnyNode& node) {
  if (is_any<ops::Neg, ops::BatchNormalization>(node)) return node.input(0);
  if (!is_any<ops::Mul, ops::Div, ops::Add, ops::Sub>(node)) return none;
  if (node.input(1).is_constant()) return node.input(0);
  return node.input(0).is_constant() && !node.is<ops::Div>() ? node.input(1) : none;
}

/// A constant that varies at most along one axis, which counts from the end: -1 is the last.
inline PerChannel per_channel(Value value, std::int64_t axis, std::size_t channels) {
  if (const auto number = single_number(value)) return PerChannel(channels, *number);
  const Tensor& tensor = value.constant();
  if (tensor.size() != channels || value.rank() < -axis || value.dim(axis) != channels)
    throw_unsupported("the constant ", value.type(), " varies along another axis than the channels");
  return tensor.to_vector();
}

inline AffineStep batch_norm_step(Node<ops::BatchNormalization> norm, std::size_t channels) {
  if (norm->training_mode != 0) throw_unsupported("in training mode it uses the statistics of the batch");
  AffineStep step{per_channel(norm.input(1), -1, channels), per_channel(norm.input(2), -1, channels)};
  const PerChannel mean = per_channel(norm.input(3), -1, channels);
  const PerChannel variance = per_channel(norm.input(4), -1, channels);
  for (std::size_t c = 0; c < channels; ++c) {
    step.scale[c] /= std::sqrt(variance[c] + static_cast<double>(norm->epsilon));
    step.shift[c] -= mean[c] * step.scale[c];
  }
  return step;
}

/// What the node does to its affine_operand, whose channels lie on `axis`, counted from the end.
inline AffineStep affine_step(const AnyNode& node, std::int64_t axis, std::size_t channels) {
  const Value x = affine_operand(node);
  if (!is_float(x.dtype())) throw_unsupported("it computes in ", x.dtype());
  if (const auto norm = node.as<ops::BatchNormalization>()) {
    if (x.rank() + axis != 1) throw_unsupported("it normalizes another axis than the channels");
    return batch_norm_step(*norm, channels);
  }
  const auto all = [&](double number) { return PerChannel(channels, number); };
  if (node.is<ops::Neg>()) return {all(-1), all(0)};
  const bool is_first = node.input(0) == x;
  const Value other = node.input(is_first ? 1 : 0);
  if (!broadcasts_into(other, x)) throw_unsupported("the constant ", other.type(), " may broadcast the result");
  PerChannel numbers = per_channel(other, axis, channels);
  if (node.is<ops::Sub>() && !is_first) return {all(-1), numbers};
  for (double& number : numbers) {
    if (node.is<ops::Div>()) number = 1 / number;
    if (node.is<ops::Sub>()) number = -number;
  }
  return is_any<ops::Mul, ops::Div>(node) ? AffineStep{numbers, all(0)} : AffineStep{all(1), numbers};
}

}  // namespace opmap::rules::algebra
