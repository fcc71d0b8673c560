#pragma once

#include <string>

#include "opmap/rules/decompose/tensor_steps.hpp"
#include "opmap/targets/microsoft/decompositions.hpp"

namespace opmap {
namespace microsoft {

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

}  // namespace microsoft

OPMAP_COMPILED_ONCE Replacement Decomposition<microsoft::FusedConv>::apply(Builder<emits>& b,
                                                                           Node<microsoft::FusedConv> node) {
  const ops::Conv plain{node->auto_pad, node->dilations, node->group, node->kernel_shape, node->pads, node->strides};
  const auto y = rules::sum_of_any(b.term(plain, node.input(0), node.input(1), node.input(2)), b.term(node.input(3)));
  if (!node->activation) return y;
  return microsoft::activate(b, *node->activation, node->activation_params.value_or(Floats()), y);
}

OPMAP_COMPILED_ONCE Replacement Decomposition<microsoft::FusedGemm>::apply(Builder<emits>& b,
                                                                           Node<microsoft::FusedGemm> node) {
  const std::optional<float> second = node->activation == "Selu" ? node->activation_gamma : node->activation_beta;
  Floats numbers;
  if (node->activation_alpha) numbers.push_back(*node->activation_alpha);
  if (node->activation_alpha && second) numbers.push_back(*second);
  const Value y = b(ops::Gemm{node->alpha, node->beta, node->transA, node->transB}, node.inputs());
  return microsoft::activate(b, node->activation, numbers, y);
}

OPMAP_COMPILED_ONCE Replacement Decomposition<microsoft::FusedMatMul>::apply(Builder<emits>& b,
                                                                             Node<microsoft::FusedMatMul> node) {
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

OPMAP_COMPILED_ONCE Replacement Decomposition<microsoft::Gelu>::apply(Builder<emits>& b, Node<microsoft::Gelu> node) {
  return b(ops::Gelu{}, node.input(0));
}

OPMAP_COMPILED_ONCE Replacement Decomposition<microsoft::BiasGelu>::apply(Builder<emits>& b,
                                                                          Node<microsoft::BiasGelu> node) {
  return b(ops::Gelu{}, b.term(node.input(0)) + node.input(1));
}

OPMAP_COMPILED_ONCE Replacement Decomposition<microsoft::FastGelu>::apply(Builder<emits>& b,
                                                                          Node<microsoft::FastGelu> node) {
  return b(ops::Gelu{.approximate = "tanh"}, rules::sum_of_any(b.term(node.input(0)), b.term(node.input(1))));
}

OPMAP_COMPILED_ONCE Replacement Decomposition<microsoft::QuickGelu>::apply(Builder<emits>& b,
                                                                           Node<microsoft::QuickGelu> node) {
  return b(ops::Swish{node->alpha}, node.input(0));
}

OPMAP_COMPILED_ONCE Replacement Decomposition<microsoft::SkipLayerNormalization>::apply(
    Builder<emits>& b, Node<microsoft::SkipLayerNormalization> node) {
  const auto sum = rules::sum_of_any(b.term(node.input(0)) + node.input(1), b.term(node.input(4)));
  const ops::LayerNormalization plain{.epsilon = node->epsilon};
  Values results = b.outputs(node.output(1) || node.output(2) ? 3 : 1, plain, sum, node.input(2), node.input(3));
  results.resize(3);
  results.push_back(sum);
  return rules::results_of(node, results);
}

OPMAP_COMPILED_ONCE Replacement Decomposition<microsoft::SkipSimplifiedLayerNormalization>::apply(
    Builder<emits>& b, Node<microsoft::SkipSimplifiedLayerNormalization> node) {
  const auto sum = rules::sum_of_any(b.term(node.input(0)) + node.input(1), b.term(node.input(3)));
  Values results{b(ops::RMSNormalization{.epsilon = node->epsilon}, sum, node.input(2)), none, none, sum};
  if (node.output(1) || node.output(2)) {  // They are for training, and no kernel for inference fills them.
    results[1] = sum.to(f32).through(ops::ReduceMean{}, Ints{-1});
    results[2] = microsoft::inverse_rms(sum.to(f32), Ints{-1}, node->epsilon);
  }
  return rules::results_of(node, results);
}

OPMAP_COMPILED_ONCE Replacement
Decomposition<microsoft::LayerNormalization>::apply(Builder<emits>& b, Node<microsoft::LayerNormalization> node) {
  const DType dtype = microsoft::common_dtype(node);
  Values inputs;
  for (const Value input : node.inputs()) inputs.push_back(b.term(input).to(dtype));
  const ops::LayerNormalization plain{.axis = node->axis, .epsilon = node->epsilon};
  Values results = b.outputs(node.output_count(), plain, inputs);
  for (std::size_t k = 0; k < results.size(); ++k)
    results[k] = b.term(results[k]).to(k == 0 ? node.input(1).dtype() : node->stash_type);
  return results;
}

OPMAP_COMPILED_ONCE Replacement Decomposition<microsoft::SimplifiedLayerNormalization>::apply(
    Builder<emits>& b, Node<microsoft::SimplifiedLayerNormalization> node) {
  const DType dtype = microsoft::common_dtype(node);
  const auto x = b.term(node.input(0)).to(dtype);
  const auto scale = b.term(node.input(1));
  const auto y = x.through(ops::RMSNormalization{.axis = node->axis, .epsilon = node->epsilon}, scale.to(dtype));
  Values results{y.to(scale.dtype())};
  if (node.output(1)) {
    const Ints axes = query::axis_range(query::positive_axis(node->axis, x.rank()), x.rank());
    results.push_back(microsoft::inverse_rms(x.widened(), axes, node->epsilon).to(node->stash_type));
  }
  return rules::results_of(node, results);
}

OPMAP_COMPILED_ONCE Replacement Decomposition<microsoft::EmbedLayerNormalization>::apply(
    Builder<emits>& b, Node<microsoft::EmbedLayerNormalization> node) {
  if (!node.input(1) != !node.input(4)) return refuse("segment_ids and segment_embedding must come together");
  const auto input = [&](std::size_t index) { return b.term(node.input(index)); };
  const auto words = input(0);
  if (words.rank() != 2) return refuse("input_ids must have rank 2");
  const auto places = input(8) ? input(3).gather(0, input(8)) : input(3).slice(0, 0, words.size(1));
  auto sum = input(2).gather(0, words) + places;
  if (input(1)) sum = sum + input(4).gather(0, input(1));
  const auto y = b.term(ops::LayerNormalization{.epsilon = node->epsilon}, sum, node.input(5), node.input(6));
  const auto lengths = input(7) ? equal(input(7), 1).to(i32).sum({1}) : b.term(0, i32).expand({words.size(0)});
  return rules::results_of(node, {y, lengths, sum});
}

}  // namespace opmap
