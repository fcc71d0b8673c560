#pragma once

// Reductions, and running sums and products. Floats accumulate in double.

#include <algorithm>
#include <cmath>
#include <limits>
#include <type_traits>
#include <utility>

#include "opmap/eval/detail/evaluator.hpp"
#include "opmap/eval/detail/kernels/support/cells.hpp"
#include "opmap/eval/detail/kernels/support/pointwise.hpp"
#include "opmap/ops/detail/op_structs.hpp"

namespace opmap {
namespace detail::kernels {

template <class T>
using Accumulator = std::conditional_t<std::is_floating_point_v<T>, double, T>;

/// The input of a Reduce op, and its axes.
class Reduction {
 public:
  template <class Op>
  Reduction(const Op& op, KernelCall& call) : Reduction(call, op.keepdims != 0, op.noop_with_empty_axes != 0) {}

  Reduction(KernelCall& call, bool keeps_axes, bool no_axes_means_none) : call_(call), kept_(input().shape()) {
    Ints axes = ints_or(call, 1, {});
    if (axes.empty() && !no_axes_means_none) axes = count_up(input().rank());
    std::vector<bool> is_reduced(input().rank());
    for (const std::int64_t axis : axes) is_reduced[checked_axis(axis, input().rank())] = true;
    for (std::size_t k = 0; k < kept_.size(); ++k) {
      if (is_reduced[k]) count_ *= std::exchange(kept_[k], 1);
      if (keeps_axes || !is_reduced[k]) shape_.push_back(kept_[k]);
    }
    reserve_growth(call, f64, shape_);
  }

  [[nodiscard]] const Tensor& input() const { return call_.input(0); }
  /// How many elements go into each result.
  [[nodiscard]] std::int64_t count() const { return count_; }

  /// Folds `total = step(total, element)` over `x`, which has the input's shape. The reduced axes stay, as 1.
  template <class T, class Step>
  [[nodiscard]] Tensor fold(const Tensor& x, Accumulator<T> start, const Step& step) const {
    return fold_rows<T>(x, start, [&](const T* elements, Accumulator<T>* totals, const Rows& row) {
      if (row.step[0] == 0) {
        Accumulator<T> total = *totals;
        for (std::int64_t k = 0; k < row.length; ++k) total = step(total, Accumulator<T>{elements[k]});
        *totals = total;
      } else {
        for (std::int64_t k = 0; k < row.length; ++k) totals[k] = step(totals[k], Accumulator<T>{elements[k]});
      }
    });
  }

  /// Folds the input in its own compute type.
  template <class Step>
  [[nodiscard]] Tensor fold(double start, const Step& step) const {
    return visit_compute_type(
        input().dtype(), [&]<class T>(T) { return fold<T>(input(), convert_element<Accumulator<T>>(start), step); });
  }

  /// Starts from -0, the one number that changes no sum, unless there is nothing to add.
  [[nodiscard]] Tensor sum() const { return fold(count_ == 0 ? 0.0 : -0.0, plus); }

  /// Of no elements, these give the end of the dtype's range.
  [[nodiscard]] Tensor maximum() const { return fold(end_of_range(-1), larger); }
  [[nodiscard]] Tensor minimum() const { return fold(end_of_range(1), smaller); }

  void finish(const Tensor& totals) const {
    call_.set_output(0, converted_in_range(totals, input().dtype()).reshaped(shape_));
  }

 private:
  template <class T>
  [[nodiscard, gnu::noinline]] Tensor fold_rows(
      const Tensor& x, Accumulator<T> start, FunctionRef<void(const T*, Accumulator<T>*, const Rows&)> fold_row) const {
    const ElementsAs<T> in(x);
    const Result<Accumulator<T>> out(kept_);
    std::fill(out.begin(), out.end(), start);
    for (Rows row(x.shape(), broadcast_strides(kept_, x.shape())); row; row.next())
      fold_row(in.data() + row.position, out.data() + row.offset[0], row);
    return out.as(dtype_of<Accumulator<T>>);
  }

  [[nodiscard]] double end_of_range(int sign) const {
    const DType dtype = input().dtype();
    return dtype == boolean ? (sign > 0 ? 1 : 0) : round_to(dtype, sign * std::numeric_limits<double>::infinity());
  }

  KernelCall& call_;
  Ints kept_;
  Ints shape_;
  std::int64_t count_ = 1;
};

inline constexpr auto plus_square = [](auto total, auto x) { return plus(total, times(x, x)); };

template <class T, class Step>
Tensor running(const Tensor& x, std::size_t axis, bool exclusive, bool reverse, T start, const Step& step) {
  const AroundAxis around(x.shape(), axis);
  const ElementsAs<T> in(x);
  const Result<T> out(x.shape());
  const std::int64_t stride = reverse ? -around.inner : around.inner;
  for (std::int64_t block = 0; block < std::ssize(out); block += around.size * around.inner) {
    for (std::int64_t lane = 0; lane < around.inner; ++lane) {
      Accumulator<T> total = start;
      std::int64_t at = block + lane + (reverse ? (around.size - 1) * around.inner : 0);
      for (std::int64_t k = 0; k < around.size; ++k, at += stride) {
        const Accumulator<T> before = total;
        total = k == 0 ? in[at] : step(total, Accumulator<T>{in[at]});
        out[at] = static_cast<T>(exclusive ? before : total);
      }
    }
  }
  return out.as(x.dtype());
}

template <class Op, class Step>
void accumulate(const Op& op, KernelCall& call, int start, const Step& step) {
  const Tensor& x = call.input(0);
  const std::size_t axis = checked_axis(scalar_of(call.input(1), "axis"), x.rank());
  call.set_output(0, visit_compute_type(x.dtype(), [&]<class T>(T) {
                    return running(x, axis, op.exclusive != 0, op.reverse != 0, static_cast<T>(start), step);
                  }));
}

}  // namespace detail::kernels

template <>
struct Kernel<ops::ReduceSum> {
  static void apply(const ops::ReduceSum& op, KernelCall& call) {
    const detail::kernels::Reduction reduction(op, call);
    reduction.finish(reduction.sum());
  }
};

template <>
struct Kernel<ops::ReduceProd> {
  static void apply(const ops::ReduceProd& op, KernelCall& call) {
    const detail::kernels::Reduction reduction(op, call);
    reduction.finish(reduction.fold(1, detail::kernels::times));
  }
};

template <>
struct Kernel<ops::ReduceMax> {
  static void apply(const ops::ReduceMax& op, KernelCall& call) {
    const detail::kernels::Reduction reduction(op, call);
    reduction.finish(reduction.maximum());
  }
};

template <>
struct Kernel<ops::ReduceMin> {
  static void apply(const ops::ReduceMin& op, KernelCall& call) {
    const detail::kernels::Reduction reduction(op, call);
    reduction.finish(reduction.minimum());
  }
};

template <>
struct Kernel<ops::ReduceMean> {
  static void apply(const ops::ReduceMean& op, KernelCall& call) {
    using namespace detail::kernels;
    const Reduction reduction(op, call);
    const Tensor sum = reduction.sum();
    // A normalization of an empty tensor takes such a mean and applies it to nothing, so a run gives NaN.
    if (reduction.count() == 0 && sum.size() != 0 && (!is_float(sum.dtype()) || call.evaluator().is_folding()))
      throw_unsupported("the mean of no elements is undefined");
    reduction.finish(visit_compute_type(sum.dtype(), [&]<class T>(T) {
      return mapped<T>(sum, [count = static_cast<T>(reduction.count())](T total) { return total / count; });
    }));
  }
};

template <>
struct Kernel<ops::ReduceL1> {
  static void apply(const ops::ReduceL1& op, KernelCall& call) {
    using namespace detail::kernels;
    const Reduction reduction(op, call);
    reduction.finish(reduction.fold(0, [](auto total, auto x) { return plus(total, absolute(x)); }));
  }
};

template <>
struct Kernel<ops::ReduceSumSquare> {
  static void apply(const ops::ReduceSumSquare& op, KernelCall& call) {
    const detail::kernels::Reduction reduction(op, call);
    reduction.finish(reduction.fold(0, detail::kernels::plus_square));
  }
};

template <>
struct Kernel<ops::ReduceL2> {
  static void apply(const ops::ReduceL2& op, KernelCall& call) {
    using namespace detail::kernels;
    const Reduction reduction(op, call);
    const Tensor& x = reduction.input();
    const Tensor squares =
        is_float(x.dtype()) ? reduction.fold(0, plus_square) : reduction.fold<double>(x, 0, plus_square);
    reduction.finish(mapped<double>(squares, [](double total) { return std::sqrt(total); }));
  }
};

template <>
struct Kernel<ops::ReduceLogSum> {
  static void apply(const ops::ReduceLogSum& op, KernelCall& call) {
    const detail::kernels::Reduction reduction(op, call);
    reduction.finish(detail::kernels::mapped<double>(reduction.sum(), [](double total) { return std::log(total); }));
  }
};

template <>
struct Kernel<ops::ReduceLogSumExp> {
  static void apply(const ops::ReduceLogSumExp& op, KernelCall& call) {
    using namespace detail::kernels;
    const Reduction reduction(op, call);
    if (!is_float(reduction.input().dtype()) && call.evaluator().is_folding()) {
      throw_unsupported("runtimes differ on where to truncate for integers");
    }
    const Tensor shift = mapped<double>(reduction.maximum(), [](double top) { return std::isfinite(top) ? top : 0.0; });
    const Tensor terms =
        combined<double>(call, reduction.input(), shift, [](double x, double by) { return std::exp(x - by); });
    const Tensor sum = reduction.fold<double>(terms, 0, plus);
    reduction.finish(combined<double>(call, sum, shift, [](double total, double by) { return std::log(total) + by; }));
  }
};

template <>
struct Kernel<ops::CumSum> {
  static void apply(const ops::CumSum& op, KernelCall& call) {
    detail::kernels::accumulate(op, call, 0, detail::kernels::plus);
  }
};

template <>
struct Kernel<ops::CumProd> {
  static void apply(const ops::CumProd& op, KernelCall& call) {
    detail::kernels::accumulate(op, call, 1, detail::kernels::times);
  }
};

}  // namespace opmap
