#pragma once

// Results are run in ONNX Runtime, which has no CPU kernel for some dtypes that ONNX allows. Its Clip, Max, Min,
// ReduceMax, ReduceMin and Sign on i64 count as missing, since they are wrong from 2^31 on. So do Softplus and
// ReduceLogSumExp on f16, which it expands into formulas that overflow.

#include <algorithm>
#include <concepts>

#include "opmap/graph/shape_guards.hpp"
#include "opmap/lower/limits.hpp"
#include "opmap/ops/ops.hpp"
#include "opmap/ops/quirks.hpp"
#include "opmap/targets/onnx_runtime/attention_limits.hpp"

namespace opmap {

namespace targets::ort {

struct OnnxRuntimeAsHost;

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

/// Before this opset, ONNX Runtime lacks Add, Sub, Mul, Div, Pow, the comparisons and more, which most routes emit.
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

template <class Target, class Op>
concept GivesToOnnxRuntime = std::derived_from<Target, RunsInOnnxRuntime> && Target::op_set::template contains<Op>;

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

template <int Opset>
struct NoKernelFromOpset {
  static constexpr Limit limits = no_kernel_from(Opset);
};

}  // namespace targets::ort

// clang-format off
template <targets::ort::GivesToOnnxRuntime<ops::Add> T> struct Support<ops::Add, T> : targets::ort::NoKernelFor<"A", bf16> {};
template <targets::ort::GivesToOnnxRuntime<ops::AffineGrid> T> struct Support<ops::AffineGrid, T> : targets::ort::NoKernelFor<"theta", f16> {};
template <targets::ort::GivesToOnnxRuntime<ops::Atan> T> struct Support<ops::Atan, T> : targets::ort::NoKernelFor<"input", f64> {};
template <targets::ort::GivesToOnnxRuntime<ops::Attention> T> struct Support<ops::Attention, T> : targets::ort::AttentionGaps {};
template <targets::ort::GivesToOnnxRuntime<ops::BitShift> T> struct Support<ops::BitShift, T> : targets::ort::NoWrappingShift {};
template <targets::ort::GivesToOnnxRuntime<ops::Clip> T> struct Support<ops::Clip, T> : targets::ort::AllGaps<targets::ort::NoKernelFor<"input", i16, u16, i64>, targets::ort::KernelFrom<12, "input", f64>, targets::ort::KernelFrom<13, "input", i16, u16>> {};
template <targets::ort::GivesToOnnxRuntime<ops::Conv> T> struct Support<ops::Conv, T> : targets::ort::NoKernelFor<"X", f64> {};
template <targets::ort::GivesToOnnxRuntime<ops::Cos> T> struct Support<ops::Cos, T> : targets::ort::NoKernelFor<"input", f64> {};
template <targets::ort::GivesToOnnxRuntime<ops::Cosh> T> struct Support<ops::Cosh, T> : targets::ort::NoKernelFor<"input", f64> {};
template <targets::ort::GivesToOnnxRuntime<ops::CumSum> T> struct Support<ops::CumSum, T> : targets::ort::NoKernelFor<"x", u32, u64> {};
template <targets::ort::GivesToOnnxRuntime<ops::Elu> T> struct Support<ops::Elu, T> : targets::ort::AllGaps<targets::ort::NoKernelFor<"X", f64>, targets::ort::RunsOnlyAt18<"X", f64>> {};
template <targets::ort::GivesToOnnxRuntime<ops::Erf> T> struct Support<ops::Erf, T> : targets::ort::NoKernelFor<"input", f64> {};
template <targets::ort::GivesToOnnxRuntime<ops::Gemm> T> struct Support<ops::Gemm, T> : targets::ort::NoKernelFor<"A", i32, i64, u32, u64> {};
template <targets::ort::GivesToOnnxRuntime<ops::Max> T> struct Support<ops::Max, T> : targets::ort::AllGaps<targets::ort::NoKernelFor<"data_0", i16, u16, i64>, targets::ort::KernelFrom<8, "data_0", f64>> {};
template <targets::ort::GivesToOnnxRuntime<ops::MeanVarianceNormalization> T> struct Support<ops::MeanVarianceNormalization, T> : targets::ort::AllGaps<targets::ort::NoKernelFor<"X", f16>, targets::ort::NoVarianceWithoutEpsilon> {};
template <targets::ort::GivesToOnnxRuntime<ops::Min> T> struct Support<ops::Min, T> : targets::ort::AllGaps<targets::ort::NoKernelFor<"data_0", i16, u16, i64>, targets::ort::KernelFrom<8, "data_0", f64>> {};
template <targets::ort::GivesToOnnxRuntime<ops::Mod> T> struct Support<ops::Mod, T> : targets::ort::NoRoundedMod {};
template <targets::ort::GivesToOnnxRuntime<ops::NonZero> T> struct Support<ops::NonZero, T> : targets::ort::NoKernelFor<"X", f64, i8> {};
template <targets::ort::GivesToOnnxRuntime<ops::OneHot> T> struct Support<ops::OneHot, T> : targets::ort::NoKernelFor<"values", f64, bf16> {};
template <targets::ort::GivesToOnnxRuntime<ops::Pad> T> struct Support<ops::Pad, T> : targets::ort::NoKernelFor<"data", i16, u16> {};
template <targets::ort::GivesToOnnxRuntime<ops::ReduceLogSumExp> T> struct Support<ops::ReduceLogSumExp, T> : targets::ort::AllGaps<targets::ort::NoKernelFor<"data", f16>, targets::ort::NoKernelFromOpset<28>> {};
template <targets::ort::GivesToOnnxRuntime<ops::ReduceMax> T> struct Support<ops::ReduceMax, T> : targets::ort::NoKernelFor<"data", u32, u64, i64> {};
template <targets::ort::GivesToOnnxRuntime<ops::ReduceMin> T> struct Support<ops::ReduceMin, T> : targets::ort::NoKernelFor<"data", u32, u64, i64> {};
template <targets::ort::GivesToOnnxRuntime<ops::ReduceSum> T> struct Support<ops::ReduceSum, T> : targets::ort::NoKernelFor<"data", u32, u64> {};
template <targets::ort::GivesToOnnxRuntime<ops::Relu> T> struct Support<ops::Relu, T> : targets::ort::AllGaps<targets::ort::NoKernelFor<"X", i16, i64>, targets::ort::RunsOnlyAt18<"X", i16, i64>> {};
template <targets::ort::GivesToOnnxRuntime<ops::RotaryEmbedding> T> struct Support<ops::RotaryEmbedding, T> : targets::ort::RotaryEmbeddingInOnnxRuntime {};
template <targets::ort::GivesToOnnxRuntime<ops::ScatterElements> T> struct Support<ops::ScatterElements, T> : targets::ort::NoReducingScatterInF16 {};
template <targets::ort::GivesToOnnxRuntime<ops::ScatterND> T> struct Support<ops::ScatterND, T> : targets::ort::NoRacingScatter {};
template <targets::ort::GivesToOnnxRuntime<ops::Sign> T> struct Support<ops::Sign, T> : targets::ort::NoKernelFor<"input", i64> {};
template <targets::ort::GivesToOnnxRuntime<ops::Softplus> T> struct Support<ops::Softplus, T> : targets::ort::AllGaps<targets::ort::NoKernelFor<"X", f64, f16>, targets::ort::RunsOnlyAt18<"X", f64>> {};
template <targets::ort::GivesToOnnxRuntime<ops::TopK> T> struct Support<ops::TopK, T> : targets::ort::TopKGaps {};
template <targets::ort::GivesToOnnxRuntime<ops::Trilu> T> struct Support<ops::Trilu, T> : targets::ort::NoKernelFor<"input", i8, i16, i32, u8, u16, u32, u64> {};
template <targets::ort::GivesToOnnxRuntime<ops::Where> T> struct Support<ops::Where, T> : targets::ort::NoKernelFor<"X", boolean, i8, i16, u16, u32, u64> {};

template <targets::ort::GivesToOnnxRuntime<ops::GridSample> T> struct Support<ops::GridSample, T> : targets::ort::KernelFrom<20, "X", f64> {};
template <targets::ort::GivesToOnnxRuntime<ops::LeakyRelu> T> struct Support<ops::LeakyRelu, T> : targets::ort::KernelOnlyAt<16, 18, "X", f64> {};
template <targets::ort::GivesToOnnxRuntime<ops::AveragePool> T> struct Support<ops::AveragePool, T> : targets::ort::NoOverhangingAverage {};
template <targets::ort::GivesToOnnxRuntime<ops::MaxPool> T> struct Support<ops::MaxPool, T> : targets::ort::KernelFrom<8, "X", f64> {};
template <targets::ort::GivesToOnnxRuntime<ops::PRelu> T> struct Support<ops::PRelu, T> : targets::ort::KernelOnlyAt<16, 18, "X", f64, i32, i64, u32, u64> {};
template <targets::ort::GivesToOnnxRuntime<ops::Selu> T> struct Support<ops::Selu, T> : targets::ort::RunsOnlyAt18<"X", f64> {};
template <targets::ort::GivesToOnnxRuntime<ops::Softsign> T> struct Support<ops::Softsign, T> : targets::ort::RunsOnlyAt18<"input", f64> {};
template <targets::ort::GivesToOnnxRuntime<ops::ThresholdedRelu> T> struct Support<ops::ThresholdedRelu, T> : targets::ort::RunsOnlyAt18<"X", f64> {};

template <targets::ort::GivesToOnnxRuntime<ops::Bernoulli> T> struct Support<ops::Bernoulli, T> : targets::ort::NoKernelFromOpset<22> {};
template <targets::ort::GivesToOnnxRuntime<ops::GlobalLpPool> T> struct Support<ops::GlobalLpPool, T> : targets::ort::NoKernelFromOpset<22> {};
template <targets::ort::GivesToOnnxRuntime<ops::MaxRoiPool> T> struct Support<ops::MaxRoiPool, T> : targets::ort::NoKernelFromOpset<22> {};
template <targets::ort::GivesToOnnxRuntime<ops::Multinomial> T> struct Support<ops::Multinomial, T> : targets::ort::NoKernelFromOpset<22> {};
template <targets::ort::GivesToOnnxRuntime<ops::RandomNormal> T> struct Support<ops::RandomNormal, T> : targets::ort::NoKernelFromOpset<22> {};
template <targets::ort::GivesToOnnxRuntime<ops::RandomNormalLike> T> struct Support<ops::RandomNormalLike, T> : targets::ort::NoKernelFromOpset<22> {};
template <targets::ort::GivesToOnnxRuntime<ops::RandomUniform> T> struct Support<ops::RandomUniform, T> : targets::ort::NoKernelFromOpset<22> {};
template <targets::ort::GivesToOnnxRuntime<ops::RandomUniformLike> T> struct Support<ops::RandomUniformLike, T> : targets::ort::NoKernelFromOpset<22> {};
template <targets::ort::GivesToOnnxRuntime<ops::RoiAlign> T> struct Support<ops::RoiAlign, T> : targets::ort::NoKernelFromOpset<22> {};

template <targets::ort::GivesToOnnxRuntime<ops::DequantizeLinear> T> struct Support<ops::DequantizeLinear, T> : targets::ort::NoKernelFromOpset<28> {};
template <targets::ort::GivesToOnnxRuntime<ops::Optional> T> struct Support<ops::Optional, T> : targets::ort::NoKernelFromOpset<28> {};
template <targets::ort::GivesToOnnxRuntime<ops::OptionalGetElement> T> struct Support<ops::OptionalGetElement, T> : targets::ort::NoKernelFromOpset<28> {};
template <targets::ort::GivesToOnnxRuntime<ops::OptionalHasElement> T> struct Support<ops::OptionalHasElement, T> : targets::ort::NoKernelFromOpset<28> {};
template <targets::ort::GivesToOnnxRuntime<ops::QuantizeLinear> T> struct Support<ops::QuantizeLinear, T> : targets::ort::NoKernelFromOpset<28> {};

template <targets::ort::GivesToOnnxRuntime<ops::Gelu> T> struct Support<ops::Gelu, T> : targets::ort::NoKernelFor<"X", f64, bf16> {};
template <targets::ort::GivesToOnnxRuntime<ops::GroupNormalization> T> struct Support<ops::GroupNormalization, T> : targets::ort::NoKernelFor<"X", bf16> {};
template <targets::ort::GivesToOnnxRuntime<ops::HardSigmoid> T> struct Support<ops::HardSigmoid, T> : targets::ort::AllGaps<targets::ort::NoKernelFor<"X", f64, bf16>, targets::ort::RunsOnlyAt18<"X", f64>> {};
template <targets::ort::GivesToOnnxRuntime<ops::HardSwish> T> struct Support<ops::HardSwish, T> : targets::ort::AllGaps<targets::ort::NoKernelFor<"X", f64, bf16>, targets::ort::RunsOnlyAt18<"X", f64>> {};
template <targets::ort::GivesToOnnxRuntime<ops::LayerNormalization> T> struct Support<ops::LayerNormalization, T> : targets::ort::NoKernelFor<"X", bf16> {};
template <targets::ort::GivesToOnnxRuntime<ops::Mish> T> struct Support<ops::Mish, T> : targets::ort::AllGaps<targets::ort::NoKernelFor<"X", f64, bf16>, targets::ort::RunsOnlyAt18<"X", f64>> {};
template <targets::ort::GivesToOnnxRuntime<ops::RMSNormalization> T> struct Support<ops::RMSNormalization, T> : targets::ort::NoKernelFor<"X", bf16> {};
template <targets::ort::GivesToOnnxRuntime<ops::Swish> T> struct Support<ops::Swish, T> { static constexpr auto limits = limit::all(targets::ort::NoKernelFor<"X", bf16>::limits, targets::ort::no_kernel_from(25)); };
// clang-format on

}  // namespace opmap
