#pragma once

// Fits the tensors of a file to a model's inputs: their dtypes, and several samples that are stacked in one.

#include <algorithm>

#include "opmap/graph/graph.hpp"
#include "opmap/graph/queries.hpp"

namespace opmap::detail::sample_files {

/// Floats are rounded, and integers must fit.
inline Tensor converted_for(Value input, const Tensor& tensor) {
  const DType to = input.dtype();
  if (tensor.dtype() == to) return tensor;
  const std::vector<double> numbers = tensor.to_vector();
  Tensor converted = is_float(tensor.dtype()) ? Tensor::of(to, tensor.shape(), numbers)
                                              : Tensor::of(to, tensor.shape(), tensor.to_vector<std::int64_t>());
  const bool fits = is_float(to) ? converted.has_infinity() == tensor.has_infinity() : converted.to_vector() == numbers;
  if (!fits) throw_invalid("its numbers for the input ", input.label(), " do not fit ", to);
  return converted;
}

/// Integers for a float input are likely pixels that were never scaled.
inline Tensor in_dtype_of(Value input, const Tensor& tensor) {
  const DType from = tensor.dtype(), to = input.dtype();
  if (from == to || to == DType::unknown) return tensor;
  if (!is_computable(from) || !is_computable(to) || is_float(from) != is_float(to))
    throw_invalid("it has ", from, " for the input ", input.label(), ", which is ", to);
  return converted_for(input, tensor);
}

inline bool fits_shape(Value input, const Ints& shape) {
  const auto fits = [](const Dim& dim, std::int64_t size) { return dim.constant().value_or(size) == size; };
  return !input.has_rank() || std::ranges::equal(input.shape(), shape, fits);
}

/// That of its rows or of its batches if those fit, or else its own as a batch of one.
inline Ints shape_of_pieces(Value input, const Ints& shape) {
  if (shape.empty()) return {1};
  Ints row(shape.begin() + 1, shape.end());
  if (fits_shape(input, row)) return row;
  const std::int64_t batch = input.rank() > 0 ? input.dim(0).constant().value_or(0) : 0;
  const Ints rows = lists::joined(Ints{batch}, row);
  return batch > 0 && shape[0] % batch == 0 && fits_shape(input, rows) ? rows : lists::joined(Ints{1}, shape);
}

inline std::vector<Tensor> unstacked(Value input, const Tensor& tensor) {
  const Ints& shape = tensor.shape();
  if (fits_shape(input, shape)) return {tensor};
  const Ints each = shape_of_pieces(input, shape);
  if (!fits_shape(input, each))
    throw_invalid("it has the shape ", shape, ", which is neither that of the input ", input.label(), ", ",
                  input.type(), ", nor a stack of such");
  std::vector<Tensor> pieces;
  for (std::size_t first = 0; first < tensor.byte_size(); first += pieces[0].byte_size())
    pieces.push_back(
        Tensor::make_bytes(tensor.dtype(), each, [&](std::span<std::byte> bytes) { tensor.read_bytes(first, bytes); }));
  if (pieces.empty()) throw_invalid("it has no sample for the input ", input.label());
  return pieces;
}

inline void check_stated_range(Value input, const Tensor& tensor) {
  const auto range = query::stated_range(input);
  for (const double x : range ? tensor.to_vector() : std::vector<double>()) {
    if (x < range->first || x > range->second)
      throw_invalid("it has ", x, " for the input ", input.label(), ", outside its --input-range");
  }
}

/// An input that is not stacked serves all sets of the stack.
inline std::vector<std::vector<Tensor>> sets_in(const Values& inputs, const std::vector<Tensor>& tensors) {
  std::vector<std::vector<Tensor>> stacks;
  std::size_t count = 1;
  for (std::size_t k = 0; k < inputs.size(); ++k) {
    stacks.push_back(tensors[k] ? unstacked(inputs[k], in_dtype_of(inputs[k], tensors[k])) : std::vector<Tensor>(1));
    if (tensors[k]) check_stated_range(inputs[k], tensors[k]);
    const std::size_t own = stacks[k].size();
    if (own > 1 && count > 1 && own != count)
      throw_invalid("it has ", own, " samples for the input ", inputs[k].label(), ", and ", count, " for another");
    count = std::max(count, own);
  }
  std::vector<std::vector<Tensor>> sets(count);
  for (std::size_t place = 0; place < count; ++place) {
    for (const std::vector<Tensor>& stack : stacks) sets[place].push_back(stack[place % stack.size()]);
  }
  return sets;
}

}  // namespace opmap::detail::sample_files
