#pragma once

// Ops that make a tensor from a few numbers.

#include <algorithm>
#include <cmath>

#include "opmap/eval/detail/kernels/support/cells.hpp"
#include "opmap/eval/detail/kernels/support/results.hpp"
#include "opmap/ops/detail/op_structs.hpp"

namespace opmap {
namespace detail::kernels {

inline Tensor value_of(const ops::Constant& op) {
  if (op.value) return *op.value;
  if (op.value_float) return Tensor::of<float>(f32, {}, {*op.value_float});
  if (op.value_floats) return Tensor::of(f32, {std::ssize(*op.value_floats)}, *op.value_floats);
  if (op.value_int) return Tensor::list({*op.value_int}).reshaped({});
  if (op.value_ints) return Tensor::list(*op.value_ints);
  if (op.value_string) return Tensor::of_strings({}, {*op.value_string});
  if (op.value_strings) return Tensor::of_strings({std::ssize(*op.value_strings)}, *op.value_strings);
  throw_unsupported(op.sparse_value ? "opmap does not compute with sparse tensors" : "it has no value");
}

template <class T>
std::int64_t range_length(T start, T limit, T delta) {
  if (delta == 0) throw_invalid("delta is 0");
  constexpr std::uint64_t most = std::uint64_t{1} << 55U;
  std::uint64_t length = 0;
  if constexpr (std::is_floating_point_v<T>) {
    const double steps = std::ceil(static_cast<double>(limit - start) / static_cast<double>(delta));
    length = std::isnan(steps) ? most : convert_element<std::uint64_t>(steps);
  } else if (delta > 0 ? start < limit : limit < start) {
    const auto distance = [](T a, T b) {
      return static_cast<std::uint64_t>(std::max(a, b)) - static_cast<std::uint64_t>(std::min(a, b));
    };
    length = ((distance(start, limit) - 1) / distance(delta, 0)) + 1;
  }
  if (length >= most) throw_unsupported("the range from ", start, " to ", limit, " by ", delta, " is too long");
  return static_cast<std::int64_t>(length);
}

template <class T>
Tensor range(const KernelCall& call) {
  const T start = scalar_of<T>(call.input(0), "start");
  const T delta = scalar_of<T>(call.input(2), "delta");
  const std::int64_t length = range_length(start, scalar_of<T>(call.input(1), "limit"), delta);
  call.reserve(dtype_of<T>, {length});
  const Result<T> out({length});
  using Wide = std::conditional_t<std::is_integral_v<T>, std::uint64_t, double>;
  for (std::int64_t k = 0; k < length; ++k) {
    out[k] = static_cast<T>(static_cast<Wide>(start) + (static_cast<Wide>(k) * static_cast<Wide>(delta)));
  }
  return out.as(call.input(0).dtype());
}

}  // namespace detail::kernels

template <>
struct Kernel<ops::Constant> {
  static void apply(const ops::Constant& op, KernelCall& call) { call.set_output(0, detail::kernels::value_of(op)); }
};

template <>
struct Kernel<ops::ConstantOfShape> {
  static void apply(const ops::ConstantOfShape& op, KernelCall& call) {
    const Ints shape = detail::kernels::ints_of(call.input(0));
    const DType dtype = op.value ? op.value->dtype() : f32;
    detail::kernels::reserve_growth(call, dtype, shape);
    call.set_output(0, detail::kernels::filled(dtype, shape, op.value.value_or(Tensor())));
  }
};

template <>
struct Kernel<ops::Range> {
  static void apply(const ops::Range& op, KernelCall& call) {
    const DType dtype = call.input(0).dtype();
    const DType compute_type = bit_width(dtype) == 16 && is_float(dtype) ? op.stash_type : dtype;
    call.set_output(0, detail::kernels::visit_compute_type(
                           compute_type, [&]<class T>(T) { return detail::kernels::range<T>(call); }));
  }
};

template <>
struct Kernel<ops::EyeLike> {
  static void apply(const ops::EyeLike& op, KernelCall& call) {
    const Ints& shape = call.input(0).shape();
    if (shape.size() != 2) throw_invalid("it needs a matrix, not ", shape);
    const DType dtype = op.dtype.value_or(call.input(0).dtype());
    call.reserve(dtype, shape);
    const detail::kernels::Result<bool> eye(shape);
    for (std::int64_t k = 0; k < std::ssize(eye); ++k) eye[k] = (k % shape[1]) - (k / shape[1]) == op.k;
    call.set_output(0, eye.as(dtype));
  }
};

template <>
struct Kernel<ops::OneHot> {
  static void apply(const ops::OneHot& op, KernelCall& call) {
    using namespace detail::kernels;
    const Ints indices = ints_of(converted_in_range(call.input(0), i64));
    const std::int64_t depth = scalar_of(converted_in_range(call.input(1), i64), "depth");
    const Tensor& values = call.input(2);
    if (values.size() != 2) throw_invalid("values must have two elements, but has the shape ", values.shape());
    Ints shape = call.input(0).shape();
    const std::size_t axis = checked_axis(op.axis, shape.size() + 1);
    shape.insert(shape.begin() + static_cast<std::ptrdiff_t>(axis), depth);
    reserve_growth(call, values.dtype(), shape);
    const std::int64_t inner = AroundAxis(shape, axis).inner;
    const Cells cells(values);
    const Canvas out(values.dtype(), shape);
    out.copy(0, {1}, cells.at(0), {0}, {product(shape, 0, shape.size())});
    for (std::int64_t k = 0; const std::int64_t index : indices) {
      if (index >= -depth && index < depth) {
        out.copy((((k / inner * depth) + checked_index(index, depth)) * inner) + (k % inner), cells.at(1), 1);
      }
      ++k;
    }
    call.set_output(0, out.finish());
  }
};

}  // namespace opmap
