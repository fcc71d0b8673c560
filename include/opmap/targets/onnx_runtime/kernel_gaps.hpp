#pragma once

// Results are run in ONNX Runtime, which has no CPU kernel for some dtypes that ONNX allows. Its Clip, Max, Min,
// ReduceMax, ReduceMin and Sign on i64 count as missing, since they are wrong from 2^31 on. So do Softplus and
// ReduceLogSumExp on f16, which it expands into formulas that overflow.

#include <algorithm>
#include <concepts>

#include "opmap/graph/shape_guards.hpp"
#include "opmap/lower/limits.hpp"
#include "opmap/lower/quantization_scheme.hpp"
#include "opmap/ops/ops.hpp"
#include "opmap/ops/quirks.hpp"
#include "opmap/rewrite/queries.hpp"
#include "opmap/targets/onnx_runtime/attention_limits.hpp"

namespace opmap {

namespace targets::ort {

struct OnnxRuntimeAsHost;

/// It fuses more groups with activations in u8.
inline constexpr QuantizationScheme fused_pairs{.activations = u8, .fuses_pairs = true};

/// A target that derives from this keeps rules from introducing a node that ONNX Runtime cannot run.
struct RunsInOnnxRuntime {
  static constexpr bool computes_in_bf16 = false;
  static constexpr Quirks quirks{
      Quirk::attention_needs_elements,   // 1.26 and 1.32
      Quirk::attention_hides_lowest,     // 1.32
      Quirk::norms_need_small_mean,      // LayerNormalization in 1.26, GroupNormalization in both
      Quirk::group_norm_needs_elements,  // 1.26 and 1.32
      Quirk::top_k_needs_rows,           // 1.26
      Quirk::matmul_needs_batch,         // 1.26
      Quirk::overwrites_statistics,      // 1.26 and 1.32
      Quirk::shifts_int8_weights,        // 1.32, with session.x64quantprecision
      Quirk::resizes_only_images,        // 1.26 and 1.32
      Quirk::lacks_rare_dtypes,          // 1.26 and 1.32
  };
  using host = OnnxRuntimeAsHost;
};

struct OnnxRuntimeAsHost : RunsInOnnxRuntime {
  using op_set = AnyOp;
};

/// Before this opset, ONNX Runtime lacks Add, Sub, Mul, Div, Pow, the comparisons and more, which most decompositions
/// emit.
inline constexpr int oldest_opset_of_onnx_runtime = 7;

/// The runtime has no kernel for the op from this opset on. Keeps a conversion from making such a node, by a rule or
/// by raising the opset, but lets through those that the source model had.
constexpr Limit no_kernel_from(int opset) {
  const auto never = [](const AnyNode&) { return false; };
  return limit::from_opset(opset, limit::for_new_nodes(limit::where(
                                      "no such node is introduced at this opset, where it has no kernel", never)));
}

/// The runtime has kernels for the nodes that break `condition` only at the opsets from `first` to `last`. Keeps a
/// conversion from making such a node at another one, by a rule or by changing the opset.
constexpr Limit only_at_opsets(int first, int last, Limit condition) {
  return limit::except_at_opsets(first, last, limit::for_new_nodes(condition));
}

template <FixedString PortName, DType... Missing>
struct NoKernelFor {
  static constexpr Limit limits =
      limit::for_new_nodes(limit::dtype<PortName>((DTypeSet::all() | DTypeSet{DType::unknown}) - DTypeSet{Missing...}));
};

template <int First, int Last, FixedString PortName, DType... Rare>
struct KernelOnlyAt {
  static constexpr Limit limits = only_at_opsets(First, Last, NoKernelFor<PortName, Rare...>::limits);
};

template <int First, FixedString PortName, DType... Late>
using KernelFrom = KernelOnlyAt<First, ops::newest_opset, PortName, Late...>;

/// It has no kernel at these dtypes, but at opset 18 it runs the op's definition as a function.
template <FixedString PortName, DType... Rare>
using RunsOnlyAt18 = KernelOnlyAt<18, 18, PortName, Rare...>;

template <class... Gap>
struct AllGaps {
  static constexpr auto limits = limit::all(Gap::limits...);
};

/// Its threads reduce into one element without a lock, and so lose updates where indices repeat.
struct NoRacingScatter {
  static constexpr Limit limits = limit::for_new_nodes(
      limit::where("a new ScatterND has no reduction, which ONNX Runtime gets wrong where indices repeat",
                   [](Node<ops::ScatterND> scatter) { return scatter->reduction == "none"; }));
};

struct NoReducingScatterInF16 {
  static constexpr Limit limits =
      limit::for_new_nodes(limit::where("in f16 it has no reduction", [](Node<ops::ScatterElements> scatter) {
        return scatter->reduction == "none" || scatter.input(0).dtype() != f16;
      }));
};

struct NoOverhangingAverage {
  static constexpr Limit limits = only_at_opsets(
      19, ops::newest_opset, limit::where("no window overhangs padding that counts", [](const AnyNode& pool) {
        return !query::may_average_past_its_padding(pool);
      }));
};

/// It divides by the number of rows, and so crashes on an empty batch.
struct TopKGaps {
  static constexpr auto limits =
      limit::all(NoKernelFor<"X", u16, u32, u64>::limits,
                 limit::for_new_nodes(limit::where("no size before the axis may be 0", [](Node<ops::TopK> top) {
                   const Value x = top.input(0);
                   if (!x.has_rank()) return top->axis == 0;
                   const auto axis = x.shape().begin() + (top->axis < 0 ? top->axis + x.rank() : top->axis);
                   return std::all_of(x.shape().begin(), axis, [&](const Dim& size) { return never_zero(x, size); });
                 })));
};

/// With fmod, it computes integers as doubles.
struct NoRoundedMod {
  static constexpr Limit limits = limit::for_new_nodes(limit::where(
      "a new Mod of 64-bit integers has no fmod, with which ONNX Runtime rounds them", [](Node<ops::Mod> mod) {
        return mod->fmod == 0 || (mod.input(0).dtype() != i64 && mod.input(0).dtype() != u64);
      }));
};

/// Version 1.26 shifts by the amount modulo the width, where opset 28 asks for 0.
struct NoWrappingShift {
  static constexpr Limit limits = only_at_opsets(
      28, ops::newest_opset,
      limit::where("it shifts by a constant", [](const AnyNode& shift) { return shift.input(1).is_constant(); }));
};

/// Its kernel has no epsilon, and so gives NaN where the variance is 0.
struct NoVarianceWithoutEpsilon {
  static constexpr Limit limits =
      only_at_opsets(29, ops::newest_opset,
                     limit::where("the kernel of this opset adds epsilon", [](const AnyNode&) { return false; }));
};

/// From opset 25 on, version 1.32 has no kernel, and 1.26 has one that knows no windows.
struct AttentionGaps {
  static constexpr auto limits = limit::all(no_kernel_from(25), AttentionInOnnxRuntime::limits);
};

/// Versions 1.26 and 1.32 expand the op into steps that they no longer fuse, which takes 2.6 times as long for a Swish.
struct SlowerThanItsSteps {
  static constexpr Limit limits =
      limit::for_new_nodes(limit::where("it is as fast as its steps", [](const AnyNode&) { return false; }));
};

/// Version 1.26 folds the node into a product of matrices ahead of it, across any Reshapes and Transposes. It takes the
/// columns for the channels wherever they are equally many.
struct NoMistakenChannels {
  static bool has_columns_for_channels(const AnyNode& norm) {
    const Value x = norm.input(0);
    Value product = x;
    while (product.producer() && query::only(Work::permutes, *product.producer()))
      product = product.producer()->input(0);
    if (product == x || !product.produced_by<ops::MatMul>() || !product.has_rank() || product.rank() != 2) return false;
    return product.producer()->input(1).is_constant() && product.dim(1) == norm.input(1).dim(0);
  }

  static constexpr Limit limits =
      limit::where("it follows no reshaped product with as many columns as it has channels",
                   [](const AnyNode& norm) { return !norm.input(1).has_rank() || !has_columns_for_channels(norm); });
};

template <int Opset>
struct NoKernelFromOpset {
  static constexpr Limit limits = no_kernel_from(Opset);
};

/// The limits of ONNX Runtime's CPU kernel for an op.
template <class Op>
struct KernelGaps {};

// clang-format off
template <> struct KernelGaps<ops::Add> : NoKernelFor<"A", bf16> {};
template <> struct KernelGaps<ops::AffineGrid> : NoKernelFor<"theta", f16> {};
template <> struct KernelGaps<ops::Atan> : NoKernelFor<"input", f64> {};
template <> struct KernelGaps<ops::Attention> : AttentionGaps {};
template <> struct KernelGaps<ops::BatchNormalization> : NoMistakenChannels {};
template <> struct KernelGaps<ops::BitShift> : NoWrappingShift {};
template <> struct KernelGaps<ops::Clip> : AllGaps<NoKernelFor<"input", i16, u16, i64>, KernelFrom<12, "input", f64>, KernelFrom<13, "input", i16, u16>> {};
template <> struct KernelGaps<ops::Conv> : NoKernelFor<"X", f64> {};
template <> struct KernelGaps<ops::Cos> : NoKernelFor<"input", f64> {};
template <> struct KernelGaps<ops::Cosh> : NoKernelFor<"input", f64> {};
template <> struct KernelGaps<ops::CumSum> : NoKernelFor<"x", u32, u64> {};
template <> struct KernelGaps<ops::Elu> : AllGaps<NoKernelFor<"X", f64>, RunsOnlyAt18<"X", f64>> {};
template <> struct KernelGaps<ops::Erf> : NoKernelFor<"input", f64> {};
template <> struct KernelGaps<ops::Gemm> : NoKernelFor<"A", i32, i64, u32, u64> {};
template <> struct KernelGaps<ops::Max> : AllGaps<NoKernelFor<"data_0", i16, u16, i64>, KernelFrom<8, "data_0", f64>> {};
template <> struct KernelGaps<ops::MeanVarianceNormalization> : AllGaps<NoKernelFor<"X", f16>, NoVarianceWithoutEpsilon> {};
template <> struct KernelGaps<ops::Min> : AllGaps<NoKernelFor<"data_0", i16, u16, i64>, KernelFrom<8, "data_0", f64>> {};
template <> struct KernelGaps<ops::Mod> : NoRoundedMod {};
template <> struct KernelGaps<ops::NonZero> : NoKernelFor<"X", f64, i8> {};
template <> struct KernelGaps<ops::OneHot> : NoKernelFor<"values", f64, bf16> {};
template <> struct KernelGaps<ops::Pad> : NoKernelFor<"data", i16, u16> {};
template <> struct KernelGaps<ops::ReduceLogSumExp> : AllGaps<NoKernelFor<"data", f16>, NoKernelFromOpset<28>> {};
template <> struct KernelGaps<ops::ReduceMax> : NoKernelFor<"data", u32, u64, i64> {};
template <> struct KernelGaps<ops::ReduceMin> : NoKernelFor<"data", u32, u64, i64> {};
template <> struct KernelGaps<ops::ReduceSum> : NoKernelFor<"data", u32, u64> {};
template <> struct KernelGaps<ops::Relu> : AllGaps<NoKernelFor<"X", i16, i64>, RunsOnlyAt18<"X", i16, i64>> {};
template <> struct KernelGaps<ops::RotaryEmbedding> : RotaryEmbeddingInOnnxRuntime {};
template <> struct KernelGaps<ops::ScatterElements> : NoReducingScatterInF16 {};
template <> struct KernelGaps<ops::ScatterND> : NoRacingScatter {};
template <> struct KernelGaps<ops::Sign> : NoKernelFor<"input", i64> {};
template <> struct KernelGaps<ops::Softplus> : AllGaps<NoKernelFor<"X", f64, f16>, RunsOnlyAt18<"X", f64>> {};
template <> struct KernelGaps<ops::TopK> : TopKGaps {};
template <> struct KernelGaps<ops::Trilu> : NoKernelFor<"input", i8, i16, i32, u8, u16, u32, u64> {};
template <> struct KernelGaps<ops::Where> : NoKernelFor<"X", boolean, i8, i16, u16, u32, u64> {};

template <> struct KernelGaps<ops::GridSample> : KernelFrom<20, "X", f64> {};
template <> struct KernelGaps<ops::LeakyRelu> : KernelOnlyAt<16, 18, "X", f64> {};
template <> struct KernelGaps<ops::AveragePool> : NoOverhangingAverage {};
template <> struct KernelGaps<ops::MaxPool> : KernelFrom<8, "X", f64> {};
template <> struct KernelGaps<ops::PRelu> : KernelOnlyAt<16, 18, "X", f64, i32, i64, u32, u64> {};
template <> struct KernelGaps<ops::Selu> : RunsOnlyAt18<"X", f64> {};
template <> struct KernelGaps<ops::Softsign> : RunsOnlyAt18<"input", f64> {};
template <> struct KernelGaps<ops::ThresholdedRelu> : RunsOnlyAt18<"X", f64> {};

template <> struct KernelGaps<ops::Bernoulli> : NoKernelFromOpset<22> {};
template <> struct KernelGaps<ops::GlobalLpPool> : NoKernelFromOpset<22> {};
template <> struct KernelGaps<ops::MaxRoiPool> : NoKernelFromOpset<22> {};
template <> struct KernelGaps<ops::Multinomial> : NoKernelFromOpset<22> {};
template <> struct KernelGaps<ops::RandomNormal> : NoKernelFromOpset<22> {};
template <> struct KernelGaps<ops::RandomNormalLike> : NoKernelFromOpset<22> {};
template <> struct KernelGaps<ops::RandomUniform> : NoKernelFromOpset<22> {};
template <> struct KernelGaps<ops::RandomUniformLike> : NoKernelFromOpset<22> {};
template <> struct KernelGaps<ops::RoiAlign> : NoKernelFromOpset<22> {};

template <> struct KernelGaps<ops::DequantizeLinear> : NoKernelFromOpset<28> {};
template <> struct KernelGaps<ops::Optional> : NoKernelFromOpset<28> {};
template <> struct KernelGaps<ops::OptionalGetElement> : NoKernelFromOpset<28> {};
template <> struct KernelGaps<ops::OptionalHasElement> : NoKernelFromOpset<28> {};
template <> struct KernelGaps<ops::QuantizeLinear> : NoKernelFromOpset<28> {};

template <> struct KernelGaps<ops::Gelu> : NoKernelFor<"X", f64, bf16> {};
template <> struct KernelGaps<ops::GroupNormalization> : NoKernelFor<"X", bf16> {};
template <> struct KernelGaps<ops::HardSigmoid> : AllGaps<NoKernelFor<"X", f64, bf16>, RunsOnlyAt18<"X", f64>> {};
template <> struct KernelGaps<ops::HardSwish> : AllGaps<NoKernelFor<"X", f64, bf16>, RunsOnlyAt18<"X", f64>> {};
template <> struct KernelGaps<ops::LayerNormalization> : NoKernelFor<"X", bf16> {};
template <> struct KernelGaps<ops::Mish> : AllGaps<NoKernelFor<"X", f64, bf16>, RunsOnlyAt18<"X", f64>> {};
template <> struct KernelGaps<ops::RMSNormalization> : NoKernelFor<"X", bf16> {};
template <> struct KernelGaps<ops::Swish> : AllGaps<NoKernelFor<"X", bf16>, NoKernelFromOpset<25>, SlowerThanItsSteps> {};
// clang-format on

template <class Target, class Op>
concept MeetsKernelGaps = std::derived_from<Target, RunsInOnnxRuntime> && requires { KernelGaps<Op>::limits; } &&
                          Target::op_set::template contains<Op>;

}  // namespace targets::ort

template <class Op, targets::ort::MeetsKernelGaps<Op> Target>
struct Support<Op, Target> : targets::ort::KernelGaps<Op> {};

}  // namespace opmap
