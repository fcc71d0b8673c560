#pragma once

// Scaling and shifting by constants, folded into the weights and bias of the layer before or after.

#include <algorithm>
#include <cmath>
#include <optional>
#include <vector>

#include "opmap/rewrite/language.hpp"
#include "opmap/rules/simplify/length_sources.hpp"
#include "opmap/rules/simplify/weighted_layer.hpp"

namespace opmap::rules {
namespace algebra {

struct HasWeights {
  bool operator()(Value y) const { return WeightedLayer::has_weights(y); }
};

struct IsAffine {
  bool operator()(const AnyNode& node) const { return static_cast<bool>(affine_operand(node)); }
};

struct IsRearranged {
  bool operator()(Value y) const { return y.producer() && reshapes_or_transposes(*y.producer()); }
};

inline constexpr auto weighted_layer =
    named<"made">(either(is<ops::Add>(is<ops::MatMul>(var<"x">, var<"w">), constant<"bias">),
                         where(any_node<"layer">, "it comes from a layer with weights", HasWeights())));

/// Folding changes the rounding: a Conv of ones over a mask, divided by 9, gives 1, but weights of 1 / 9 do not.
inline void require_rounding_unseen(Value y, LengthSources& length_sources) {
  if (last_digit_shows(y)) throw_unsupported("the result is rounded or compared");
  if (length_sources.contains(y)) throw_unsupported("a length is computed from the result");
}

/// Where the channels on `axis` lie after a Transpose or a reshaping op, if on one axis. Both count from the end.
inline std::optional<std::int64_t> axis_after(const AnyNode& move, std::int64_t axis) {
  const Value x = move.input(0), y = move.output();
  if (!x.has_rank() || !y.has_rank()) return std::nullopt;
  if (const auto transpose = move.as<ops::Transpose>()) {
    const Ints perm = (*transpose)->perm.value_or(Ints());
    const auto found = std::find(perm.begin(), perm.end(), x.rank() + axis);
    return found != perm.end() ? std::optional<std::int64_t>(found - perm.end()) : std::nullopt;
  }
  for (std::int64_t k = axis; k < 0; ++k) {
    if (y.rank() < -k || !same_size(x, x.dim(k), y.dim(k))) return std::nullopt;
  }
  return axis;
}

/// node(moves(y)) = moves(y'), where y' is the layer of `y` with the scale and shift of `node` folded in.
inline Value fold_into_layer(Builder<AnyOp>& b, Value y, const std::vector<AnyNode>& moves, const AnyNode& node) {
  const WeightedLayer layer(y);
  const ChannelRuns outputs = layer.outputs();
  std::optional<std::int64_t> axis = layer.output_axis();
  for (const AnyNode& move : moves) axis = axis ? axis_after(move, *axis) : std::nullopt;
  if (!axis && node.input(node.input(1).is_constant() ? 1 : 0).constant().size() != 1)
    throw_unsupported("the channels are reshaped, and the constant is not one number");
  const AffineStep step = affine_step(node, axis.value_or(-1), outputs.channels());
  const bool takes_add = node.is<ops::BatchNormalization>() && layer.node().is<ops::MatMul>();
  if (step.shifts() && !layer.has_room_for_bias() && !takes_add) throw_unsupported("the layer has no bias to shift");
  std::optional<PerChannel> bias;
  if (layer.has_bias() || step.shifts()) {
    bias = layer.bias();
    for (std::size_t c = 0; c < bias->size(); ++c) {
      const double old = (*bias)[c];
      (*bias)[c] = (old * step.scale[c]) + step.shift[c];
      if (std::fabs(old) >= coarse_magnitude(y.dtype()) && std::fabs(old * step.scale[c]) > std::fabs((*bias)[c]))
        throw_unsupported("the shift cancels a large bias, which may be there to round");
    }
  }
  Value result = layer.rebuild(b, layer.node().input(0), layer.scale_weights(b, outputs, step), bias);
  for (const AnyNode& move : moves) {
    Values inputs = move.inputs();
    inputs[0] = result;
    result = b.like(move, inputs)[0];
  }
  return result;
}

/// Whether the steps end a normalization or an activation that is spelled out. Runtimes fuse those, if they are whole.
inline bool ends_spelled_out_layer(Value y) {
  constexpr int max_steps = 3;
  for (int steps = 0; steps < max_steps && comes_from<ops::Mul, ops::Div, ops::Add, ops::Sub>(y); ++steps) {
    const Value x = affine_operand(*y.producer());
    if (!x) return comes_from<ops::Mul, ops::Div>(y) && !any_of(y.producer()->inputs(), comes_from<ops::HardSigmoid>);
    y = x;
  }
  return false;
}

/// The layer's bias, plus what it makes of a shift of its input.
inline PerChannel bias_with_shifted_input(const WeightedLayer& layer, const PerChannel& shift) {
  // The shift and the data now cancel only after they are summed, which costs digits in proportion to their size.
  constexpr double max_cancelled = 64;
  const Tensor weights = layer.weights().constant().transient();
  if (const auto conv = layer.node().as<ops::Conv>(); conv && !all_equal((*conv)->pads.value_or(Ints{1}), 0))
    throw_unsupported("the padding would be shifted too");
  if (!layer.has_room_for_bias()) throw_unsupported("the layer has no bias to shift");
  if (bit_width(weights.dtype()) < 32) throw_unsupported("the shift would cost digits in ", weights.dtype());
  const auto gemm = layer.node().as<ops::Gemm>();
  const double alpha = gemm ? static_cast<double>((*gemm)->alpha) : 1;
  const ChannelRuns outputs = layer.outputs();
  PerChannel bias = layer.bias();
  PerChannel cancelled(bias.size(), 0);
  layer.inputs().for_each(0, weights.size(), [&](std::size_t first, std::size_t length, std::size_t input) {
    for (std::size_t k = first; k < first + length; ++k) {
      const double term = alpha * weights.at(k) * shift[input];
      const std::size_t output = outputs.channel_of(k);
      bias[output] += term;
      cancelled[output] += std::fabs(term);
    }
  });
  for (const double size : cancelled) {
    if (size > max_cancelled) throw_unsupported("so large a shift would cost digits");
  }
  return bias;
}

}  // namespace algebra

/// batch_norm(layer(x, w, bias)) = layer(x, w k, (bias - mean) k + shift), where k = scale / sqrt(variance + epsilon).
/// A layer is a Conv, ConvTranspose, Gemm, MatMul with or without an Add, or a normalization.
struct FoldBatchNormIntoLayer {
  static constexpr auto pattern = is<ops::BatchNormalization, "norm">(algebra::weighted_layer);
  using emits = AnyOp;

  static Replacement apply(Builder<emits>& b, const auto& match) {
    return algebra::fold_into_layer(b, get<"made">(match), {}, get<"norm">(match));
  }
};

/// layer(x, w, bias) k + c = layer(x, w k, bias k + c), for a per-channel Mul, Div, Add, Sub or Neg
struct FoldAffineIntoLayer {
  static constexpr auto layer = algebra::weighted_layer;
  static constexpr auto c = constant<"c">;
  static constexpr auto pattern =
      named<"y">(either(is<ops::Mul>(layer, c), is<ops::Div>(layer, c), is<ops::Add>(layer, c), is<ops::Sub>(layer, c),
                        is<ops::Sub>(c, layer), is<ops::Neg>(layer)));
  using emits = AnyOp;
  using memory = LengthSources;

  static Replacement apply(Builder<emits>& b, const auto& match, memory& length_sources) {
    algebra::require_rounding_unseen(get<"y">(match), length_sources);
    return algebra::fold_into_layer(b, get<"made">(match), {}, *get<"y">(match).producer());
  }
};

/// move(layer(x, w, bias)) k + c = move(layer(x, w k, bias k + c)), where it moves by Transposes and reshaping ops
struct FoldAffineThroughMoves {
  static constexpr auto moved =
      named<"moved">(where(any_node<"move">, "it is reshaped or transposed", algebra::IsRearranged()));
  static constexpr auto pattern =
      named<"y">(either(is<ops::Mul>(moved, constant<"k">), is<ops::Div>(moved, constant<"k">),
                        is<ops::Add>(moved, constant<"k">), is<ops::Sub>(moved, constant<"k">)));
  using emits = AnyOp;
  using memory = LengthSources;

  static Replacement apply(Builder<emits>& b, const auto& match, memory& length_sources) {
    constexpr std::size_t max_moves = 4;
    std::vector<AnyNode> moves;
    Value y = get<"moved">(match);
    for (; y.use_count() == 1 && algebra::IsRearranged()(y) && moves.size() < max_moves; y = moves.front().input(0))
      moves.insert(moves.begin(), *y.producer());
    const Value product = comes_from<ops::Add>(y) ? algebra::affine_operand(*y.producer()) : y;
    if (product == y ? !algebra::WeightedLayer::has_weights(y) : !comes_from<ops::MatMul>(product))
      return refuse("it does not come from a layer with weights");
    if (y.use_count() != 1 || product.use_count() != 1 || product.producer()->output_count() != 1)
      return refuse("the layer's result is also used elsewhere");
    algebra::require_rounding_unseen(get<"y">(match), length_sources);
    return algebra::fold_into_layer(b, y, moves, *get<"y">(match).producer());
  }
};

/// layer(x k + c, w, bias) = layer(x, k w, bias + c w), for a Conv, Gemm or MatMul; with padding only if c is 0
struct FoldAffineIntoNextLayer {
  static constexpr auto scaled = where(any_node<"step">, "it is scaled or shifted by constants", algebra::IsAffine());
  static constexpr auto multiplied = is<ops::MatMul>(scaled, constant<"w">);
  static constexpr auto pattern =
      named<"y">(either(is<ops::Conv, "conv">(scaled, constant<"w">), is<ops::Gemm, "gemm">(scaled, constant<"w">),
                        multiplied, is<ops::Add>(multiplied, constant<"bias">)));
  using emits = AnyOp;
  using memory = LengthSources;

  static Replacement apply(Builder<emits>& b, const auto& match, memory& length_sources) {
    const AnyNode node = get<"step">(match);
    if (algebra::ends_spelled_out_layer(node.output()))
      return refuse("it ends a normalization or activation that is spelled out");
    algebra::require_rounding_unseen(get<"y">(match), length_sources);
    const algebra::WeightedLayer layer(get<"y">(match));
    const algebra::ChannelRuns inputs = layer.inputs();
    const algebra::AffineStep step = algebra::affine_step(node, layer.input_axis(), inputs.channels());
    const auto bias = step.shifts() ? std::optional(algebra::bias_with_shifted_input(layer, step.shift)) : std::nullopt;
    return layer.rebuild(b, algebra::affine_operand(node), layer.scale_weights(b, inputs, step), bias);
  }
};

}  // namespace opmap::rules
