#pragma once

// These helpers apply a unary or binary function to every element, in a compute type.

#include <cstdint>
#include <type_traits>

#include "opmap/eval/detail/kernels/support/arithmetic.hpp"
#include "opmap/eval/detail/kernels/support/broadcast.hpp"
#include "opmap/eval/detail/kernels/support/results.hpp"

namespace opmap::detail::kernels {

/// out[k] = element(k). Blocks of a fixed length let every compiler vectorize floats at -O2.
template <class Out, class Element>
[[gnu::noinline]] void fill_row(Out* __restrict out, std::int64_t length, const Element element) {
  std::int64_t k = 0;
  if constexpr (std::is_same_v<Out, float>) {
    for (; k + 16 <= length; k += 16) {
      for (std::int64_t lane = 0; lane < 16; ++lane) out[k + lane] = element(k + lane);
    }
  }
  for (; k < length; ++k) out[k] = element(k);
}

/// Returns the elements of a tensor whose dtype is a compute type.
[[gnu::noinline]] inline const void* compute_data(const Tensor& x) {
  return x.dtype() == boolean
             ? x.elements<bool>().data()
             : visit_compute_type(x.dtype(), [&]<class T>(T) -> const void* { return x.elements<T>().data(); });
}

/// Runs a unary function, with its types erased.
[[gnu::noinline]] inline Tensor mapped_row(const Tensor& x, DType in, DType out, const void* function,
                                           void (*run)(const void* function, const void* x, void* out,
                                                       std::int64_t length)) {
  const Tensor computed = converted(x, in);
  return Tensor::make_bytes(out, x.shape(), [&](std::span<std::byte> bytes) {
    run(function, compute_data(computed), bytes.data(), static_cast<std::int64_t>(x.size()));
  });
}

template <class T, class Function>
void map_row(const void* function, const void* x, void* out, std::int64_t length) {
  const Function f = *static_cast<const Function*>(function);
  fill_row(static_cast<decltype(f(T{}))*>(out), length,
           [f, x](std::int64_t k) { return f(static_cast<const T*>(x)[k]); });
}

/// `function` of each element as T. The result has the dtype of what `function` returns.
template <class T, class Function>
Tensor mapped(const Tensor& x, const Function& function) {
  return mapped_row(x, dtype_of<T>, dtype_of<decltype(function(T{}))>, &function, &map_row<T, Function>);
}

/// Holds a binary function, with its types erased.
struct RowFunction {
  DType in;
  DType out;
  const void* function;
  void (*run)(const void* function, const void* a, const void* b, void* out, const Rows& row);
};

/// Broadcasts both, and runs `function` on each row.
inline Tensor combined_rows(const KernelCall& call, const Tensor& a, const Tensor& b, const RowFunction& function) {
  const Ints shape = broadcast_shape(a.shape(), b.shape());
  reserve_growth(call, function.out, shape);
  const Tensor left = converted(a, function.in);
  const Tensor right = converted(b, function.in);
  const void* left_data = compute_data(left);
  const void* right_data = compute_data(right);
  return Tensor::make_bytes(function.out, shape, [&](std::span<std::byte> out) {
    for (Rows row(shape, broadcast_strides(a.shape(), shape), broadcast_strides(b.shape(), shape)); row; row.next()) {
      function.run(function.function, left_data, right_data, out.data(), row);
    }
  });
}

/// Only floats are worth a loop for each kind of broadcast.
template <class T, class Function>
void combine_row(const void* function, const void* left, const void* right, void* result, const Rows& row) {
  const Function& f = *static_cast<const Function*>(function);
  const T* x = static_cast<const T*>(left) + row.offset[0];
  const T* y = static_cast<const T*>(right) + row.offset[1];
  auto* out = static_cast<decltype(f(T{}, T{}))*>(result) + row.position;
  if constexpr (std::is_same_v<decltype(out), float*>) {
    if (row.step[0] == 0)
      return fill_row(out, row.length, [f, first = *x, y](std::int64_t k) { return f(first, y[k]); });
    if (row.step[1] == 0) return fill_row(out, row.length, [f, x, last = *y](std::int64_t k) { return f(x[k], last); });
    fill_row(out, row.length, [f, x, y](std::int64_t k) { return f(x[k], y[k]); });
  } else {
    const std::int64_t x_step = row.step[0], y_step = row.step[1];
    for (std::int64_t k = 0, length = row.length; k < length; ++k) out[k] = f(x[k * x_step], y[k * y_step]);
  }
}

/// `function` of each broadcast pair as T. The result has the dtype of what `function` returns.
template <class T, class Function>
Tensor combined(const KernelCall& call, const Tensor& a, const Tensor& b, const Function& function) {
  return combined_rows(call, a, b,
                       {dtype_of<T>, dtype_of<decltype(function(T{}, T{}))>, &function, &combine_row<T, Function>});
}

/// Rounds a result from its compute type to the dtype of the first input. Truth values stay.
[[gnu::noinline]] inline void set_like_input(KernelCall& call, const Tensor& result) {
  call.set_output(0, result.dtype() == boolean ? result : converted(result, call.input(0).dtype()));
}

template <class Function>
void map_floats(KernelCall& call, const Function& function) {
  const Tensor& x = call.input(0);
  set_like_input(call, visit_float_compute_type(x.dtype(), [&]<class T>(T) { return mapped<T>(x, function); }));
}

template <class Function>
void map_numbers(KernelCall& call, const Function& function) {
  const Tensor& x = call.input(0);
  set_like_input(call, visit_compute_type(x.dtype(), [&]<class T>(T) { return mapped<T>(x, function); }));
}

/// All inputs, combined from the left and not yet rounded.
[[gnu::noinline]] inline Tensor fold_inputs(const KernelCall& call,
                                            FunctionRef<Tensor(const Tensor&, const Tensor&)> combine) {
  Tensor result = call.input(0);
  for (std::size_t k = 1; k < call.input_count(); ++k) {
    const Tensor& next = call.input(k);
    require_same_dtype(call.input(0), next);
    result = combine(result, next);
  }
  return result;
}

template <class Function>
Tensor folded_inputs(const KernelCall& call, const Function& function) {
  return fold_inputs(call, [&](const Tensor& a, const Tensor& b) {
    return visit_compute_type(b.dtype(), [&]<class T>(T) { return combined<T>(call, a, b, function); });
  });
}

template <class Function>
void combine_inputs(KernelCall& call, const Function& function) {
  set_like_input(call, folded_inputs(call, function));
}

/// For two integers or truth values, whatever their sign.
template <class Function>
void combine_bits(KernelCall& call, const Function& function) {
  set_like_input(call, combined<std::uint64_t>(call, call.input(0), call.input(1), function));
}

}  // namespace opmap::detail::kernels
