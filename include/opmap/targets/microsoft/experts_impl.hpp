#pragma once

// Every expert computes every token, and the chosen results are gathered: gathering the weights instead would copy them
// for each token. Tokens are columns, so that no weight is transposed.

#include "opmap/targets/microsoft/shared_steps.hpp"

namespace opmap::microsoft {

using ExpertTerm = Term<ExpertOps>;

/// One layer of all experts. Its weight is [experts, outputs, inputs].
struct ExpertLayer {
  ExpertTerm weight{};
  ExpertTerm bias{};

  ExpertTerm operator()(const ExpertTerm& columns) const {
    const auto products = matmul(weight, columns);
    return bias ? products + rules::with_trailing_axes(bias, 1) : products;
  }
};

/// swish(min(gate, limit)) (clip(linear, -limit, limit) + beta), where `linear` is omitted if `first` holds both
template <class Op>
ExpertTerm swiglu(const Op& op, const ExpertTerm& first, ExpertTerm linear) {
  const std::int64_t fusion = op.swiglu_fusion.value_or(0);
  if (fusion < 0 || fusion > 2 || (fusion == 0) != static_cast<bool>(linear))
    throw_unsupported("swiglu needs either fc3, or a swiglu_fusion of 1 or 2");
  ExpertTerm gate = first;
  if (fusion == 1) {
    gate = first.slice(1, 0, axis_end, 2);
    linear = first.slice(1, 1, axis_end, 2);
  } else if (fusion == 2) {
    gate = first.slice(1, 0, first.size(1) / 2);
    linear = first.slice(1, gate.size(1));
  }
  if (const float limit = op.swiglu_limit.value_or(INFINITY); limit < query::largest_finite(gate.dtype())) {
    gate = gate.through(ops::Clip{}, none, limit);
    linear = clip(linear, -limit, limit);
  }
  const auto opened = gate.through(ops::Swish{op.activation_alpha.value_or(1)});
  return opened * (linear + op.activation_beta.value_or(0));
}

/// `third` is the result of fc3, if there is one.
template <class Op>
ExpertTerm expert_activation(const Op& op, const ExpertTerm& first, const ExpertTerm& third) {
  const std::string name = op.activation_type.value_or("relu");
  if (name == "swiglu") return swiglu(op, first, third);
  if (name == "silu") return third ? first.through(ops::Swish{}) * third : first.through(ops::Swish{});
  if (third) throw_unsupported("only swiglu and silu take fc3");
  if (name == "relu") return relu(first);
  if (name == "gelu") return first.through(ops::Gelu{.approximate = "tanh"});
  if (name != "identity") throw_unsupported("the activation_type ", rules::quote(name), " is unknown");
  return first;
}

template <class Op>
Replacement mixture(Builder<ExpertOps>& b, Node<Op> node, const std::array<ExpertLayer, 3>& layers) {
  if (node->use_sparse_mixer.value_or(0) != 0) return refuse("it has use_sparse_mixer, which the CPU kernel ignores");
  const auto& [fc1, fc2, fc3] = layers;
  const auto x = b.term(node.input(0));
  const auto columns = x.merge(0, x.rank() - 1).transpose({1, 0});
  const auto first = fc1(columns);
  const auto hidden = expert_activation(*node, first, fc3.weight ? fc3(columns) : ExpertTerm());
  const auto results = fc2(hidden).transpose({0, 2, 1}).merge(0, 2);  // [experts * tokens, width]

  // Of equal experts ONNX Runtime takes the last, and TopK the first.
  const auto scores = b.term(node.input(1)).transpose({1, 0});
  const auto last = fc1.weight.size(0) - 1;
  const auto reversed = scores.gather(0, last - b.count_to(last + 1));
  const bool normalizes = node->normalize_routing_weights == 1;
  const auto ranked = normalizes ? reversed : reversed.through(ops::Softmax{.axis = 0});
  const auto [best, places] = b.outputs<2>(ops::TopK{.axis = 0}, ranked, Ints{node->k.value_or(1)});
  const auto shares = normalizes ? b.term(ops::Softmax{.axis = 0}, best) : b.term(best);

  const auto tokens = columns.size(1);
  const auto first_rows = (last - places) * tokens;
  const auto chosen = results.gather(0, first_rows + b.count_to(tokens));
  return (chosen * rules::with_trailing_axes(shares, 1)).sum({0}).reshape(x.sizes());
}

OPMAP_COMPILED_ONCE Replacement decompose(Builder<ExpertOps>& b, Node<MoE> node) {
  const auto input = [&](std::size_t index) { return b.term(node.input(index)); };
  const auto width = input(0).size(-1);
  // Old models declare the last two sizes of a weight the other way round, with the same elements.
  const auto layer = [&](std::size_t index, bool gives_width) -> ExpertLayer {
    const auto weight = input(index);
    if (!weight) return {};
    const auto inner = weight.extent(1) / width;
    return {weight.reshape({weight.size(0), gives_width ? width : inner, gives_width ? inner : width}),
            input(index + 1)};
  };
  return mixture(b, node, {layer(2, false), layer(4, true), layer(6, false)});
}

OPMAP_COMPILED_ONCE Replacement decompose(Builder<ExpertOps>& b, Node<QMoE> node) {
  if (node->quant_type.value_or("int") != "int") return refuse("its quant_type is not int");
  if (node->weights_prepacked == 1) return refuse("weights_prepacked gives its weights the layout of a device");
  if (node.input(14)) return refuse("it has router_weights");
  // Its CPU kernel normalizes in any case.
  if (node->normalize_routing_weights != 1) b.assume(Assumption::onnx_semantics);
  const std::int64_t bits = code_bits(node->expert_weight_bits);
  const auto input = [&](std::size_t index) { return b.term(node.input(index)); };
  const auto layer = [&](std::size_t index, std::size_t zero_index) -> ExpertLayer {
    if (!input(index)) return {};
    const auto scales = rules::at_least_f16(input(index + 1));  // [experts, outputs], and perhaps blocks
    const auto bytes = input(index);
    if (bytes.dtype() != u8 || bytes.rank() != 3 || !same_size(bytes, bytes.dim(1), scales.dim(1)))
      throw_unsupported(bytes.label(), " is no u8 with a row for each row of its scales");
    auto zeros = b.term(1 << (bits - 1), scales.dtype());
    if (input(zero_index))
      zeros = unpacked_codes(input(zero_index), bits, scales.dtype()).slice(-1, 0, scales.size(-1));
    const auto codes = unpacked_codes(bytes, bits, scales.dtype());
    auto in_blocks = scales.sizes();
    in_blocks.push_back(codes.size(2) / scales.extent(2));
    const auto steps = codes.reshape(in_blocks) - rules::with_trailing_axes(zeros, 1);
    const auto weight = (steps * rules::with_trailing_axes(scales, 1)).reshape(codes.sizes());
    return {weight.to(input(0).dtype()), input(index + 2)};
  };
  return mixture(b, node, {layer(2, 11), layer(5, 12), layer(8, 13)});
}

}  // namespace opmap::microsoft
