#pragma once

// Sizes and indices in the dtype of a target's own ops.

#include <algorithm>
#include <limits>

#include "opmap/rewrite/term.hpp"

namespace opmap {

/// Whether ONNX gives the port only dtypes of sizes and indices.
constexpr bool holds_only_indices(const Port& port) {
  return port.types.tensors.contains(i64) && (port.types.tensors - DTypeSet{i32, i64}).empty();
}

/// Whether the op fails unless the elements are a size of, or a place in, some tensor.
constexpr bool must_be_valid(Port::Role role) { return role != Port::Role::data && role != Port::Role::bounds; }

/// An i64 input of a standard op in the target's index dtype, where that keeps what the op computes: a constant bound
/// such as "to the end" saturates. Otherwise it stays i64.
inline Value as_index(Builder<OpSet<ops::Cast>> b, Value wide, Port::Role role) {
  if (!wide || wide.dtype() != i64 || b.index_dtype() != i32) return wide;
  if (wide.is_constant()) {
    using Narrow = std::numeric_limits<std::int32_t>;
    Ints numbers = query::constant_ints(wide);
    for (std::int64_t& number : numbers) {
      if (must_be_valid(role) && !std::in_range<std::int32_t>(number)) throw_unsupported(number, " does not fit i32");
      number = std::clamp<std::int64_t>(number, Narrow::min(), Narrow::max());
    }
    return b.constant(Tensor::of(i32, wide.constant().shape(), numbers), wide);
  }
  const std::optional<AnyNode> source = wide.producer();
  if (source && source->is<ops::Cast>() && query::holds_all_of(i32, source->input(0).dtype()))
    return b.term(source->input(0)).to(i32);
  return must_be_valid(role) ? b.term(wide).to(i32) : wide;
}

}  // namespace opmap
