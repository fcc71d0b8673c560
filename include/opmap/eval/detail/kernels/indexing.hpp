#pragma once

// Gathers and scatters.

#include <algorithm>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include "opmap/eval/detail/kernels/support/arithmetic.hpp"
#include "opmap/eval/detail/kernels/support/cells.hpp"
#include "opmap/eval/detail/kernels/support/results.hpp"
#include "opmap/ops/detail/op_structs.hpp"

namespace opmap {
namespace detail::kernels {

/// Some runs of `length` adjacent elements in a tensor, and the shape that they make together.
struct Selection {
  Ints runs;  ///< Run r starts at element r * length.
  std::int64_t length;
  Ints shape;
};

/// One element for each index, at the index's own position but for `axis`.
inline Selection select_elements(const Tensor& x, const Tensor& indices, std::int64_t axis) {
  const std::size_t along = checked_axis(axis, x.rank());
  bool fits = indices.rank() == x.rank();
  for (std::size_t k = 0; fits && k < x.rank(); ++k) fits = k == along || indices.shape()[k] <= x.shape()[k];
  if (!fits) throw_invalid("indices of shape ", indices.shape(), " do not fit ", x.shape());
  Ints strides = strides_of(x.shape());
  const std::int64_t stride = std::exchange(strides[along], 0);
  Ints runs = offsets_of(indices.shape(), strides);
  const ElementsAs<std::int64_t> positions(indices);
  for (std::size_t k = 0; k < runs.size(); ++k) runs[k] += checked_index(positions[k], x.shape()[along]) * stride;
  return {std::move(runs), 1, indices.shape()};
}

/// One slice for each tuple along the last axis of `indices`.
inline Selection select_slices(const KernelCall& call, const Tensor& x, const Tensor& indices,
                               std::int64_t batch_dims) {
  const Ints& own = indices.shape();
  const std::int64_t depth = own.empty() ? 0 : own.back();
  if (batch_dims < 0 || batch_dims >= std::ssize(own) || batch_dims + depth > std::ssize(x.shape()) ||
      !std::equal(own.begin(), own.begin() + batch_dims, x.shape().begin())) {
    throw_invalid("indices of shape ", own, " do not fit ", x.shape(), " with ", batch_dims, " batch axes");
  }
  const auto first = static_cast<std::size_t>(batch_dims);
  const auto last = static_cast<std::size_t>(batch_dims + depth);
  Selection selection{{}, product(x.shape(), last, x.rank()), {own.begin(), own.end() - 1}};
  reserve_growth(call, i64, selection.shape);
  selection.shape.insert(selection.shape.end(), x.shape().begin() + batch_dims + depth, x.shape().end());
  const std::int64_t count = product(own, 0, own.size() - 1);
  const std::int64_t per_batch = product(own, first, own.size() - 1);
  const ElementsAs<std::int64_t> tuples(indices);
  const std::int64_t* next = tuples.data();
  for (std::int64_t k = 0; k < count; ++k) {
    std::int64_t run = k / per_batch;
    for (std::size_t axis = first; axis < last; ++axis) {
      run = (run * x.shape()[axis]) + checked_index(*next++, x.shape()[axis]);
    }
    selection.runs.push_back(run);
  }
  return selection;
}

inline Tensor gathered(const KernelCall& call, const Tensor& x, const Selection& selection) {
  reserve_growth(call, x.dtype(), selection.shape);
  const Cells cells(x);
  const Canvas out(x.dtype(), selection.shape);
  for (std::int64_t k = 0; const std::int64_t run : selection.runs) {
    out.copy(k++ * selection.length, cells.at(run * selection.length), selection.length);
  }
  return out.finish();
}

template <class T>
Tensor scattered_by_reduction(const Tensor& x, const Selection& selection, const Tensor& updates,
                              const std::string& name) {
  using Reduce = T (*)(T, T);
  Reduce reduce = nullptr;
  if (name == "add") reduce = plus;
  if (name == "mul") reduce = times;
  if (name == "max") reduce = larger;
  if (name == "min") reduce = smaller;
  if (reduce == nullptr) throw_invalid("the reduction ", quote(name), " is unknown");
  const Result<T> out(x.shape());
  std::ranges::copy(ElementsAs<T>(x), out.begin());
  const ElementsAs<T> values(updates);
  const T* next = values.data();
  for (const std::int64_t run : selection.runs) {
    for (std::int64_t k = run * selection.length; k < (run + 1) * selection.length; ++k)
      out[k] = reduce(out[k], *next++);
  }
  return out.as(x.dtype());
}

/// The mean of a known number of terms. No sum overflows, and integers are rounded down.
template <class T>
class RunningMean {
 public:
  void expect_term() { ++count_; }

  void add(T term) {
    if constexpr (std::is_integral_v<T>) {
      quotients_ = plus(quotients_, term / count_);
      rest_ += term % count_;
    } else {
      rest_ += term;
    }
  }

  [[nodiscard]] T value() const {
    auto share = static_cast<T>(rest_ / count_);
    if constexpr (std::is_floating_point_v<T>) return share;
    if (share * count_ > rest_) --share;
    return plus(quotients_, share);
  }

 private:
  T count_ = 1;
  T quotients_ = 0;
  std::conditional_t<std::is_integral_v<T>, T, long double> rest_ = 0;
};

template <class T>
Tensor scattered_by_mean(const Tensor& x, const Selection& selection, const Tensor& updates) {
  if (x.dtype() == boolean) throw_invalid("truth values have no mean");
  const auto target = [&](std::size_t update) {
    const auto length = static_cast<std::size_t>(selection.length);
    return (static_cast<std::size_t>(selection.runs[update / length]) * length) + (update % length);
  };
  const ElementsAs<T> data(x), values(updates);
  std::vector<RunningMean<T>> means(data.size());
  for (std::size_t k = 0; k < values.size(); ++k) means[target(k)].expect_term();
  for (std::size_t k = 0; k < data.size(); ++k) means[k].add(data[k]);
  for (std::size_t k = 0; k < values.size(); ++k) means[target(k)].add(values[k]);
  const Result<T> out(x.shape());
  std::ranges::transform(means, out.begin(), &RunningMean<T>::value);
  return out.as(x.dtype());
}

/// Without a reduction, the last update of an element wins.
inline Tensor scattered(const Tensor& x, const Selection& selection, const Tensor& updates,
                        const std::string& reduction) {
  require_same_dtype(x, updates);
  if (updates.shape() != selection.shape) throw_invalid("updates must be ", selection.shape, ", not ", updates.shape());
  if (reduction == "mean")
    return visit_compute_type(x.dtype(), [&]<class T>(T) { return scattered_by_mean<T>(x, selection, updates); });
  if (reduction != "none") {
    return visit_compute_type(x.dtype(),
                              [&]<class T>(T) { return scattered_by_reduction<T>(x, selection, updates, reduction); });
  }
  const Canvas out(x.dtype(), x.shape());
  out.copy(0, Cells(x).at(0), static_cast<std::int64_t>(x.size()));
  const Cells cells(updates);
  for (std::int64_t k = 0; const std::int64_t run : selection.runs) {
    out.copy(run * selection.length, cells.at(k++ * selection.length), selection.length);
  }
  return out.finish();
}

inline Ints true_positions(const Tensor& x) {
  Ints positions;
  const ElementsAs<bool> truths(x);
  for (std::int64_t k = 0; k < std::ssize(truths); ++k) {
    if (truths[k]) positions.push_back(k);
  }
  return positions;
}

inline Tensor flattened(const Tensor& x) { return x.reshaped({static_cast<std::int64_t>(x.size())}); }

}  // namespace detail::kernels

template <>
struct Kernel<ops::Gather> {
  static void apply(const ops::Gather& op, KernelCall& call) {
    using namespace detail::kernels;
    const Tensor& x = call.input(0);
    const Tensor& indices = call.input(1);
    const std::size_t axis = checked_axis(op.axis, x.rank());
    Ints shape = x.shape();
    shape.insert(shape.erase(shape.begin() + static_cast<std::ptrdiff_t>(axis)), indices.shape().begin(),
                 indices.shape().end());
    reserve_growth(call, x.dtype(), shape);
    call.set_output(0, taken(x, axis, ints_of(indices)).reshaped(std::move(shape)));
  }
};

template <>
struct Kernel<ops::GatherElements> {
  static void apply(const ops::GatherElements& op, KernelCall& call) {
    const Tensor& x = call.input(0);
    call.set_output(0, detail::kernels::gathered(call, x, detail::kernels::select_elements(x, call.input(1), op.axis)));
  }
};

template <>
struct Kernel<ops::GatherND> {
  static void apply(const ops::GatherND& op, KernelCall& call) {
    const Tensor& x = call.input(0);
    call.set_output(
        0, detail::kernels::gathered(call, x, detail::kernels::select_slices(call, x, call.input(1), op.batch_dims)));
  }
};

template <>
struct Kernel<ops::ScatterElements> {
  static void apply(const ops::ScatterElements& op, KernelCall& call) {
    using namespace detail::kernels;
    const Tensor& x = call.input(0);
    call.set_output(0, scattered(x, select_elements(x, call.input(1), op.axis), call.input(2), op.reduction));
  }
};

template <>
struct Kernel<ops::Scatter> {
  static void apply(const ops::Scatter& op, KernelCall& call) {
    Kernel<ops::ScatterElements>::apply({.axis = op.axis}, call);
  }
};

template <>
struct Kernel<ops::ScatterND> {
  static void apply(const ops::ScatterND& op, KernelCall& call) {
    using namespace detail::kernels;
    const Tensor& x = call.input(0);
    call.set_output(0, scattered(x, select_slices(call, x, call.input(1), 0), call.input(2), op.reduction));
  }
};

template <>
struct Kernel<ops::TensorScatter> {
  static void apply(const ops::TensorScatter& op, KernelCall& call) {
    using namespace detail::kernels;
    if (op.mode != "linear" && op.mode != "circular") throw_invalid("the mode ", detail::quote(op.mode), " is unknown");
    const Tensor& cache = call.input(0);
    const Tensor& update = call.input(1);
    const std::size_t axis = checked_axis(op.axis, cache.rank());
    const AroundAxis around(cache.shape(), axis);
    if (axis == 0 || update.rank() != cache.rank() || update.shape()[axis] > around.size) {
      throw_invalid("an update of ", update.shape(), " does not fit ", cache.shape(), " along axis ", axis);
    }
    const std::int64_t batches = cache.shape()[0];
    if (call.has_input(2) && call.input(2).shape() != Ints{batches})
      throw_invalid("write_indices needs ", batches, " elements");
    Selection selection{{}, around.inner, cache.shape()};
    const std::int64_t length = selection.shape[axis] = update.shape()[axis];
    for (std::int64_t outer = 0; element_count(selection.shape) != 0 && outer < around.outer; ++outer) {
      const auto batch = static_cast<std::size_t>(outer / (around.outer / batches));
      const std::int64_t start = call.has_input(2) ? call.input(2).at<std::int64_t>(batch) : 0;
      if (start < 0 || (op.mode == "linear" && start > around.size - length)) {
        throw_invalid(length, " positions from ", start, " on do not fit a cache of ", around.size);
      }
      for (std::int64_t k = 0; k < length; ++k) {
        selection.runs.push_back((outer * around.size) + (((start % around.size) + k) % around.size));
      }
    }
    call.set_output(0, scattered(cache, selection, update, "none"));
  }
};

template <>
struct Kernel<ops::Compress> {
  static void apply(const ops::Compress& op, KernelCall& call) {
    using namespace detail::kernels;
    const Tensor x = op.axis ? call.input(0) : flattened(call.input(0));
    call.set_output(0, taken(x, checked_axis(op.axis.value_or(0), x.rank()), true_positions(call.input(1))));
  }
};

template <>
struct Kernel<ops::NonZero> {
  static void apply(const ops::NonZero& /*op*/, KernelCall& call) {
    using namespace detail::kernels;
    const Tensor& x = call.input(0);
    if (x.rank() == 0) throw_unsupported("runtimes differ on the shape that a scalar gives");
    const Ints positions = true_positions(x);
    const Ints shape{std::ssize(x.shape()), std::ssize(positions)};
    call.reserve(i64, shape);
    const Ints strides = strides_of(x.shape());
    const Result<std::int64_t> out(shape);
    std::int64_t* next = out.data();
    for (std::size_t axis = 0; axis < x.rank(); ++axis) {
      for (const std::int64_t position : positions) *next++ = position / strides[axis] % x.shape()[axis];
    }
    call.set_output(0, out.as(i64));
  }
};

}  // namespace opmap
