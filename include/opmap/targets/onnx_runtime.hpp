#pragma once

#include "opmap/targets/onnx_runtime/blocked_layout.hpp"
#include "opmap/targets/onnx_runtime/faster_forms.hpp"
#include "opmap/targets/onnx_runtime/kernel_gaps.hpp"
#include "opmap/targets/onnx_runtime/rules.hpp"

namespace opmap {
namespace targets {

/// Every standard op that the opset has, and those of com.microsoft that ONNX Runtime 1.26 has CPU kernels for.
/// Unknown ops are kept, with a warning.
struct OnnxRuntime : ort::RunsInOnnxRuntime {
  static constexpr auto name = "onnxruntime";
  static constexpr int opset = source_opset;
  static constexpr QuantizationScheme quantization = ort::fused_pairs;
  using op_set = AnyOp;
  using extra_ops = microsoft::Ops;
  using rules = Rules<microsoft::FillLastBlock, microsoft::ConvOnRowImage, microsoft::ActivateRowImage,
                      microsoft::AddToRowImage, microsoft::AffineAsBatchNorm, microsoft::FuseConvSum,
                      microsoft::FuseConvActivation, microsoft::FuseGemmActivation, microsoft::FuseMatMulOperands,
                      microsoft::FuseMatMulScale, microsoft::TransposeWholeRows, microsoft::FuseBiasGelu,
                      microsoft::ResidualAsSum, microsoft::SquareAsProduct>;
};

}  // namespace targets

namespace targets::ort {

/// The limits bind rules only: the nodes that a model brings may be meant for another device.
template <class... Each>
constexpr auto cpu_kernel(const Each&... each) {
  return limit::all(limit::for_new_nodes(each)...);
}

inline constexpr Limit has_no_kernel =
    limit::where("the op has a kernel of its own", [](const AnyNode&) { return false; });

/// Whether the inputs from `first` on are lists with the dtype and the last size of input 0.
inline bool has_lists_from(const AnyNode& node, std::size_t first) {
  for (std::size_t k = first; k < node.input_count(); ++k) {
    const Value list = node.input(k);
    if (list && (list.dtype() != node.input(0).dtype() || list.rank() != 1 ||
                 !same_size(list, list.dim(0), node.input(0).dim(-1))))
      return false;
  }
  return true;
}

/// Version 1.26 gives the product of a transposed B without rows the batch axes of A alone.
inline bool keeps_its_batch(Node<microsoft::FusedMatMul> product) {
  const Value a = product.input(0), b = product.input(1), y = product.output();
  if (product->transB == 0 || b.rank() <= 2 || never_zero(b, b.dim(-2))) return true;
  if (a.rank() != y.rank()) return false;
  for (std::int64_t axis = 0; axis + 2 < y.rank(); ++axis) {
    if (!same_size(y, a.dim(axis), y.dim(axis))) return false;
  }
  return true;
}

template <FixedString FirstPort>
struct GeluKernel {
  static constexpr auto limits = cpu_kernel(
      limit::dtype<FirstPort>({f32}), limit::rank<FirstPort>(1, 64),
      limit::where("a bias is a list as long as the last axis", [](const AnyNode& n) { return has_lists_from(n, 1); }));
};

/// No rule makes these ops, since in 1.32 they take longer than their steps.
struct SkipNormKernel {
  static constexpr auto limits = cpu_kernel(limit::dtype<"input">({f16, f32}));
};

}  // namespace targets::ort

// clang-format off
template <> struct Mapping<ops::Gelu, targets::OnnxRuntime>
    : Routes<MapTo<microsoft::Gelu, Require<&ops::Gelu::approximate, "none">>,
             MapTo<microsoft::FastGelu, Require<&ops::Gelu::approximate, "tanh">>> {};
template <> struct Mapping<ops::Swish, targets::OnnxRuntime>
    : MapTo<microsoft::QuickGelu, Rename<&ops::Swish::alpha, &microsoft::QuickGelu::alpha>> {};

template <> struct Support<microsoft::Gelu, targets::OnnxRuntime> : targets::ort::GeluKernel<"X"> {};
template <> struct Support<microsoft::BiasGelu, targets::OnnxRuntime> : targets::ort::GeluKernel<"A"> {};
template <> struct Support<microsoft::FastGelu, targets::OnnxRuntime> : targets::ort::GeluKernel<"X"> {};
template <> struct Support<microsoft::QuickGelu, targets::OnnxRuntime> : targets::ort::GeluKernel<"X"> {};
template <> struct Support<microsoft::SkipLayerNormalization, targets::OnnxRuntime> : targets::ort::SkipNormKernel {};
template <> struct Support<microsoft::SkipSimplifiedLayerNormalization, targets::OnnxRuntime> : targets::ort::SkipNormKernel {};

// From 17 on, the name is the standard op's.
template <> struct Support<microsoft::LayerNormalization, targets::OnnxRuntime> { static constexpr Limit limits = targets::ort::no_kernel_from(17); };

// ONNX Runtime expands these two into other ops, which take longer than the exporters' own decompositions.
template <> struct Support<ops::Swish, targets::OnnxRuntime> { static constexpr Limit limits = targets::ort::has_no_kernel; };
template <> struct Support<ops::GroupNormalization, targets::OnnxRuntime> { static constexpr Limit limits = limit::for_new_nodes(targets::ort::has_no_kernel); };
// clang-format on

template <>
struct Support<microsoft::FusedConv, targets::OnnxRuntime> {
  // The kernel takes Z for images too. But ONNX Runtime's default optimizations then block the channels of all but Z,
  // and the sum comes out wrong.
  static constexpr auto limits = targets::ort::cpu_kernel(
      limit::dtype<"X">({f32}), limit::where("Z has the result's shape, and is no image", [](const AnyNode& conv) {
        return !conv.input(3) || (same_shape(conv.input(3), conv.output()) && conv.output().rank() != 4);
      }));
};

template <>
struct Support<microsoft::FusedGemm, targets::OnnxRuntime> {
  static constexpr auto limits = targets::ort::cpu_kernel(
      limit::dtype<"A">({f32}), limit::where("the activation is no Clip", [](Node<microsoft::FusedGemm> gemm) {
        return gemm->activation != "Clip";
      }));
};

template <>
struct Support<microsoft::FusedMatMul, targets::OnnxRuntime> {
  // With an empty transposed A, the kernel fails or leaves its result unwritten.
  static constexpr auto limits = targets::ort::cpu_kernel(
      limit::dtype<"A">({f32}),
      limit::where(
          "a transposed A is never empty",
          [](Node<microsoft::FusedMatMul> product) { return product->transA == 0 || never_empty(product.input(0)); }),
      limit::where("a transposed B has rows, or A has the whole batch",
                   [](Node<microsoft::FusedMatMul> product) { return targets::ort::keeps_its_batch(product); }));
};

static_assert(valid<targets::OnnxRuntime>);

}  // namespace opmap
