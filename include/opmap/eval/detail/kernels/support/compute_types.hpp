#pragma once

// Kernels work in one of four compute types, and round or wrap once, at the node's output.

#include <cstdint>
#include <span>
#include <utility>

#include "opmap/core/detail/config.hpp"
#include "opmap/core/tensor.hpp"

namespace opmap::detail::kernels {

/// Converts each element as convert_element does. Shares the elements if the dtype is already right.
OPMAP_COMPILED_ONCE Tensor converted(const Tensor& tensor, DType dtype);

/// Calls `visit(T{})` with float (for f16 and bf16 too) or double.
template <class Visit>
decltype(auto) visit_float_compute_type(DType dtype, const Visit& visit) {
  if (!is_float(dtype)) throw_unsupported("it needs floats, not ", dtype);
  return dtype == f64 ? visit(double{}) : visit(float{});
}

/// Calls `visit(T{})` with int64, or with uint64 for unsigned types and bool.
template <class Visit>
decltype(auto) visit_integer_compute_type(DType dtype, const Visit& visit) {
  if (!is_integer(dtype) && dtype != boolean) throw_unsupported("it does not compute with ", dtype);
  return is_signed_integer(dtype) ? visit(std::int64_t{}) : visit(std::uint64_t{});
}

template <class Visit>
decltype(auto) visit_compute_type(DType dtype, const Visit& visit) {
  return is_float(dtype) ? visit_float_compute_type(dtype, visit) : visit_integer_compute_type(dtype, visit);
}

/// A tensor's elements as T. They are copied only if they are stored as something else.
template <class T>
class ElementsAs {
 public:
  [[gnu::noinline]] explicit ElementsAs(const Tensor& tensor)
      : tensor_(converted(tensor, dtype_of<T>)), data_(tensor_.elements<T>().data()) {}

  [[nodiscard]] const T* data() const { return data_; }
  [[nodiscard]] std::size_t size() const { return tensor_.size(); }
  [[nodiscard]] const T* begin() const { return data_; }
  [[nodiscard]] const T* end() const { return data_ + size(); }
  template <class Index>
  T operator[](Index index) const {
    return data_[index];
  }

 private:
  Tensor tensor_;
  const T* data_;
};

/// An uninitialized result, computed in T.
template <class T>
class Result {
 public:
  [[gnu::noinline]] explicit Result(Ints shape)
      : tensor_(Tensor::make<T>(std::move(shape), [this](std::span<T> elements) { data_ = elements.data(); })) {}

  [[nodiscard]] T* data() const { return data_; }
  [[nodiscard]] std::size_t size() const { return tensor_.size(); }
  [[nodiscard]] T* begin() const { return data_; }
  [[nodiscard]] T* end() const { return data_ + size(); }
  template <class Index>
  T& operator[](Index index) const {
    return data_[index];
  }

  /// Rounds or wraps it. Every element must have been written.
  [[nodiscard]] Tensor as(DType dtype) const { return converted(tensor_, dtype); }

 private:
  T* data_ = nullptr;
  Tensor tensor_;
};

}  // namespace opmap::detail::kernels

#ifndef OPMAP_COMPILED
#include "opmap/eval/detail/kernels/support/converted_impl.hpp"
#endif
