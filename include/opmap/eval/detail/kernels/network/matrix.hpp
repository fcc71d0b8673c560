#pragma once

#include <algorithm>
#include <cmath>

#include "opmap/eval/detail/kernels/network/gemm.hpp"
#include "opmap/eval/detail/kernels/network/operands.hpp"

namespace opmap::detail::network {

/// NumPy's matmul: stacks of matrices broadcast, and a vector counts as a row on the left and a column on the right.
class MatrixStacks {
 public:
  MatrixStacks(Ints a, Ints b) {
    if (a.empty() || b.empty() || a.back() != b[b.size() - std::min<std::size_t>(b.size(), 2)]) {
      throw_invalid("the shapes ", a, " and ", b, " cannot be multiplied");
    }
    const auto pop = [](Ints& shape) {
      const Index last = shape.back();
      shape.pop_back();
      return last;
    };
    const bool has_rows = a.size() > 1, has_columns = b.size() > 1;
    const Index depth = pop(a), rows = has_rows ? pop(a) : 1, columns = has_columns ? pop(b) : 1;
    b.pop_back();
    product_ = {rows, depth, columns};
    result_ = batch_ = broadcast_shape(a, b);
    if (has_rows) result_.push_back(rows);
    if (has_columns) result_.push_back(columns);
    a_batch_ = std::move(a);
    b_batch_ = std::move(b);
  }

  [[nodiscard]] const Ints& result() const { return result_; }

  /// c += a b
  template <class T>
  void add_products(const KernelCall& call, const T* a, const T* b, T* c) const {
    if (volume(result_) == 0) return;
    const Index rows = product_.rows, depth = product_.depth, columns = product_.columns;
    if (volume(b_batch_) == 1) return add_product(call, {volume(batch_) * rows, depth, columns}, a, b, c);
    const Indices left = broadcast_offsets(call, a_batch_, batch_), right = broadcast_offsets(call, b_batch_, batch_);
    for (Index k = 0; k < left.size(); ++k) {
      add_product(call, product_, a + (left[k] * rows * depth), b + (right[k] * depth * columns),
                  c + (k * rows * columns));
    }
  }

 private:
  Product product_;
  Ints a_batch_;
  Ints b_batch_;
  Ints batch_;
  Ints result_;
};

/// Sets the output to `compute(T{})`, where T is the type in which to multiply the first input.
template <class Compute>
void compute_product(KernelCall& call, const Compute& compute) {
  const DType dtype = call.input(0).dtype();
  call.set_output(0, converted(dtype == f64      ? compute(double{})
                               : is_float(dtype) ? compute(float{})
                                                 : compute(Index{}),
                               dtype));
}

inline void mat_mul(const ops::MatMul&, KernelCall& call) {
  const MatrixStacks stacks(call.input(0).shape(), call.input(1).shape());
  compute_product(call, [&]<class T>(T) {
    const Tensor a = converted(call.input(0), dtype_of<T>), b = converted(call.input(1), dtype_of<T>);
    call.reserve(dtype_of<T>, stacks.result());
    return Tensor::make<T>(stacks.result(), [&](std::span<T> c) {
      std::fill(c.begin(), c.end(), T{});
      stacks.add_products(call, a.elements<T>().data(), b.elements<T>().data(), c.data());
    });
  });
}

template <class T>
T times(float factor, T value) {
  if constexpr (std::is_integral_v<T>) {
    if (factor != std::trunc(factor)) throw_unsupported("integers cannot be scaled by ", factor);
    return static_cast<T>(static_cast<std::uint64_t>(convert_element<T>(factor)) * static_cast<std::uint64_t>(value));
  } else {
    return factor * value;
  }
}

template <class T>
Tensor general_product(const ops::Gemm& op, const KernelCall& call) {
  Buffer<T> a = read<T>(input_of_rank(call, 0, 1, 2));
  if (a.shape.size() == 1) a.shape = {1, a.size()};  // as ONNX Runtime allows
  const Tensor b = converted(input_of_rank(call, 1, 2, 2), dtype_of<T>);
  if (op.transA != 0) a = gathered(a, strided_offsets(call, {a.dim(1), a.dim(0)}, {1, a.dim(1)}));
  const bool transposed = op.transB != 0;
  if (a.dim(1) != b.shape()[transposed ? 1 : 0]) {
    throw_invalid("the shapes ", call.input(0).shape(), " and ", b.shape(), " cannot be multiplied");
  }
  Buffer<T> y = filled<T>(call, {a.dim(0), b.shape()[transposed ? 0 : 1]});
  add_product(call, {y.dim(0), a.dim(1), y.dim(1), transposed}, a.from(0), b.elements<T>().data(), y.from(0));
  for (T& value : y.values) value = times(op.alpha, value);
  if (call.has_input(2)) {
    const Buffer<T> c = expanded(call, read<T>(call.input(2)), y.shape);
    // As in BLAS, a beta of 0 ignores even a NaN.
    for (Index k = 0; op.beta != 0 && k < y.size(); ++k) y[k] = plus(y[k], times(op.beta, c[k]));
  }
  return tensor_of(y);
}

inline void gemm(const ops::Gemm& op, KernelCall& call) {
  compute_product(call, [&]<class T>(T) { return general_product<T>(op, call); });
}

template <class T>
Tensor grouped_product(const ops::GroupedMatMul& op, const KernelCall& call) {
  const Buffer<T> x = read<T>(input_of_rank(call, 0, 2, 2));
  const Ints& stack = input_of_rank(call, 1, 3, 3).shape();
  const bool transposed = op.transB != 0;
  const Index groups = stack[0], depth = x.dim(1), columns = stack[transposed ? 1 : 2];
  const kernels::ElementsAs<T> w(
      input_of_shape(call, 1, transposed ? Ints{groups, columns, depth} : Ints{groups, depth, columns}));
  const Index selections = input_of_rank(call, 2, 2, 2).shape()[1];
  const Indices chosen = read<Index>(input_of_shape(call, 2, {x.dim(0), selections}));
  const Buffer<T> bias = call.has_input(3) ? read<T>(input_of_shape(call, 3, {groups, columns})) : Buffer<T>();
  Buffer<T> y = filled<T>(call, {x.dim(0), selections, columns});
  for (Index k = 0; k < chosen.size(); ++k) {
    if (chosen[k] < 0 || chosen[k] >= groups) throw_invalid("there is no group ", chosen[k], " among ", groups);
    T* row = y.from(k * columns);
    if (call.has_input(3)) std::copy_n(bias.from(chosen[k] * columns), columns, row);
    add_product(call, {1, depth, columns, transposed}, x.from(k / selections * depth),
                w.data() + (chosen[k] * depth * columns), row);
  }
  return tensor_of(y);
}

inline void grouped_mat_mul(const ops::GroupedMatMul& op, KernelCall& call) {
  compute_product(call, [&]<class T>(T) { return grouped_product<T>(op, call); });
}

/// By elimination with partial pivoting, which overwrites the matrix.
inline double determinant(double* matrix, Index size) {
  if (std::any_of(matrix, matrix + (size * size), [](double value) { return std::isnan(value); })) return std::nan("");
  const auto row = [&](Index k) { return matrix + (k * size); };
  double product = 1;
  for (Index k = 0; k < size; ++k) {
    Index pivot = k;
    for (Index r = k + 1; r < size; ++r) {
      if (std::fabs(row(r)[k]) > std::fabs(row(pivot)[k])) pivot = r;
    }
    if (pivot != k) std::swap_ranges(row(k), row(k + 1), row(pivot));
    product *= pivot != k ? -row(k)[k] : row(k)[k];
    for (Index r = k + 1; r < size && row(k)[k] != 0; ++r) {
      const double factor = row(r)[k] / row(k)[k];
      for (Index c = k + 1; c < size; ++c) row(r)[c] -= factor * row(k)[c];
    }
  }
  return product;
}

inline void det(const ops::Det&, KernelCall& call) {
  Reals x = read(input_of_rank(call, 0, 2));
  const Index size = x.shape.back();
  if (x.dim(x.shape.size() - 2) != size) throw_invalid("the matrices in ", x.shape, " are not square");
  Reals y = filled(call, {x.shape.begin(), x.shape.end() - 2});
  call.spend(x.size(), size / 3);
  for (Index k = 0; k < y.size(); ++k) y[k] = determinant(x.from(k * size * size), size);
  write(call, 0, call.input(0).dtype(), y);
}

}  // namespace opmap::detail::network

namespace opmap {

template <>
struct Kernel<ops::MatMul> : detail::network::Calls<detail::network::mat_mul> {};
template <>
struct Kernel<ops::Gemm> : detail::network::Calls<detail::network::gemm> {};
template <>
struct Kernel<ops::GroupedMatMul> : detail::network::Calls<detail::network::grouped_mat_mul> {};
template <>
struct Kernel<ops::Det> : detail::network::Calls<detail::network::det> {};

}  // namespace opmap
