#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <utility>

#include "opmap/eval/detail/kernels/network/attention.hpp"

namespace opmap::detail::network {

/// [batch, heads, length, size], with each head as often in a row as it takes to have `heads`.
inline Reals with_heads_repeated(const KernelCall& call, Reals x, Index heads) {
  if (heads % x.dim(1) != 0) throw_invalid(heads, " value heads cannot share ", x.dim(1), " key heads");
  const Index batch = x.dim(0), own = x.dim(1), length = x.dim(2), size = x.dim(3);
  x.shape = {batch, own, 1, length, size};
  x = expanded(call, x, {batch, own, heads / own, length, size});
  x.shape = {batch, heads, length, size};
  return x;
}

/// A gate given as [batch, length, `narrow` or `wide`], as [batch, heads, length, size].
inline Reals read_gate(const KernelCall& call, std::size_t input, const Ints& shape, const Ints& narrow,
                       const Ints& wide) {
  const Ints& split = input_of_rank(call, input, 3, 3).shape()[2] == volume(narrow) ? narrow : wide;
  Reals gate = read_shaped(call, input, {shape[0], shape[2], volume(split)});
  gate.shape = joined({shape[0], shape[2]}, split);
  return expanded(call, swap_middle_axes(call, gate), shape);
}

inline void linear_attention(const ops::LinearAttention& op, KernelCall& call) {
  enum class Rule : std::uint8_t { linear, gated, delta, gated_delta };
  const auto rule = choose<Rule>("update_rule", op.update_rule, {"linear", "gated", "delta", "gated_delta"});
  const bool gated = rule == Rule::gated || rule == Rule::gated_delta, delta = rule >= Rule::delta;
  if (gated != call.has_input(4) || delta != call.has_input(5)) {
    throw_invalid("decay belongs to the gated rules and beta to the delta rules, but the rule is ", op.update_rule);
  }
  Reals q = read_heads(call, 0, op.q_num_heads), k = read_heads(call, 1, op.kv_num_heads);
  const Reals v = read_heads(call, 2, op.v_num_heads != 0 ? op.v_num_heads : op.kv_num_heads);
  if (op.v_num_heads != 0) {
    q = with_heads_repeated(call, std::move(q), op.v_num_heads);
    k = with_heads_repeated(call, std::move(k), op.v_num_heads);
  }
  const Index group = head_group(q, k, v), batch = k.dim(0), heads = k.dim(1), length = k.dim(2), size = k.dim(3),
              width = v.dim(3);
  if (q.dim(2) != length) throw_invalid("there are ", q.dim(2), " queries for ", length, " keys");
  const Reals decay = gated ? read_gate(call, 4, k.shape, {heads, 1}, {heads, size}) : Reals();
  const Reals beta = delta ? read_gate(call, 5, {batch, heads, length, 1}, {1, 1}, {heads, 1}) : Reals();
  Reals state = read_shaped(call, 3, {batch, heads, size, width}), y = filled(call, {batch, q.dim(1), length, width});
  Reals states = call.has_output(2) ? filled(call, {batch, length, heads, size, width}) : Reals();
  Reals change = filled(call, {width});
  for (Index token = 0; state.size() != 0 && token * size < k.size(); ++token) {
    const Index head = token / length;
    double* s = state.from(head * size * width);
    for (Index row = 0; gated && row < size; ++row) {
      const double factor = std::exp(decay[(token * size) + row]);
      for (Index j = 0; j < width; ++j) s[(row * width) + j] *= factor;
    }
    std::fill_n(change.from(0), width, 0.0);
    if (delta) add_product(call, {1, size, width}, k.from(token * size), s, change.from(0));
    for (Index j = 0; j < width; ++j) change[j] = (v[(token * width) + j] - change[j]) * (delta ? beta[token] : 1);
    add_product(call, {size, 1, width}, k.from(token * size), change.from(0), s);
    if (call.has_output(2)) {
      const Index step = (head / heads * length) + (token % length);
      std::copy_n(s, size * width, states.from(((step * heads) + (head % heads)) * size * width));
    }
    for (Index reader = head * group; reader < (head + 1) * group; ++reader) {
      const Index query = (reader * length) + (token % length);
      add_product(call, {1, size, width}, q.from(query * size), s, y.from(query * width));
    }
  }
  const double scale = op.scale != 0 ? op.scale : 1 / std::sqrt(static_cast<double>(std::max<Index>(size, 1)));
  for (double& value : y.values) value *= scale;
  write_heads(call, std::move(y));
  const DType state_dtype = call.input(call.has_input(3) ? 3 : 0).dtype();
  write(call, 1, state_dtype, state);
  write(call, 2, state_dtype, states);
}

}  // namespace opmap::detail::network

namespace opmap {

template <>
struct Kernel<ops::LinearAttention> : detail::network::Calls<detail::network::linear_attention> {};

}  // namespace opmap
