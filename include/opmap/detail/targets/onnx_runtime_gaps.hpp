#pragma once

// Results are run in ONNX Runtime, which has no CPU kernel for some dtypes that ONNX allows. Its Clip, Max, Min,
// ReduceMax, ReduceMin and Sign on i64 count as missing, since they are wrong from 2^31 on. So do Softplus and
// ReduceLogSumExp on f16, which it expands into formulas that overflow.

#include <algorithm>
#include <concepts>
#include <tuple>

#include "opmap/detail/ops/runtime_quirks.hpp"
#include "opmap/detail/targets/onnx_runtime_attention.hpp"
#include "opmap/graph/shape_guards.hpp"
#include "opmap/lower/limits.hpp"
#include "opmap/ops/ops.hpp"

namespace opmap {

namespace detail {

struct OnnxRuntimeAsHost;

/// A target that derives from this keeps rules from introducing a node that ONNX Runtime cannot run.
struct RunsInOnnxRuntime {
  static constexpr bool computes_in_bf16 = false;
  static constexpr bool has_exact_kernels = false;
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
  Limit result = limit::for_new_nodes(limit::where("no such node is introduced at this opset, where it has no kernel",
                                                   [](const AnyNode&) { return false; }));
  result.first_opset = opset;
  return result;
}

/// The runtime has kernels for the nodes that break `condition` only at the opsets from `first` to `last`. Keeps a
/// conversion from making such a node at another one, by a rule or by changing the opset.
constexpr Limit except_at_opsets(int first, int last, Limit condition) {
  Limit result = limit::for_new_nodes(condition);
  result.waived_from = first;
  result.waived_until = last;
  return result;
}

template <class Target, class Op>
concept GivesToOnnxRuntime = std::derived_from<Target, RunsInOnnxRuntime> && Target::op_set::template contains<Op>;

template <Name PortName, DType... Missing>
struct NoKernelFor {
  static constexpr Limit limits =
      limit::for_new_nodes(limit::dtype<PortName>((DTypeSet::all() | DTypeSet{DType::unknown}) - DTypeSet{Missing...}));
};

template <int First, int Last, Name PortName, DType... Rare>
struct KernelOnlyAt {
  static constexpr Limit limits = except_at_opsets(First, Last, NoKernelFor<PortName, Rare...>::limits);
};

template <int First, Name PortName, DType... Late>
using KernelFrom = KernelOnlyAt<First, ops::newest_opset, PortName, Late...>;

/// It has no kernel at these dtypes, but at opset 18 it runs the op's definition as a function.
template <Name PortName, DType... Rare>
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
  static constexpr Limit limits = except_at_opsets(
      19, ops::newest_opset, limit::where("no window overhangs padding that counts", [](const AnyNode& pool) {
        return !may_average_past_its_padding(pool);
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
  static constexpr Limit limits = except_at_opsets(
      28, ops::newest_opset,
      limit::where("it shifts by a constant", [](const AnyNode& shift) { return shift.input(1).is_constant(); }));
};

/// Its kernel has no epsilon, and so gives NaN where the variance is 0.
struct NoVarianceWithoutEpsilon {
  static constexpr Limit limits =
      except_at_opsets(29, ops::newest_opset,
                       limit::where("the kernel of this opset adds epsilon", [](const AnyNode&) { return false; }));
};

/// From opset 25 on, version 1.32 has no kernel, and 1.26 has one that knows no windows.
struct AttentionGaps {
  static constexpr auto limits = std::apply([](const auto&... each) { return limit::all(no_kernel_from(25), each...); },
                                            AttentionInOnnxRuntime::limits);
};

template <int Opset>
struct NoKernelFromOpset {
  static constexpr Limit limits = no_kernel_from(Opset);
};

}  // namespace detail

// clang-format off
template <detail::GivesToOnnxRuntime<ops::Add> T> struct Support<ops::Add, T> : detail::NoKernelFor<"A", bf16> {};
template <detail::GivesToOnnxRuntime<ops::AffineGrid> T> struct Support<ops::AffineGrid, T> : detail::NoKernelFor<"theta", f16> {};
template <detail::GivesToOnnxRuntime<ops::Atan> T> struct Support<ops::Atan, T> : detail::NoKernelFor<"input", f64> {};
template <detail::GivesToOnnxRuntime<ops::Attention> T> struct Support<ops::Attention, T> : detail::AttentionGaps {};
template <detail::GivesToOnnxRuntime<ops::BitShift> T> struct Support<ops::BitShift, T> : detail::NoWrappingShift {};
template <detail::GivesToOnnxRuntime<ops::Clip> T> struct Support<ops::Clip, T> : detail::AllGaps<detail::NoKernelFor<"input", i16, u16, i64>, detail::KernelFrom<12, "input", f64>, detail::KernelFrom<13, "input", i16, u16>> {};
template <detail::GivesToOnnxRuntime<ops::Conv> T> struct Support<ops::Conv, T> : detail::NoKernelFor<"X", f64> {};
template <detail::GivesToOnnxRuntime<ops::Cos> T> struct Support<ops::Cos, T> : detail::NoKernelFor<"input", f64> {};
template <detail::GivesToOnnxRuntime<ops::Cosh> T> struct Support<ops::Cosh, T> : detail::NoKernelFor<"input", f64> {};
template <detail::GivesToOnnxRuntime<ops::CumSum> T> struct Support<ops::CumSum, T> : detail::NoKernelFor<"x", u32, u64> {};
template <detail::GivesToOnnxRuntime<ops::Elu> T> struct Support<ops::Elu, T> : detail::AllGaps<detail::NoKernelFor<"X", f64>, detail::RunsOnlyAt18<"X", f64>> {};
template <detail::GivesToOnnxRuntime<ops::Erf> T> struct Support<ops::Erf, T> : detail::NoKernelFor<"input", f64> {};
template <detail::GivesToOnnxRuntime<ops::Gemm> T> struct Support<ops::Gemm, T> : detail::NoKernelFor<"A", i32, i64, u32, u64> {};
template <detail::GivesToOnnxRuntime<ops::Max> T> struct Support<ops::Max, T> : detail::AllGaps<detail::NoKernelFor<"data_0", i16, u16, i64>, detail::KernelFrom<8, "data_0", f64>> {};
template <detail::GivesToOnnxRuntime<ops::MeanVarianceNormalization> T> struct Support<ops::MeanVarianceNormalization, T> : detail::AllGaps<detail::NoKernelFor<"X", f16>, detail::NoVarianceWithoutEpsilon> {};
template <detail::GivesToOnnxRuntime<ops::Min> T> struct Support<ops::Min, T> : detail::AllGaps<detail::NoKernelFor<"data_0", i16, u16, i64>, detail::KernelFrom<8, "data_0", f64>> {};
template <detail::GivesToOnnxRuntime<ops::Mod> T> struct Support<ops::Mod, T> : detail::NoRoundedMod {};
template <detail::GivesToOnnxRuntime<ops::NonZero> T> struct Support<ops::NonZero, T> : detail::NoKernelFor<"X", f64, i8> {};
template <detail::GivesToOnnxRuntime<ops::OneHot> T> struct Support<ops::OneHot, T> : detail::NoKernelFor<"values", f64, bf16> {};
template <detail::GivesToOnnxRuntime<ops::Pad> T> struct Support<ops::Pad, T> : detail::NoKernelFor<"data", i16, u16> {};
template <detail::GivesToOnnxRuntime<ops::ReduceLogSumExp> T> struct Support<ops::ReduceLogSumExp, T> : detail::AllGaps<detail::NoKernelFor<"data", f16>, detail::NoKernelFromOpset<28>> {};
template <detail::GivesToOnnxRuntime<ops::ReduceMax> T> struct Support<ops::ReduceMax, T> : detail::NoKernelFor<"data", u32, u64, i64> {};
template <detail::GivesToOnnxRuntime<ops::ReduceMin> T> struct Support<ops::ReduceMin, T> : detail::NoKernelFor<"data", u32, u64, i64> {};
template <detail::GivesToOnnxRuntime<ops::ReduceSum> T> struct Support<ops::ReduceSum, T> : detail::NoKernelFor<"data", u32, u64> {};
template <detail::GivesToOnnxRuntime<ops::Relu> T> struct Support<ops::Relu, T> : detail::AllGaps<detail::NoKernelFor<"X", i16, i64>, detail::RunsOnlyAt18<"X", i16, i64>> {};
template <detail::GivesToOnnxRuntime<ops::RotaryEmbedding> T> struct Support<ops::RotaryEmbedding, T> : detail::RotaryEmbeddingInOnnxRuntime {};
template <detail::GivesToOnnxRuntime<ops::ScatterElements> T> struct Support<ops::ScatterElements, T> : detail::NoReducingScatterInF16 {};
template <detail::GivesToOnnxRuntime<ops::ScatterND> T> struct Support<ops::ScatterND, T> : detail::NoRacingScatter {};
template <detail::GivesToOnnxRuntime<ops::Sign> T> struct Support<ops::Sign, T> : detail::NoKernelFor<"input", i64> {};
template <detail::GivesToOnnxRuntime<ops::Softplus> T> struct Support<ops::Softplus, T> : detail::AllGaps<detail::NoKernelFor<"X", f64, f16>, detail::RunsOnlyAt18<"X", f64>> {};
template <detail::GivesToOnnxRuntime<ops::TopK> T> struct Support<ops::TopK, T> : detail::TopKGaps {};
template <detail::GivesToOnnxRuntime<ops::Trilu> T> struct Support<ops::Trilu, T> : detail::NoKernelFor<"input", i8, i16, i32, u8, u16, u32, u64> {};
template <detail::GivesToOnnxRuntime<ops::Where> T> struct Support<ops::Where, T> : detail::NoKernelFor<"X", boolean, i8, i16, u16, u32, u64> {};

template <detail::GivesToOnnxRuntime<ops::GridSample> T> struct Support<ops::GridSample, T> : detail::KernelFrom<20, "X", f64> {};
template <detail::GivesToOnnxRuntime<ops::LeakyRelu> T> struct Support<ops::LeakyRelu, T> : detail::KernelOnlyAt<16, 18, "X", f64> {};
template <detail::GivesToOnnxRuntime<ops::AveragePool> T> struct Support<ops::AveragePool, T> : detail::NoOverhangingAverage {};
template <detail::GivesToOnnxRuntime<ops::MaxPool> T> struct Support<ops::MaxPool, T> : detail::KernelFrom<8, "X", f64> {};
template <detail::GivesToOnnxRuntime<ops::PRelu> T> struct Support<ops::PRelu, T> : detail::KernelOnlyAt<16, 18, "X", f64, i32, i64, u32, u64> {};
template <detail::GivesToOnnxRuntime<ops::Selu> T> struct Support<ops::Selu, T> : detail::RunsOnlyAt18<"X", f64> {};
template <detail::GivesToOnnxRuntime<ops::Softsign> T> struct Support<ops::Softsign, T> : detail::RunsOnlyAt18<"input", f64> {};
template <detail::GivesToOnnxRuntime<ops::ThresholdedRelu> T> struct Support<ops::ThresholdedRelu, T> : detail::RunsOnlyAt18<"X", f64> {};

template <detail::GivesToOnnxRuntime<ops::Bernoulli> T> struct Support<ops::Bernoulli, T> : detail::NoKernelFromOpset<22> {};
template <detail::GivesToOnnxRuntime<ops::GlobalLpPool> T> struct Support<ops::GlobalLpPool, T> : detail::NoKernelFromOpset<22> {};
template <detail::GivesToOnnxRuntime<ops::MaxRoiPool> T> struct Support<ops::MaxRoiPool, T> : detail::NoKernelFromOpset<22> {};
template <detail::GivesToOnnxRuntime<ops::Multinomial> T> struct Support<ops::Multinomial, T> : detail::NoKernelFromOpset<22> {};
template <detail::GivesToOnnxRuntime<ops::RandomNormal> T> struct Support<ops::RandomNormal, T> : detail::NoKernelFromOpset<22> {};
template <detail::GivesToOnnxRuntime<ops::RandomNormalLike> T> struct Support<ops::RandomNormalLike, T> : detail::NoKernelFromOpset<22> {};
template <detail::GivesToOnnxRuntime<ops::RandomUniform> T> struct Support<ops::RandomUniform, T> : detail::NoKernelFromOpset<22> {};
template <detail::GivesToOnnxRuntime<ops::RandomUniformLike> T> struct Support<ops::RandomUniformLike, T> : detail::NoKernelFromOpset<22> {};
template <detail::GivesToOnnxRuntime<ops::RoiAlign> T> struct Support<ops::RoiAlign, T> : detail::NoKernelFromOpset<22> {};

template <detail::GivesToOnnxRuntime<ops::DequantizeLinear> T> struct Support<ops::DequantizeLinear, T> : detail::NoKernelFromOpset<28> {};
template <detail::GivesToOnnxRuntime<ops::Optional> T> struct Support<ops::Optional, T> : detail::NoKernelFromOpset<28> {};
template <detail::GivesToOnnxRuntime<ops::OptionalGetElement> T> struct Support<ops::OptionalGetElement, T> : detail::NoKernelFromOpset<28> {};
template <detail::GivesToOnnxRuntime<ops::OptionalHasElement> T> struct Support<ops::OptionalHasElement, T> : detail::NoKernelFromOpset<28> {};
template <detail::GivesToOnnxRuntime<ops::QuantizeLinear> T> struct Support<ops::QuantizeLinear, T> : detail::NoKernelFromOpset<28> {};

template <detail::GivesToOnnxRuntime<ops::Gelu> T> struct Support<ops::Gelu, T> : detail::NoKernelFor<"X", f64, bf16> {};
template <detail::GivesToOnnxRuntime<ops::GroupNormalization> T> struct Support<ops::GroupNormalization, T> : detail::NoKernelFor<"X", bf16> {};
template <detail::GivesToOnnxRuntime<ops::HardSigmoid> T> struct Support<ops::HardSigmoid, T> : detail::AllGaps<detail::NoKernelFor<"X", f64, bf16>, detail::RunsOnlyAt18<"X", f64>> {};
template <detail::GivesToOnnxRuntime<ops::HardSwish> T> struct Support<ops::HardSwish, T> : detail::AllGaps<detail::NoKernelFor<"X", f64, bf16>, detail::RunsOnlyAt18<"X", f64>> {};
template <detail::GivesToOnnxRuntime<ops::LayerNormalization> T> struct Support<ops::LayerNormalization, T> : detail::NoKernelFor<"X", bf16> {};
template <detail::GivesToOnnxRuntime<ops::Mish> T> struct Support<ops::Mish, T> : detail::AllGaps<detail::NoKernelFor<"X", f64, bf16>, detail::RunsOnlyAt18<"X", f64>> {};
template <detail::GivesToOnnxRuntime<ops::RMSNormalization> T> struct Support<ops::RMSNormalization, T> : detail::NoKernelFor<"X", bf16> {};
template <detail::GivesToOnnxRuntime<ops::Swish> T> struct Support<ops::Swish, T> { static constexpr auto limits = limit::all(detail::NoKernelFor<"X", bf16>::limits, detail::no_kernel_from(25)); };
// clang-format on

}  // namespace opmap
