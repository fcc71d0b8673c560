#pragma once

// The rules that make ONNX Runtime's own ops. What its kernels take is left to the target's limits.

#include <cmath>
#include <limits>
#include <type_traits>
#include <utility>

#include "opmap/rewrite/language.hpp"
#include "opmap/rules/simplify/operands.hpp"
#include "opmap/targets/microsoft.hpp"

namespace opmap::microsoft {

using namespace lists;
using namespace query;

template <class Input>
constexpr auto activation_of(const Input& x) {
  return either(is<ops::Relu>(x), is<ops::Tanh>(x), is<ops::Sigmoid>(x), is<ops::LeakyRelu, "leaky">(x),
                is<ops::HardSigmoid, "hard">(x), is<ops::Clip>(x, maybe(constant<"">), maybe(constant<"">)));
}

inline Floats parameters_of(const AnyNode& activation) {
  if (const auto leaky = activation.as<ops::LeakyRelu>()) return {(*leaky)->alpha};
  if (const auto hard = activation.as<ops::HardSigmoid>()) return {(*hard)->alpha, (*hard)->beta};
  if (!activation.is<ops::Clip>()) return {};
  const auto bound = [](Value given, float otherwise) { return given ? given.constant().at<float>(0) : otherwise; };
  constexpr float largest = std::numeric_limits<float>::max();
  return {bound(activation.input(1), -largest), bound(activation.input(2), largest)};
}

/// ONNX Runtime computes such a node in integers, but only as long as it is a standard op.
inline constexpr auto is_not_quantized = [](const AnyNode& node) {
  return !comes_from<ops::DequantizeLinear>(node.input(1));
};

inline constexpr auto plain_conv = where(is<ops::Conv, "conv">(), "it is not quantized", is_not_quantized);

inline FusedConv as_fused(const ops::Conv& conv) {
  const std::optional<Ints> pads = conv.auto_pad == "NOTSET" ? conv.pads : std::nullopt;
  return {{}, {}, conv.auto_pad, conv.dilations, conv.group, conv.kernel_shape, pads, conv.strides};
}

inline constexpr auto any_matmul =
    where(either(is<ops::MatMul, "plain">(), is<FusedMatMul, "fused">()), "it is not quantized", is_not_quantized);

inline FusedMatMul matmul_attributes(const AnyNode& node) {
  const auto fused = node.as<FusedMatMul>();
  return fused ? **fused : FusedMatMul{};
}

/// The x of y = k x or y = x / k, for a number k, which goes into `alpha`. It is omitted for any other y.
inline Value without_factor(Value y, float& alpha) {
  const std::optional<AnyNode> node = y.producer();
  if (!node || !is_any<ops::Mul, ops::Div>(*node)) return {};
  const bool number_first = node->is<ops::Mul>() && node->input(0).is_constant();
  const Value x = node->input(number_first ? 1 : 0);
  const std::optional<double> number = rules::algebra::scalar_beside(node->input(number_first ? 0 : 1), x);
  if (!number) return {};
  const double scaled = node->is<ops::Mul>() ? alpha * *number : alpha / *number;
  // The product is scaled last, so an extreme factor may be what keeps it in range.
  if (!(std::fabs(scaled) >= 0x1p-16 && std::fabs(scaled) <= 0x1p16)) return {};
  alpha = static_cast<float>(scaled);
  return x;
}

/// The x of y = x^T, which toggles `swaps`. It is omitted for any other y.
inline Value without_swap(Value y, bool& swaps) {
  const auto transpose = y.produced_by<ops::Transpose>();
  if (!transpose || !(*transpose)->perm || y.rank() < 2 || (*transpose)->perm != moving_axis(y.rank(), -1, -2))
    return {};
  swaps = !swaps;
  return transpose->input(0);
}

template <class Norm>
using WithSkip = std::conditional_t<std::is_same_v<Norm, ops::LayerNormalization>, SkipLayerNormalization,
                                    SkipSimplifiedLayerNormalization>;

template <class Norm>
float epsilon_over_last_axis(Node<Norm> norm) {
  if (norm->axis != -1 && norm->axis != norm.input(0).rank() - 1) throw_unsupported("it is not over the last axis");
  return norm->epsilon;
}

/// conv(x) + z = fused_conv(x, z)
struct FuseConvSum {
  static constexpr auto pattern = is<ops::Add>(plain_conv, var<"z">);
  using emits = OpSet<FusedConv>;
  static Replacement apply(Builder<emits>& b, const auto& match) {
    const Node<ops::Conv> conv = get<"conv">(match);
    if (!same_shape(get<"z">(match), conv.output())) return refuse("the sum may broadcast");
    return b(as_fused(*conv), conv.input(0), conv.input(1), conv.input(2), get<"z">(match));
  }
};

/// activation(conv(x)) = fused_conv(x), for Relu, Tanh, Sigmoid, LeakyRelu, HardSigmoid and Clip
struct FuseConvActivation {
  static constexpr auto pattern = named<"y">(activation_of(either(plain_conv, is<FusedConv, "fused">())));
  using emits = OpSet<FusedConv>;
  static Replacement apply(Builder<emits>& b, const auto& match) {
    const AnyNode activation = *get<"y">(match).producer();
    const AnyNode conv = *activation.input(0).producer();
    FusedConv fused = conv.is<FusedConv>() ? *get<"fused">(match) : as_fused(*get<"conv">(match));
    if (fused.activation) return refuse("it has an activation already");
    fused.activation = activation.op_name();
    if (Floats numbers = parameters_of(activation); !numbers.empty()) fused.activation_params = std::move(numbers);
    return b(fused, conv.inputs());
  }
};

/// activation(gemm(a, b, c)) = fused_gemm(a, b, c), for Relu, Tanh, Sigmoid, LeakyRelu and HardSigmoid
struct FuseGemmActivation {
  static constexpr auto pattern =
      named<"y">(activation_of(where(is<ops::Gemm, "gemm">(), "it is not quantized", is_not_quantized)));
  using emits = OpSet<FusedGemm>;
  static Replacement apply(Builder<emits>& b, const auto& match) {
    const AnyNode activation = *get<"y">(match).producer();
    const Node<ops::Gemm> gemm = get<"gemm">(match);
    FusedGemm fused{activation.op_name(), {}, {}, gemm->alpha, gemm->beta, gemm->transA, gemm->transB};
    const Floats numbers = parameters_of(activation);
    if (!numbers.empty()) fused.activation_alpha = numbers[0];
    if (numbers.size() > 1) fused.activation_beta = numbers[1];
    return b(fused, gemm.inputs());
  }
};

/// (k a^T) b = fused_matmul(a, b), where the number k and the transposition may each be at either operand
struct FuseMatMulOperands {
  static constexpr auto pattern = named<"y">(any_matmul);
  using emits = OpSet<FusedMatMul>;
  static Replacement apply(Builder<emits>& b, const auto& match) {
    const AnyNode node = *get<"y">(match).producer();
    FusedMatMul fused = matmul_attributes(node);
    Values operands = node.inputs();
    for (std::size_t k = 0; k < 2 && !fused.transBatchA && !fused.transBatchB; ++k) {
      if (operands[k].use_count() > 1 || operands[1 - k].rank() < 2) continue;
      Value inner = without_factor(operands[k], fused.alpha);
      if (!inner && (k == 1 || never_empty(operands[k])))
        inner = without_swap(operands[k], k == 0 ? fused.transA : fused.transB);
      if (inner) operands[k] = inner;
    }
    if (operands == node.inputs()) return refuse("no operand is scaled or transposed for it alone");
    return b(fused, operands);
  }
};

/// k (a b) = fused_matmul(a, b), for a number k
struct FuseMatMulScale {
  static constexpr auto pattern =
      named<"y">(either(is<ops::Mul>(any_matmul, constant<"k">), is<ops::Div>(any_matmul, constant<"k">)));
  using emits = OpSet<FusedMatMul>;
  static Replacement apply(Builder<emits>& b, const auto& match) {
    const AnyNode node = get_if<"plain">(match) ? AnyNode(get<"plain">(match)) : AnyNode(get<"fused">(match));
    FusedMatMul fused = matmul_attributes(node);
    if (!without_factor(get<"y">(match), fused.alpha)) return refuse("k is no moderate number");
    return b(fused, node.inputs());
  }
};

/// gelu(x + bias) = bias_gelu(x, bias), or fast_gelu(x, bias) in the tanh form
struct FuseBiasGelu {
  static constexpr auto sum = is<ops::Add>(var<"x">, constant<"bias">);
  static constexpr auto pattern = either(is<ops::Gelu, "gelu">(sum), is<Gelu>(sum), named<"fast">(is<FastGelu>(sum)));
  using emits = OpSet<BiasGelu, FastGelu>;
  static Replacement apply(Builder<emits>& b, const auto& match) {
    const std::optional<Node<ops::Gelu>> gelu = get_if<"gelu">(match);
    if (get<"fast">(match) || (gelu && (*gelu)->approximate == "tanh"))
      return b(FastGelu{}, get<"x">(match), get<"bias">(match));
    return b(BiasGelu{}, get<"x">(match), get<"bias">(match));
  }
};

/// norm(x) = skip_norm(x, x) with 4 epsilon, as a normalization ignores scale. This serves opsets that lack the op.
template <class Norm>
struct NormAsDoubled {
  using emits = OpSet<WithSkip<Norm>>;
  static Replacement apply(Builder<emits>& b, Node<Norm> norm) {
    const float epsilon = epsilon_over_last_axis(norm);
    return b(WithSkip<Norm>{4 * epsilon}, norm.input(0), norm.inputs());
  }
};

/// norm(x + skip + bias) = skip_norm(x, skip, bias), which gives the sum too. The bias may be missing.
template <class Norm>
struct FuseSkip {
  using Fused = WithSkip<Norm>;
  static constexpr auto sum = exported<"sum">(
      either(is<ops::Add>(var<"x">, var<"skip">, constant<"bias">), is<ops::Add>(var<"x">, var<"skip">)));
  static constexpr auto pattern =
      either(is<Norm, "norm">(sum, rest<"parameters">), is<Fused, "doubled">(sum, var<"sum">, rest<"parameters">));
  using emits = OpSet<Fused>;

  static Replacement apply(Builder<emits>& b, const auto& match) {
    const std::optional<Node<Norm>> norm = get_if<"norm">(match);
    const float epsilon = norm ? epsilon_over_last_axis(*norm) : get<"doubled">(match)->epsilon / 4;
    Values parameters = get<"parameters">(match);
    const std::size_t before_bias = Fused::schema.inputs.size() - 3;
    if (parameters.size() > before_bias) return refuse("it has a bias already");
    if (const Value bias = get<"bias">(match)) {
      parameters.resize(before_bias);
      parameters.push_back(bias);
    }
    const Value old_sum = get<"sum">(match);
    const bool is_needed = old_sum.use_count() > (norm ? 1U : 2U);
    const Values results =
        b.outputs(is_needed ? 4 : 1, Fused{epsilon}, get<"x">(match), get<"skip">(match), parameters);
    return is_needed ? Replacement(results[0]).also(old_sum, results[3]) : Replacement(results[0]);
  }
};

}  // namespace opmap::microsoft
