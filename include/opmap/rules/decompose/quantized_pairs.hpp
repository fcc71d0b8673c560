#pragma once

// Brings a model that arrives quantized to pairs of QuantizeLinear and DequantizeLinear that a target takes.

#include <algorithm>

#include "opmap/rules/decompose/quantization.hpp"

namespace opmap::rules {

inline bool is_byte(DType dtype) { return dtype == i8 || dtype == u8; }

/// The zero point that a half of a pair has when u8 takes the place of i8, or i8 that of u8.
inline Tensor zero_of_other_sign(const AnyNode& half, DType stored) {
  const Value zero = half.input(2), scale = half.input(1);
  if (!is_byte(stored) || !(zero ? zero : scale).is_constant())
    throw_unsupported("it has no constant zero point of 8 bits");
  std::vector<double> zeros = zero ? zero.constant().to_vector() : std::vector<double>(scale.constant().size());
  for (double& each : zeros) each += stored == u8 ? -128 : 128;
  return Tensor::of(stored == u8 ? i8 : u8, (zero ? zero : scale).constant().shape(), zeros);
}

/// qlinear_conv(x, w, bias) = quantize(conv(dequantize(x), dequantize(w), dequantize(bias))), and so for qlinear_matmul
struct OperatorFormAsPairs {
  static constexpr auto pattern = any_node<"node">;
  using emits = OpSet<ops::Conv, ops::MatMul, ops::Mul, ops::Expand, ops::QuantizeLinear, ops::DequantizeLinear>;
  static bool applies(const AnyNode& node) { return is_any<ops::QLinearConv, ops::QLinearMatMul>(node); }

  static Replacement apply(Builder<emits>& b, const auto& match) {
    const AnyNode node = get<"node">(match);
    const auto conv = node.as<ops::QLinearConv>();
    const Value scale = node.input(4), zero = node.input(5);
    const auto is_by_channel = [](Value parameter) { return parameter.is_constant() && parameter.rank() <= 1; };
    if (!is_lone_number(node.input(1)) || !is_lone_number(node.input(6)) || node.input(1).dtype() != f32 ||
        !is_by_channel(scale) || !is_by_channel(zero))
      return refuse("its scales are not one constant for each activation, and one for each channel");
    const Value x = b(ops::DequantizeLinear{}, node.input(0), node.input(1), node.input(2));
    // Only DequantizeLinear needs as many zero points as scales.
    const auto as_many_as = [&](Value parameter, Value other) -> Value {
      if (parameter.constant().size() >= other.constant().size()) return parameter;
      return b.compute(ops::Expand{}, parameter, Ints(other.constant().shape()));
    };
    const Value scales = as_many_as(scale, zero), zeros = as_many_as(zero, scale);
    const Value w = b(ops::DequantizeLinear{.axis = conv ? 0 : node.input(3).rank() - 1}, node.input(3), scales, zeros);
    const Value bias =
        node.input(8) ? b(ops::DequantizeLinear{.axis = 0}, node.input(8), b.compute(ops::Mul{}, node.input(1), scale))
                      : none;
    const Value y = conv ? b(with_window_of<ops::Conv>(**conv), x, w, bias) : b(ops::MatMul{}, x, w);
    return b(ops::QuantizeLinear{}, y, node.input(6), node.input(7));
  }
};

/// Whether its results have only elements of its inputs of bytes, the same after a rising function.
inline bool moves_bytes(const AnyNode& node) {
  if (const auto resize = node.as<ops::Resize>())
    return (*resize)->mode == "nearest" && (*resize)->coordinate_transformation_mode != "tf_crop_and_resize";
  return keeps_quantization(node) || is_any<ops::Clip, ops::Concat, ops::Pad, ops::Split, ops::Tile>(node);
}

/// dequantize(move(x)) = move(dequantize(x)) for one positive scale, perhaps with a pair behind the move
template <bool Requantizes>
struct DequantizeBeforeMove {
  static constexpr auto accuracy = Accuracy::exact;
  static constexpr auto pattern = is<ops::DequantizeLinear, "dequantize">(var<"x">, var<"scale">, maybe(var<"zero">));
  using emits = AnyOp;

  static Replacement apply(Builder<emits>& b, const auto& match) {
    const Node<ops::DequantizeLinear> dequantize = get<"dequantize">(match);
    const Value stored = dequantize.input(0), scale = dequantize.input(1), zero = dequantize.input(2);
    const std::optional<AnyNode> move = stored.producer();
    if (!move || !moves_bytes(*move) || !is_byte(stored.dtype())) return refuse("it reads no move of bytes");
    const bool has_one_scale = is_lone_number(scale) && *single_number(scale) > 0 && dequantize->block_size == 0;
    if (!has_one_scale || (zero && !zero.is_constant()) || scale.dtype() != f32 || dequantize.output().dtype() != f32)
      return refuse("it has not one positive scale in f32");

    const Tensor step = scale.constant().reshaped({});
    const Tensor offset = zero ? zero.constant().reshaped({}) : Tensor::scalar(stored.dtype(), 0);
    Values inputs = move->inputs();
    if (const auto pad = move->as<ops::Pad>(); pad && (*pad)->mode == "constant" && !move->input(2)) {
      if (inputs.size() < 3) inputs.resize(3);
      inputs[2] = b.constant(Tensor::scalar(stored.dtype(), 0));
    }
    for (std::size_t k = 0; k < inputs.size(); ++k) {
      if (!inputs[k] || inputs[k].dtype() != stored.dtype()) continue;
      const bool is_parameter = k > 0 && is_lone_number(inputs[k]);
      inputs[k] = is_parameter ? b.compute(ops::DequantizeLinear{}, inputs[k], step, offset)
                               : b(ops::DequantizeLinear{}, inputs[k], step, offset);
    }
    std::size_t position = 0;
    while (move->output(position) != stored) ++position;
    const Value moved = b.like(*move, inputs)[position];
    if (!Requantizes) return moved;
    return b(ops::DequantizeLinear{}, b(ops::QuantizeLinear{}, moved, step, offset), step, offset);
  }
};

struct PairsAroundMove : DequantizeBeforeMove<true> {};

/// arg_max(x) = arg_max(dequantize(x, 1)) for bytes, and so for arg_min
struct ArgExtremeOfDequantized {
  static constexpr auto accuracy = Accuracy::exact;
  static constexpr auto pattern = any_node<"node">;
  using emits = AnyOp;
  static bool applies(const AnyNode& node) { return is_any<ops::ArgMax, ops::ArgMin>(node); }

  static Replacement apply(Builder<emits>& b, const auto& match) {
    const AnyNode node = get<"node">(match);
    const Value stored = node.input(0);
    const std::optional<AnyNode> before = stored.producer();
    if (!is_byte(stored.dtype()) || !before || !(before->is<ops::QuantizeLinear>() || moves_bytes(*before)))
      return refuse("it reads no quantized bytes");
    return b.like(node, Values{b(ops::DequantizeLinear{}, stored, Tensor::scalar(f32, 1))})[0];
  }
};

/// dequantize(quantize(x, scale, zero), scale, zero) in u8 = the same in i8 with zero - 128, and the other way round
struct PairOfOtherSign {
  static constexpr auto accuracy = Accuracy::exact;
  static constexpr auto pattern = is<ops::DequantizeLinear, "dequantize">(var<"x">, var<"scale">, maybe(var<"zero">));
  using emits = OpSet<ops::QuantizeLinear, ops::DequantizeLinear>;

  static Replacement apply(Builder<emits>& b, const auto& match) {
    const Node<ops::DequantizeLinear> dequantize = get<"dequantize">(match);
    const auto quantize = dequantize.input(0).produced_by<ops::QuantizeLinear>();
    if (!quantize) return refuse("it ends no pair");
    const DType dtype = quantize->output().dtype();
    ops::QuantizeLinear by_zero_point = **quantize;
    by_zero_point.output_dtype = DType::unknown;
    const Value stored = b(by_zero_point, quantize->input(0), quantize->input(1), zero_of_other_sign(*quantize, dtype));
    return b(*dequantize, stored, dequantize.input(1), zero_of_other_sign(dequantize, dtype));
  }
};

/// cast(quantize(x)) = saturate(round(x / scale) + zero), without a tensor of 8 or 16 bits
struct CastOfQuantized {
  static constexpr auto pattern = is<ops::Cast, "cast">(var<"x">);
  using emits = QuantizeByDefinition::emits;

  static Replacement apply(Builder<emits>& b, const auto& match) {
    const Value stored = get<"x">(match);
    const DType to = get<"cast">(match)->to;
    const auto quantize = stored.produced_by<ops::QuantizeLinear>();
    const bool is_narrow = DTypeSet{i8, u8, i16, u16}.contains(stored.dtype());
    if (!quantize || !is_narrow || !is_computable(to) || !holds_all_of(to, stored.dtype()))
      return refuse("it widens no quantized integers");
    const auto [steps, zero] = steps_and_zero(b, *quantize);
    return saturated_levels(stored.dtype(), steps, zero).to(to);
  }
};

inline bool is_narrow_weight(Value w) {
  return w.is_constant() && DTypeSet{i8, u8, DType::i4, DType::u4}.contains(w.dtype());
}

/// dequantize(w, scale, zero) = dequantize(w - zero as signed integers, scale) where that fits. Else an unsigned w and
/// its zero point are both lowered by half of their range.
struct DequantizeSignedWeight {
  static constexpr auto accuracy = Accuracy::exact;
  using emits = OpSet<ops::DequantizeLinear, ops::Cast, ops::Sub>;

  static Replacement apply(Builder<emits>& b, Node<ops::DequantizeLinear> node) {
    const Value w = node.input(0), scale = node.input(1), zero = node.input(2);
    if (!can_fold(node) || !is_narrow_weight(w)) return refuse("it reads no weight of 4 or 8 bits");
    const DType dtype = is_byte(w.dtype()) ? i8 : DType::i4;
    const float half = dtype == i8 ? 128 : 8;
    const auto filled = [&](float number) {
      return b.constant(Tensor::of(f32, scale.constant().shape(), Floats(scale.constant().size(), number)));
    };
    const auto as = [&](DType to, Value x) { return b.compute(ops::Cast{.to = to}, x); };
    const auto less = [&](Value offset) {
      const ops::DequantizeLinear unscaled{.axis = node->axis, .block_size = node->block_size};
      return b.compute(unscaled, w, filled(1), as(w.dtype(), offset));
    };
    const auto with = [&](Value levels, Value offset) {
      return b(*node, b.constant(as(dtype, levels).constant(), w), scale, as(dtype, offset));
    };

    const Value given = zero ? as(f32, zero) : filled(0);
    if (w.dtype() == dtype && !needs_zero_point(given)) return refuse("it is signed, and lies around 0");
    const Value centred = less(given);
    const auto fits = [bound = static_cast<double>(half)](double level) { return level >= -bound && level < bound; };
    if (constant_where(centred, fits)) return with(centred, filled(0));
    if (w.dtype() == dtype) return refuse("less its zero point, it does not fit its dtype");
    return with(less(filled(half)), b.compute(ops::Sub{}, given, half));
  }
};

/// dequantize(w, scale, zero) = (dequantize(w, 1) - zero) scale, so that w is still stored in 4 or 8 bits
struct DequantizeWeightApart {
  static constexpr auto accuracy = Accuracy::exact;
  using emits = JoinOps<ops::DequantizeLinear, DequantizeByDefinition::emits>;

  static Replacement apply(Builder<emits>& b, Node<ops::DequantizeLinear> node) {
    const Value w = node.input(0);
    const bool is_plain = is_lone_number(node.input(1)) && !needs_zero_point(node.input(2));
    if (!is_narrow_weight(w) || is_plain) return refuse("it is no weight with more than a scale");
    return scaled_levels(widened_levels(b.term(w), f32), node);
  }
};

}  // namespace opmap::rules
