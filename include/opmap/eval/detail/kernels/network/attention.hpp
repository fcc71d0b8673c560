#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <optional>
#include <vector>

#include "opmap/core/lists.hpp"
#include "opmap/eval/detail/kernels/network/gemm.hpp"
#include "opmap/eval/detail/kernels/network/softmax.hpp"
#include "opmap/eval/detail/kernels/support/cells.hpp"

namespace opmap::detail::network {

/// An input as [batch, heads, length, size], which it either is, or packs as [batch, length, heads * size].
inline Reals read_heads(const KernelCall& call, std::size_t input, std::optional<Index> heads) {
  Reals x = read(input_of_rank(call, input, 3, 4));
  if (x.shape.size() == 4) return x;
  if (!heads) throw_invalid("a 3-D ", port_name(call, input), " needs the number of heads");
  if (x.dim(2) % bounded("the number of heads", *heads) != 0) {
    throw_invalid(port_name(call, input), " has the shape ", x.shape, ", which does not split into ", *heads, " heads");
  }
  x.shape = {x.dim(0), x.dim(1), *heads, x.dim(2) / *heads};
  return swap_middle_axes(call, x);
}

/// Writes the first result, packed if the first input was.
inline void write_heads(KernelCall& call, Reals y) {
  if (call.input(0).rank() == 3) {
    y = swap_middle_axes(call, y);
    y.shape = {y.dim(0), y.dim(1), y.dim(2) * y.dim(3)};
  }
  write(call, 0, call.input(0).dtype(), y);
}

/// How many query heads share a key head.
inline Index head_group(const Reals& q, const Reals& k, const Reals& v) {
  if (q.dim(0) != k.dim(0) || q.dim(3) != k.dim(3) || k.dim(1) == 0 || q.dim(1) % k.dim(1) != 0 ||
      !std::equal(k.shape.begin(), k.shape.end() - 1, v.shape.begin())) {
    throw_invalid("by head, the queries ", q.shape, ", keys ", k.shape, " and values ", v.shape,
                  " do not fit together");
  }
  return q.dim(1) / k.dim(1);
}

inline Reals after_past(const KernelCall& call, std::size_t past, const Reals& present) {
  if (!call.has_input(past)) return present;
  const std::array parts{converted(call.input(past), f64), tensor_of(present)};
  return read(kernels::concatenated(parts, 2));
}

/// Adds attn_mask to bias[batch, heads, queries, keys]. A mask's last axis broadcasts if it is 1, and else is padded
/// with -inf.
inline void add_mask(const KernelCall& call, Reals& bias) {
  Reals mask = read(call.input(3));
  if (call.input(3).dtype() == boolean) {
    for (double& value : mask.values) value = value != 0 ? 0 : -infinity;
  }
  const Index keys = bias.dim(3), given = mask.shape.empty() ? 1 : mask.shape.back();
  Ints covered = bias.shape;
  if (given != 1) covered[3] = std::min(given, keys);
  const Indices offsets = broadcast_offsets(call, mask.shape, covered);
  for (Index row = 0; row * keys < bias.size(); ++row) {
    for (Index key = 0; key < keys; ++key)
      bias[(row * keys) + key] += key < covered[3] ? mask[offsets[(row * covered[3]) + key]] : -infinity;
  }
}

/// For a key that lies so far `ahead` of the query.
inline bool is_out_of_sight(const ops::Attention& op, double ahead) {
  const auto exceeds = [](double distance, std::int64_t window) {
    return window >= 0 && distance > static_cast<double>(window);
  };
  return (op.is_causal != 0 && ahead > 0) || exceeds(-ahead, op.left_window_size) ||
         exceeds(ahead, op.right_window_size);
}

/// A mask such as -1e9, or -1e4 in f16, swallows the score. That shows in a row that is masked throughout.
inline double masked_score(DType dtype, double score, double mask) {
  constexpr double large = 1000, digits_beyond_f16 = 0x1p13;
  if (dtype != f16 || mask >= -large || std::isinf(mask)) return as_computed(dtype, score + mask);
  return as_computed(f32, score + (mask * digits_beyond_f16)) - (mask * (digits_beyond_f16 - 1));
}

/// Applies all masks to scores[batch, heads, queries, keys]. Returns the rows that see no key.
inline std::vector<Index> mask_scores(const ops::Attention& op, const KernelCall& call, Reals& scores) {
  Reals bias = filled(call, scores.shape);
  if (call.has_input(3)) add_mask(call, bias);
  const Index queries = scores.dim(2), keys = scores.dim(3);
  const Reals lengths = read_shaped(call, 6, {scores.dim(0)}, static_cast<double>(keys));
  std::vector<Index> blind_rows;
  for (Index row = 0; row * keys < scores.size(); ++row) {
    const double length = lengths[row / queries / scores.dim(1)];
    double own = static_cast<double>(row % queries);
    if (call.has_input(4))
      own += static_cast<double>(call.input(4).shape()[2]);
    else if (call.has_input(6))
      own += length - static_cast<double>(queries);
    bool sees = false;
    for (Index key = 0; key < keys; ++key) {
      const auto place = static_cast<double>(key);
      double& score = scores[(row * keys) + key];
      double& added = bias[(row * keys) + key];
      if (place >= length) score = 0;  // padding may hold anything
      if (place >= length || is_out_of_sight(op, place - own)) added -= infinity;
      if (added != 0) score = masked_score(call.input(0).dtype(), score, added);
      sees = sees || added != -infinity;
    }
    if (!sees) blind_rows.push_back(row);
  }
  return blind_rows;
}

inline void attention(const ops::Attention& op, KernelCall& call) {
  if (call.has_input(4) != call.has_input(5)) throw_invalid("past_key and past_value must come together");
  if (op.qk_matmul_output_mode < 0 || op.qk_matmul_output_mode > 3)
    throw_invalid("qk_matmul_output_mode must be 0 to 3");
  const Reals q = read_heads(call, 0, op.q_num_heads);
  const Reals k = after_past(call, 4, read_heads(call, 1, op.kv_num_heads));
  const Reals v = after_past(call, 5, read_heads(call, 2, op.kv_num_heads));
  const Index group = head_group(q, k, v), queries = q.dim(2), keys = k.dim(2), size = q.dim(3), width = v.dim(3);
  const DType dtype = call.input(0).dtype();

  Reals scores = filled(call, {q.dim(0), q.dim(1), queries, keys}),
        y = filled(call, {q.dim(0), q.dim(1), queries, width});
  const Index heads = scores.size() == 0 ? 0 : q.dim(0) * q.dim(1);
  const auto finish_stage = [&](Index stage) {
    if (stage == op.qk_matmul_output_mode) write(call, 3, dtype, scores);
  };
  for (Index head = 0; head < heads; ++head) {
    add_product(call, {queries, size, keys, true}, q.from(head * queries * size), k.from(head / group * keys * size),
                scores.from(head * queries * keys));
  }
  const double scale = op.scale ? *op.scale : 1 / std::sqrt(static_cast<double>(std::max<Index>(size, 1)));
  for (double& score : scores.values) score *= scale;
  finish_stage(0);
  if (op.softcap > 0) {
    for (double& score : scores.values) score = op.softcap * std::tanh(score / op.softcap);
  }
  finish_stage(1);
  const std::vector<Index> blind_rows = mask_scores(op, call, scores);
  finish_stage(2);
  take_softmax(scores, 3);
  for (const Index row : blind_rows) std::fill_n(scores.from(row * keys), keys, 0.0);
  finish_stage(3);
  for (Index head = 0; head < heads; ++head) {
    add_product(call, {queries, keys, width}, scores.from(head * queries * keys), v.from(head / group * keys * width),
                y.from(head * queries * width));
  }
  write_heads(call, std::move(y));
  write(call, 1, dtype, k);
  write(call, 2, call.input(2).dtype(), v);
}

/// A table of angles' cosines or sines as [batch, length, half].
inline Reals read_angles(const KernelCall& call, std::size_t input, const Ints& shape) {
  const std::size_t rank = call.has_input(3) ? 2 : 3;
  Tensor table = input_of_rank(call, input, rank, rank);
  if (table.shape().back() != shape[2]) {
    throw_invalid(port_name(call, input), " has the shape ", table.shape(), ", but ", shape[2], " pairs rotate");
  }
  if (call.has_input(3)) {
    const Indices positions = read<Index>(input_of_rank(call, 3, 2, 2));
    for (const Index position : positions.values) bounded("a position", position, 0);
    const Ints rows = joined(positions.shape, {shape[2]});
    call.reserve(f64, rows);
    table = kernels::taken(table, 0, positions.values).reshaped(rows);
  }
  return expanded(call, read(table), shape);
}

inline void rotary_embedding(const ops::RotaryEmbedding& op, KernelCall& call) {
  Reals x = read_heads(call, 0, op.num_heads);
  const Index length = x.dim(2), size = x.dim(3),
              rotated = op.rotary_embedding_dim == 0 ? size : op.rotary_embedding_dim;
  if (rotated < 0 || rotated > size || rotated % 2 != 0)
    throw_invalid("cannot rotate ", rotated, " of a head's ", size, " elements");
  const Index half = rotated / 2;
  const Reals cos = read_angles(call, 1, {x.dim(0), length, half}), sin = read_angles(call, 2, cos.shape);
  for (Index row = 0; row * size < x.size(); ++row) {
    const Index angles = ((row / length / x.dim(1) * length) + (row % length)) * half;
    for (Index k = 0; k < half; ++k) {
      double* first = x.from((row * size) + (op.interleaved != 0 ? 2 * k : k));
      double* second = first + (op.interleaved != 0 ? 1 : half);
      const double a = *first, b = *second;
      *first = (cos[angles + k] * a) - (sin[angles + k] * b);
      *second = (sin[angles + k] * a) + (cos[angles + k] * b);
    }
  }
  write_heads(call, std::move(x));
}

}  // namespace opmap::detail::network

namespace opmap {

template <>
struct Kernel<ops::Attention> : detail::network::Calls<detail::network::attention> {};
template <>
struct Kernel<ops::RotaryEmbedding> : detail::network::Calls<detail::network::rotary_embedding> {};

}  // namespace opmap
