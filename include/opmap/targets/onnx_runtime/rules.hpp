#pragma once

// The rules that make ONNX Runtime's own ops. What its kernels take is left to the target's limits.

#include <cmath>
#include <limits>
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

/// Whether it comes from a product with quantized weights, into which ONNX Runtime fuses a bias itself.
inline bool is_quantized_product(Value y) {
  const auto is_cast_product = [](Value x) {
    return comes_from<ops::Cast>(x) && comes_from<ops::MatMulInteger>(x.producer()->input(0));
  };
  if (comes_from<ops::MatMul>(y)) return !is_not_quantized(*y.producer());
  return comes_from<MatMulNBits>(y) || (comes_from<ops::Mul>(y) && any_of(y.producer()->inputs(), is_cast_product));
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
    if (is_quantized_product(get<"x">(match))) return refuse("the product adds the bias faster");
    const std::optional<Node<ops::Gelu>> gelu = get_if<"gelu">(match);
    if (get<"fast">(match) || (gelu && (*gelu)->approximate == "tanh"))
      return b(FastGelu{}, get<"x">(match), get<"bias">(match));
    return b(BiasGelu{}, get<"x">(match), get<"bias">(match));
  }
};

}  // namespace opmap::microsoft
