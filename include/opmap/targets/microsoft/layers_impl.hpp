#pragma once

#include <string>

#include "opmap/targets/microsoft/shared_steps.hpp"

namespace opmap::microsoft {

inline Replacement activate(Builder<LinearOps>& b, const std::string& name, const Floats& numbers, Value x) {
  if (name == "Relu") return b(ops::Relu{}, x);
  if (name == "Tanh") return b(ops::Tanh{}, x);
  if (name == "Sigmoid") return b(ops::Sigmoid{}, x);
  if (name == "Softplus") return b(ops::Softplus{}, x);
  if (name == "Softsign") return b(ops::Softsign{}, x);
  if (name == "Elu" && numbers.size() == 1) return b(ops::Elu{numbers[0]}, x);
  if (name == "Selu" && numbers.size() == 2) return b(ops::Selu{.alpha = numbers[0], .gamma = numbers[1]}, x);
  if (name == "ThresholdedRelu" && numbers.size() == 1) return b(ops::ThresholdedRelu{numbers[0]}, x);
  if (name == "LeakyRelu" && numbers.size() == 1) return b(ops::LeakyRelu{numbers[0]}, x);
  if (name == "HardSigmoid" && numbers.size() == 2) return b(ops::HardSigmoid{numbers[0], numbers[1]}, x);
  if (name == "Clip" && numbers.size() == 2) return b(ops::Clip{}, x, numbers[0], numbers[1]);
  return refuse("the activation ", rules::quote(name), " with ", numbers.size(), " parameters is unknown");
}

template <class Ops>
Term<Ops> inverse_rms(const Term<Ops>& x, const Ints& axes, float epsilon) {
  return pow(square(x).through(ops::ReduceMean{}, axes) + epsilon, -0.5);
}

/// ONNX Runtime's own normalizations take X and the scale in different dtypes. This one holds both.
inline DType common_dtype(const AnyNode& norm) {
  const DType x = norm.input(0).dtype(), scale = norm.input(1).dtype();
  if (!is_float(x) || !is_float(scale)) throw_unsupported("X and its scale are not known to be floats");
  if (x == scale) return x;
  return x == f64 || scale == f64 ? f64 : f32;
}

OPMAP_COMPILED_ONCE Replacement decompose(Builder<LinearOps>& b, Node<FusedConv> node) {
  const ops::Conv plain{node->auto_pad, node->dilations, node->group, node->kernel_shape, node->pads, node->strides};
  const auto y = rules::sum_of_any(b.term(plain, node.input(0), node.input(1), node.input(2)), b.term(node.input(3)));
  if (!node->activation) return y;
  return activate(b, *node->activation, node->activation_params.value_or(Floats()), y);
}

OPMAP_COMPILED_ONCE Replacement decompose(Builder<LinearOps>& b, Node<FusedGemm> node) {
  const std::optional<float> second = node->activation == "Selu" ? node->activation_gamma : node->activation_beta;
  Floats numbers;
  if (node->activation_alpha) numbers.push_back(*node->activation_alpha);
  if (node->activation_alpha && second) numbers.push_back(*second);
  const Value y = b(ops::Gemm{node->alpha, node->beta, node->transA, node->transB}, node.inputs());
  return activate(b, node->activation, numbers, y);
}

OPMAP_COMPILED_ONCE Replacement decompose(Builder<OpSet<ops::Transpose, ops::MatMul, ops::Mul>>& b,
                                          Node<FusedMatMul> node) {
  const auto operand = [&](Value x, bool moves_batch, bool swaps) {
    if ((!moves_batch && !swaps) || x.rank() < 2) return b.term(x);
    Ints perm = query::moving_axis(x.rank(), 0, moves_batch ? -2 : 0);
    if (swaps) std::swap(perm[perm.size() - 2], perm.back());
    return b.term(x).transpose(perm);
  };
  const auto left = operand(node.input(0), node->transBatchA, node->transA);
  const auto right = operand(node.input(1), node->transBatchB, node->transB);
  return matmul(left, right) * node->alpha;
}

OPMAP_COMPILED_ONCE Replacement decompose(Builder<OpSet<ops::Gelu>>& b, Node<Gelu> node) {
  return b(ops::Gelu{}, node.input(0));
}

OPMAP_COMPILED_ONCE Replacement decompose(Builder<OpSet<ops::Add, ops::Gelu>>& b, Node<BiasGelu> node) {
  return b(ops::Gelu{}, b.term(node.input(0)) + node.input(1));
}

OPMAP_COMPILED_ONCE Replacement decompose(Builder<OpSet<ops::Add, ops::Gelu>>& b, Node<FastGelu> node) {
  return b(ops::Gelu{.approximate = "tanh"}, rules::sum_of_any(b.term(node.input(0)), b.term(node.input(1))));
}

OPMAP_COMPILED_ONCE Replacement decompose(Builder<OpSet<ops::Swish>>& b, Node<QuickGelu> node) {
  return b(ops::Swish{node->alpha}, node.input(0));
}

OPMAP_COMPILED_ONCE Replacement decompose(Builder<OpSet<ops::Add, ops::LayerNormalization>>& b,
                                          Node<SkipLayerNormalization> node) {
  const auto sum = rules::sum_of_any(b.term(node.input(0)) + node.input(1), b.term(node.input(4)));
  const ops::LayerNormalization plain{.epsilon = node->epsilon};
  Values results = b.outputs(node.output(1) || node.output(2) ? 3 : 1, plain, sum, node.input(2), node.input(3));
  results.resize(3);
  results.push_back(sum);
  return rules::results_of(node, results);
}

OPMAP_COMPILED_ONCE Replacement decompose(Builder<RmsNormOps>& b, Node<SkipSimplifiedLayerNormalization> node) {
  const auto sum = rules::sum_of_any(b.term(node.input(0)) + node.input(1), b.term(node.input(3)));
  Values results{b(ops::RMSNormalization{.epsilon = node->epsilon}, sum, node.input(2)), none, none, sum};
  if (node.output(1) || node.output(2)) {  // They are for training, and no kernel for inference fills them.
    results[1] = sum.to(f32).through(ops::ReduceMean{}, Ints{-1});
    results[2] = inverse_rms(sum.to(f32), Ints{-1}, node->epsilon);
  }
  return rules::results_of(node, results);
}

OPMAP_COMPILED_ONCE Replacement decompose(Builder<OpSet<ops::LayerNormalization, ops::Cast>>& b,
                                          Node<LayerNormalization> node) {
  const DType dtype = common_dtype(node);
  Values inputs;
  for (const Value input : node.inputs()) inputs.push_back(b.term(input).to(dtype));
  const ops::LayerNormalization plain{.axis = node->axis, .epsilon = node->epsilon};
  Values results = b.outputs(node.output_count(), plain, inputs);
  for (std::size_t k = 0; k < results.size(); ++k)
    results[k] = b.term(results[k]).to(k == 0 ? node.input(1).dtype() : node->stash_type);
  return results;
}

OPMAP_COMPILED_ONCE Replacement decompose(Builder<RmsNormOps>& b, Node<SimplifiedLayerNormalization> node) {
  const DType dtype = common_dtype(node);
  const auto x = b.term(node.input(0)).to(dtype);
  const auto scale = b.term(node.input(1));
  const auto y = x.through(ops::RMSNormalization{.axis = node->axis, .epsilon = node->epsilon}, scale.to(dtype));
  Values results{y.to(scale.dtype())};
  if (node.output(1)) {
    const Ints axes = query::axis_range(query::positive_axis(node->axis, x.rank()), x.rank());
    results.push_back(inverse_rms(x.widened(), axes, node->epsilon).to(node->stash_type));
  }
  return rules::results_of(node, results);
}

OPMAP_COMPILED_ONCE Replacement decompose(Builder<EmbeddingOps>& b, Node<EmbedLayerNormalization> node) {
  if (!node.input(1) != !node.input(4)) return refuse("segment_ids and segment_embedding must come together");
  const auto input = [&](std::size_t index) { return b.term(node.input(index)); };
  const auto words = input(0);
  if (words.rank() != 2) return refuse("input_ids must have rank 2");
  const auto places = input(8) ? input(3).gather(0, input(8)) : input(3).slice(0, 0, words.size(1));
  auto sum = input(2).gather(0, words) + places;
  if (input(1)) sum = sum + input(4).gather(0, input(1));
  const auto y = b.term(ops::LayerNormalization{.epsilon = node->epsilon}, sum, node.input(5), node.input(6));
  return rules::results_of(node, {y, mask_lengths(input(7), words), sum});
}

OPMAP_COMPILED_ONCE Replacement decompose(Builder<OpSet<ops::Conv, ops::Transpose>>& b, Node<NhwcConv> node) {
  const auto weight = b.term(node.input(1)).transpose(query::moving_axis(node.input(1).rank(), -1, 1));
  const auto conv = [&](const auto& x) { return x.through(standard_conv<ops::Conv>(*node), weight, node.input(2)); };
  return with_channels_first(b.term(node.input(0)), true, conv);
}

template <class Op>
Term<GroupNormOps> group_norm(Node<Op> node, const Term<GroupNormOps>& images) {
  if (node->activation != 0 && node->activation != 1) throw_unsupported("its activation is neither 0 nor 1");
  const ops::GroupNormalization plain{.epsilon = node->epsilon.value_or(1e-5F), .num_groups = node->groups};
  const auto gamma = images.beside(node.input(1)).to(images.dtype());
  const auto beta = images.beside(node.input(2)).to(images.dtype());
  return with_channels_first(images, node->channels_last != 0, [&](const Term<GroupNormOps>& x) {
    const auto y = x.through(plain, gamma, beta);
    return node->activation == 1 ? y.through(ops::Swish{}) : y;
  });
}

OPMAP_COMPILED_ONCE Replacement decompose(Builder<GroupNormOps>& b, Node<GroupNorm> node) {
  return group_norm(node, b.term(node.input(0)));
}

OPMAP_COMPILED_ONCE Replacement decompose(Builder<GroupNormOps>& b, Node<SkipGroupNorm> node) {
  if (node->channels_last == 0) return refuse("the layout of skip is documented only for channels_last");
  const auto skip = b.term(node.input(3));
  const auto skipped = node.input(0) + (skip.rank() == 2 ? skip.unsqueeze({1, 2}) : skip);
  const auto sum = rules::sum_of_any(skipped, b.term(node.input(4)));
  return rules::results_of(node, {group_norm(node, sum), sum});
}

OPMAP_COMPILED_ONCE Replacement decompose(Builder<OpSet<ops::Add>>& b, Node<BiasAdd> node) {
  return b.term(node.input(0)) + node.input(1) + node.input(2);
}

OPMAP_COMPILED_ONCE Replacement decompose(Builder<TensorOpsAnd<ops::Gelu>>& b, Node<BiasSplitGelu> node) {
  const auto sum = b.term(node.input(0)) + node.input(1);
  const auto half = sum.size(-1) / 2;
  return sum.slice(-1, 0, half) * sum.slice(-1, half).through(ops::Gelu{});
}

}  // namespace opmap::microsoft
