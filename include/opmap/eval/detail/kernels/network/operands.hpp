#pragma once

// How the network kernels read their inputs and write their results.

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <initializer_list>
#include <limits>
#include <string_view>
#include <vector>

#include "opmap/core/lists.hpp"
#include "opmap/eval/detail/evaluator.hpp"
#include "opmap/eval/detail/kernels/support/broadcast.hpp"
#include "opmap/eval/detail/kernels/support/compute_types.hpp"
#include "opmap/graph/kernel.hpp"
#include "opmap/ops/detail/op_structs.hpp"

namespace opmap::detail::network {

using kernels::broadcast_shape;
using kernels::checked_axis;
using kernels::converted;
using kernels::strides_of;

using Index = std::int64_t;

inline constexpr double infinity = std::numeric_limits<double>::infinity();

/// What an exponential, a sine or an interpolation counts as, for `KernelCall::spend`.
inline constexpr double steps_per_function = 16;

/// The base of a Kernel specialization that is a plain function.
template <auto Function>
struct Calls {
  static constexpr auto apply = Function;
};

inline Index volume(std::span<const Index> shape) { return static_cast<Index>(element_count(shape)); }

/// For a positive divisor.
inline Index divide_up(Index a, Index b) { return (a / b) + (a % b > 0 ? 1 : 0); }

/// The sizes from axis `first` on.
[[gnu::noinline]] inline Ints tail(const Ints& shape, std::ptrdiff_t first) {
  return {shape.begin() + first, shape.end()};
}

/// A tensor that can be written to, with signed indices.
template <class T>
struct Buffer {
  Ints shape;
  std::vector<T> values;

  [[nodiscard]] Index size() const { return std::ssize(values); }
  [[nodiscard]] Index dim(std::size_t axis) const { return shape[axis]; }
  [[nodiscard]] T* from(Index index) { return values.data() + index; }
  [[nodiscard]] const T* from(Index index) const { return values.data() + index; }
  T& operator[](Index index) { return *from(index); }
  const T& operator[](Index index) const { return *from(index); }
};

using Reals = Buffer<double>;
using Indices = Buffer<Index>;

template <class T = double>
[[gnu::noinline]] Buffer<T> filled(const KernelCall& call, const Ints& shape, std::type_identity_t<T> value = 0) {
  call.reserve(dtype_of<T>, shape);
  return {shape, std::vector<T>(element_count(shape), value)};
}

template <class T = double>
[[gnu::noinline]] Buffer<T> read(const Tensor& tensor) {
  const kernels::ElementsAs<T> elements(tensor);
  return {tensor.shape(), {elements.begin(), elements.end()}};
}

template <class T>
Tensor tensor_of(const Buffer<T>& buffer, DType dtype = dtype_of<T>) {
  const kernels::Result<T> result(buffer.shape);
  std::copy(buffer.values.begin(), buffer.values.end(), result.begin());
  return result.as(dtype);
}

/// Rounds `result` to `dtype`.
template <class T>
[[gnu::noinline]] void write(KernelCall& call, std::size_t output, DType dtype, const Buffer<T>& result) {
  if (call.has_output(output)) call.set_output(output, tensor_of(result, dtype));
}

inline std::string_view port_name(const KernelCall& call, std::size_t input) {
  return call.node().schema().inputs[input].name;
}

inline const Tensor& input_of_rank(const KernelCall& call, std::size_t input, std::size_t least, std::size_t most) {
  const Tensor& tensor = call.input(input);
  if (tensor.rank() < least || tensor.rank() > most) {
    const std::string wanted = least == most           ? cat(least)
                               : tensor.rank() < least ? cat(least, " or more")
                                                       : cat(most, " or less");
    throw_invalid(port_name(call, input), " has the shape ", tensor.shape(), ", but must have rank ", wanted);
  }
  return tensor;
}

inline const Tensor& input_of_rank(const KernelCall& call, std::size_t input, std::size_t least) {
  return input_of_rank(call, input, least, std::numeric_limits<std::size_t>::max());
}

inline const Tensor& input_of_shape(const KernelCall& call, std::size_t input, const Ints& shape) {
  const Tensor& tensor = call.input(input);
  if (tensor.shape() != shape)
    throw_invalid(port_name(call, input), " has the shape ", tensor.shape(), ", not ", shape);
  return tensor;
}

/// An input of the given shape; if it is left out, all `absent`.
inline Reals read_shaped(const KernelCall& call, std::size_t input, const Ints& shape, double absent = 0) {
  return call.has_input(input) ? read(input_of_shape(call, input, shape)) : filled(call, shape, absent);
}

template <class T>
T read_one(const KernelCall& call, std::size_t input) {
  return kernels::scalar_of<T>(call.input(input), port_name(call, input));
}

/// `value`, if it is at least `least`, and small enough that a product of two such cannot overflow.
inline Index bounded(std::string_view name, Index value, Index least = 1) {
  if (value < least) throw_invalid(name, " must be at least ", least, ", not ", value);
  if (value > std::numeric_limits<std::int32_t>::max()) throw_unsupported(name, " is too large: ", value);
  return value;
}

/// A run goes on, by ONNX's definition; but a stored result would change what the model gives in ONNX Runtime.
inline void never_fold(const KernelCall& call, std::string_view what) {
  if (call.evaluator().is_folding()) throw_unsupported("runtimes differ on ", what);
}

/// The enumerator whose position `text` has among `names`.
template <class Enum>
Enum choose(std::string_view attribute, std::string_view text, std::initializer_list<std::string_view> names) {
  const auto* found = std::find(names.begin(), names.end(), text);
  if (found == names.end()) throw_invalid(attribute, " must be one of ", join(names), ", not ", quote(text));
  return static_cast<Enum>(found - names.begin());
}

/// `value` at the precision that ONNX's runtimes compute `dtype` in, for where a rounding decides the result.
inline double as_computed(DType dtype, double value) { return dtype == f64 ? value : static_cast<float>(value); }

/// Unlike std::max, keeps a NaN.
inline double larger(double a, double b) { return std::isnan(b) ? b : std::max(a, b); }

/// Integers wrap around.
template <class T>
T plus(T a, T b) {
  if constexpr (std::is_integral_v<T>)
    return static_cast<T>(static_cast<std::uint64_t>(a) + static_cast<std::uint64_t>(b));
  else
    return a + b;
}

inline double sigmoid(double x) { return 1 / (1 + std::exp(-x)); }

/// A tensor as [outer, length, inner]: lines along one axis, whose elements are `inner` apart.
struct Lanes {
  Index length;
  Index inner;
  Index count;  ///< 0 for an empty tensor.

  Lanes(const Ints& shape, std::size_t axis)
      : length(shape[axis]),
        inner(volume(std::span(shape).subspan(axis + 1))),
        count(length == 0 ? 0 : volume(shape) / length) {}

  [[nodiscard]] Index start(Index lane) const { return (lane / inner * length * inner) + (lane % inner); }
};

/// For each position of `shape`, in order, the sum of its coordinates times `strides`.
inline Indices strided_offsets(const KernelCall& call, const Ints& shape, const Ints& strides) {
  call.reserve(i64, shape);
  return {shape, kernels::offsets_of(shape, strides)};
}

/// For each position of `to`, the element of `from` that is broadcast there.
inline Indices broadcast_offsets(const KernelCall& call, const Ints& from, const Ints& to) {
  return strided_offsets(call, to, kernels::broadcast_strides(from, to));
}

template <class T>
Buffer<T> gathered(const Buffer<T>& source, const Indices& offsets) {
  Buffer<T> result{offsets.shape, std::vector<T>(offsets.values.size())};
  for (Index k = 0; k < result.size(); ++k) result[k] = source[offsets[k]];
  return result;
}

template <class T>
Buffer<T> expanded(const KernelCall& call, const Buffer<T>& source, const Ints& shape) {
  return gathered(source, broadcast_offsets(call, source.shape, shape));
}

/// [a, b, c, d] as [a, c, b, d].
inline Reals swap_middle_axes(const KernelCall& call, const Reals& x) {
  const Index b = x.dim(1), c = x.dim(2), d = x.dim(3);
  return gathered(x, strided_offsets(call, {x.dim(0), c, b, d}, {b * c * d, d, c * d, 1}));
}

}  // namespace opmap::detail::network
