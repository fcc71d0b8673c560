#pragma once

// What the ops of com.microsoft mean. A model's node stays opaque where its meaning refuses, as for an activation that
// is not listed here.

#include <algorithm>
#include <numeric>
#include <string>
#include <utility>

#include "opmap/targets/onnx_runtime/ops.hpp"

namespace opmap {
namespace detail::runtime_ops {

using LinearOps = OpSet<ops::Conv, ops::Gemm, ops::Add, ops::Relu, ops::Tanh, ops::Sigmoid, ops::LeakyRelu,
                        ops::HardSigmoid, ops::Clip>;

inline Replacement activate(Builder<LinearOps>& b, const std::string& name, const Floats& numbers, Value x) {
  if (name == "Relu") return b(ops::Relu{}, x);
  if (name == "Tanh") return b(ops::Tanh{}, x);
  if (name == "Sigmoid") return b(ops::Sigmoid{}, x);
  if (name == "LeakyRelu" && numbers.size() == 1) return b(ops::LeakyRelu{numbers[0]}, x);
  if (name == "HardSigmoid" && numbers.size() == 2) return b(ops::HardSigmoid{numbers[0], numbers[1]}, x);
  if (name == "Clip" && numbers.size() == 2) return b(ops::Clip{}, x, numbers[0], numbers[1]);
  return refuse("the activation ", quote(name), " with ", numbers.size(), " parameters is unknown");
}

Value plus_any(auto& b, Value x, Value addend) { return addend ? b(ops::Add{}, x, addend) : x; }

}  // namespace detail::runtime_ops

template <>
struct Decomposition<microsoft::FusedConv> {
  using emits = detail::runtime_ops::LinearOps;
  static Replacement apply(Builder<emits>& b, Node<microsoft::FusedConv> conv) {
    using namespace detail::runtime_ops;
    const ops::Conv plain{conv->auto_pad, conv->dilations, conv->group, conv->kernel_shape, conv->pads, conv->strides};
    const Value y = plus_any(b, b(plain, conv.input(0), conv.input(1), conv.input(2)), conv.input(3));
    return conv->activation ? activate(b, *conv->activation, conv->activation_params.value_or(Floats()), y) : y;
  }
};

template <>
struct Decomposition<microsoft::FusedGemm> {
  using emits = detail::runtime_ops::LinearOps;
  static Replacement apply(Builder<emits>& b, Node<microsoft::FusedGemm> gemm) {
    Floats numbers;
    if (gemm->activation_alpha) numbers.push_back(*gemm->activation_alpha);
    if (gemm->activation_alpha && gemm->activation_beta) numbers.push_back(*gemm->activation_beta);
    const Value y = b(ops::Gemm{gemm->alpha, gemm->beta, gemm->transA, gemm->transB}, gemm.inputs());
    return detail::runtime_ops::activate(b, gemm->activation, numbers, y);
  }
};

template <>
struct Decomposition<microsoft::FusedMatMul> {
  using emits = OpSet<ops::Transpose, ops::MatMul, ops::Mul>;
  static Replacement apply(Builder<emits>& b, Node<microsoft::FusedMatMul> mul) {
    const auto operand = [&](Value x, bool moves_batch, bool swaps) {
      if ((!moves_batch && !swaps) || x.rank() < 2) return x;
      Ints perm(x.shape().size());
      std::iota(perm.begin(), perm.end(), 0);
      if (moves_batch) std::rotate(perm.begin(), perm.begin() + 1, perm.end() - 1);
      if (swaps) std::swap(perm[perm.size() - 2], perm.back());
      return b(ops::Transpose{.perm = perm}, x);
    };
    const Value left = operand(mul.input(0), mul->transBatchA, mul->transA);
    const Value y = b(ops::MatMul{}, left, operand(mul.input(1), mul->transBatchB, mul->transB));
    return mul->alpha == 1 ? y : b(ops::Mul{}, y, mul->alpha);
  }
};

template <>
struct Decomposition<microsoft::Gelu> {
  using emits = OpSet<ops::Gelu>;
  static Replacement apply(Builder<emits>& b, Node<microsoft::Gelu> gelu) { return b(ops::Gelu{}, gelu.input(0)); }
};

template <>
struct Decomposition<microsoft::BiasGelu> {
  using emits = OpSet<ops::Add, ops::Gelu>;
  static Replacement apply(Builder<emits>& b, Node<microsoft::BiasGelu> gelu) {
    return b(ops::Gelu{}, b(ops::Add{}, gelu.inputs()));
  }
};

template <>
struct Decomposition<microsoft::FastGelu> {
  using emits = OpSet<ops::Add, ops::Gelu>;
  static Replacement apply(Builder<emits>& b, Node<microsoft::FastGelu> gelu) {
    return b(ops::Gelu{.approximate = "tanh"}, detail::runtime_ops::plus_any(b, gelu.input(0), gelu.input(1)));
  }
};

template <>
struct Decomposition<microsoft::QuickGelu> {
  using emits = OpSet<ops::Swish>;
  static Replacement apply(Builder<emits>& b, Node<microsoft::QuickGelu> gelu) {
    return b(ops::Swish{gelu->alpha}, gelu.input(0));
  }
};

template <>
struct Decomposition<microsoft::SkipLayerNormalization> {
  using emits = OpSet<ops::Add, ops::LayerNormalization>;
  static Replacement apply(Builder<emits>& b, Node<microsoft::SkipLayerNormalization> norm) {
    const Value sum = detail::runtime_ops::plus_any(b, b(ops::Add{}, norm.input(0), norm.input(1)), norm.input(4));
    const ops::LayerNormalization plain{.epsilon = norm->epsilon};
    Values results = b.outputs(norm.output(1) || norm.output(2) ? 3 : 1, plain, sum, norm.input(2), norm.input(3));
    results.resize(3);
    results.push_back(sum);
    results.resize(norm.output_count());
    return results;
  }
};

template <>
struct Decomposition<microsoft::SkipSimplifiedLayerNormalization> {
  using emits = OpSet<ops::Add, ops::RMSNormalization, ops::Cast, ops::Mul, ops::ReduceMean, ops::Pow>;
  static Replacement apply(Builder<emits>& b, Node<microsoft::SkipSimplifiedLayerNormalization> norm) {
    const Value sum = detail::runtime_ops::plus_any(b, b(ops::Add{}, norm.input(0), norm.input(1)), norm.input(3));
    Values results{b(ops::RMSNormalization{.epsilon = norm->epsilon}, sum, norm.input(2)), none, none, sum};
    if (norm.output(1) || norm.output(2)) {  // they are for training, and no kernel for inference fills them
      const Value wide = sum.dtype() == f32 ? sum : b(ops::Cast{.to = f32}, sum);
      const Value squares = b(ops::ReduceMean{}, b(ops::Mul{}, wide, wide), Ints{-1});
      results[1] = b(ops::ReduceMean{}, wide, Ints{-1});
      results[2] = b(ops::Pow{}, b(ops::Add{}, squares, norm->epsilon), -0.5);
    }
    results.resize(norm.output_count());
    return results;
  }
};

}  // namespace opmap
