#pragma once

#include <algorithm>
#include <numeric>
#include <string>

#include "opmap/rules/decompose/formula.hpp"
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

inline Value plus_any(rules::BuilderBase& b, Value x, Value addend) { return addend ? b(ops::Add{}, x, addend) : x; }

inline Value inverse_rms(rules::BuilderBase& b, Value x, const Ints& axes, float epsilon) {
  return b(ops::Pow{}, b(ops::Add{}, b(ops::ReduceMean{}, b(ops::Mul{}, x, x), axes), epsilon), -0.5);
}

/// ONNX Runtime's own normalizations take X and the scale in different dtypes. This one holds both.
inline DType common_dtype(const AnyNode& norm) {
  const DType x = norm.input(0).dtype(), scale = norm.input(1).dtype();
  if (!is_float(x) || !is_float(scale)) throw_unsupported("X and its scale are not known to be floats");
  return x == scale ? x : x == f64 || scale == f64 ? f64 : f32;
}

}  // namespace microsoft

OPMAP_COMPILED_ONCE Replacement Decomposition<microsoft::FusedConv>::apply(Builder<emits>& b,
                                                                           Node<microsoft::FusedConv> node) {
  using namespace microsoft;
  const ops::Conv plain{node->auto_pad, node->dilations, node->group, node->kernel_shape, node->pads, node->strides};
  const Value y = plus_any(b, b(plain, node.input(0), node.input(1), node.input(2)), node.input(3));
  return node->activation ? activate(b, *node->activation, node->activation_params.value_or(Floats()), y) : y;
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
    if ((!moves_batch && !swaps) || x.rank() < 2) return x;
    Ints perm(x.shape().size());
    std::iota(perm.begin(), perm.end(), 0);
    if (moves_batch) std::rotate(perm.begin(), perm.begin() + 1, perm.end() - 1);
    if (swaps) std::swap(perm[perm.size() - 2], perm.back());
    return b(ops::Transpose{.perm = perm}, x);
  };
  const Value left = operand(node.input(0), node->transBatchA, node->transA);
  const Value y = b(ops::MatMul{}, left, operand(node.input(1), node->transBatchB, node->transB));
  return node->alpha == 1 ? y : b(ops::Mul{}, y, node->alpha);
}

OPMAP_COMPILED_ONCE Replacement Decomposition<microsoft::Gelu>::apply(Builder<emits>& b, Node<microsoft::Gelu> node) {
  return b(ops::Gelu{}, node.input(0));
}

OPMAP_COMPILED_ONCE Replacement Decomposition<microsoft::BiasGelu>::apply(Builder<emits>& b,
                                                                          Node<microsoft::BiasGelu> node) {
  return b(ops::Gelu{}, b(ops::Add{}, node.inputs()));
}

OPMAP_COMPILED_ONCE Replacement Decomposition<microsoft::FastGelu>::apply(Builder<emits>& b,
                                                                          Node<microsoft::FastGelu> node) {
  return b(ops::Gelu{.approximate = "tanh"}, microsoft::plus_any(b, node.input(0), node.input(1)));
}

OPMAP_COMPILED_ONCE Replacement Decomposition<microsoft::QuickGelu>::apply(Builder<emits>& b,
                                                                           Node<microsoft::QuickGelu> node) {
  return b(ops::Swish{node->alpha}, node.input(0));
}

OPMAP_COMPILED_ONCE Replacement Decomposition<microsoft::SkipLayerNormalization>::apply(
    Builder<emits>& b, Node<microsoft::SkipLayerNormalization> node) {
  const Value sum = microsoft::plus_any(b, b(ops::Add{}, node.input(0), node.input(1)), node.input(4));
  const ops::LayerNormalization plain{.epsilon = node->epsilon};
  Values results = b.outputs(node.output(1) || node.output(2) ? 3 : 1, plain, sum, node.input(2), node.input(3));
  results.resize(3);
  results.push_back(sum);
  results.resize(node.output_count());
  return results;
}

OPMAP_COMPILED_ONCE Replacement Decomposition<microsoft::SkipSimplifiedLayerNormalization>::apply(
    Builder<emits>& b, Node<microsoft::SkipSimplifiedLayerNormalization> node) {
  const Value sum = microsoft::plus_any(b, b(ops::Add{}, node.input(0), node.input(1)), node.input(3));
  Values results{b(ops::RMSNormalization{.epsilon = node->epsilon}, sum, node.input(2)), none, none, sum};
  if (node.output(1) || node.output(2)) {  // they are for training, and no kernel for inference fills them
    results[1] = b(ops::ReduceMean{}, rules::cast_to(b, f32, sum), Ints{-1});
    results[2] = microsoft::inverse_rms(b, rules::cast_to(b, f32, sum), Ints{-1}, node->epsilon);
  }
  results.resize(node.output_count());
  return results;
}

OPMAP_COMPILED_ONCE Replacement
Decomposition<microsoft::LayerNormalization>::apply(Builder<emits>& b, Node<microsoft::LayerNormalization> node) {
  const DType dtype = microsoft::common_dtype(node);
  Values inputs;
  for (const Value input : node.inputs()) inputs.push_back(rules::cast_to(b, dtype, input));
  const ops::LayerNormalization plain{.axis = node->axis, .epsilon = node->epsilon};
  Values results = b.outputs(node.output_count(), plain, inputs);
  for (std::size_t k = 0; k < results.size(); ++k)
    results[k] = rules::cast_to(b, k == 0 ? node.input(1).dtype() : node->stash_type, results[k]);
  return results;
}

OPMAP_COMPILED_ONCE Replacement Decomposition<microsoft::SimplifiedLayerNormalization>::apply(
    Builder<emits>& b, Node<microsoft::SimplifiedLayerNormalization> node) {
  using namespace microsoft;
  const DType dtype = microsoft::common_dtype(node);
  const Value x = rules::cast_to(b, dtype, node.input(0));
  const Value y = b(ops::RMSNormalization{.axis = node->axis, .epsilon = node->epsilon}, x,
                    rules::cast_to(b, dtype, node.input(1)));
  Values results{rules::cast_to(b, node.input(1).dtype(), y)};
  if (node.output(1)) {
    const Ints axes = rules::axis_range(rules::positive_axis(node->axis, x.rank()), x.rank());
    results.push_back(
        rules::cast_to(b, node->stash_type, microsoft::inverse_rms(b, rules::widened(b, x), axes, node->epsilon)));
  }
  results.resize(node.output_count());
  return results;
}

OPMAP_COMPILED_ONCE Replacement Decomposition<microsoft::EmbedLayerNormalization>::apply(
    Builder<emits>& b, Node<microsoft::EmbedLayerNormalization> node) {
  using namespace rules::formula;
  using rules::formula::Term, rules::formula::Terms;
  if (!node.input(1) != !node.input(4)) return refuse("segment_ids and segment_embedding must come together");
  Formula f(b);
  const auto input = [&](std::size_t index) { return f.of(node.input(index)); };
  const Term words = input(0);
  if (words.rank() != 2) return refuse("input_ids must have rank 2");
  const Term places = input(8) ? input(3).gather(0, input(8)) : input(3).slice(0, 0, words.size(1));
  Term sum = input(2).gather(0, words) + places;
  if (input(1)) sum = sum + input(4).gather(0, input(1));
  const Term y = f(ops::LayerNormalization{.epsilon = node->epsilon}, sum, node.input(5), node.input(6));
  const Term lengths = input(7) ? equals(input(7), 1).to(i32).sum({1}) : f.zeros(i32, {words.size(0)});
  return results_of(node, {y, lengths, sum});
}

}  // namespace opmap
