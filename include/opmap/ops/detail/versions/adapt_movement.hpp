#pragma once

// Adapters for ops that reshape, cut, pad and index.

#include <algorithm>
#include <cmath>

#include "opmap/core/lists.hpp"
#include "opmap/ops/detail/versions/adapt_common.hpp"

namespace opmap::detail::adapt {

inline void lower_squeeze(Draft& node) {
  input_to_list(node, "axes", 1);
  if (node.has("axes") && node.get<Ints>("axes").empty()) throw_unsupported("its list of axes is empty");
}

inline void lift_unsqueeze(Draft& node) { list_to_input(node, "axes", 1); }

inline void lower_unsqueeze_axes(Draft& node) {
  Ints& axes = node.get<Ints>("axes");
  for (std::int64_t& axis : axes) count_from_front(node, axis, 0, axes.size());
}

// `allowzero` matters only if the target holds a 0.
inline void lower_reshape(Draft& node) {
  if (node.get("allowzero") == 0) return;
  const auto has_no_zero = [](const std::optional<std::vector<Dim>>& sizes) {
    return sizes && all_of(*sizes, [](const Dim& size) { return size == -1 || provably_positive(size); });
  };
  std::optional<std::vector<Dim>> target = node.type(1).contents;
  if (const Tensor tensor = node.constant(1)) {
    const Ints sizes = tensor.to_vector<std::int64_t>();
    target.emplace(sizes.begin(), sizes.end());
  }
  if (has_no_zero(target) || has_no_zero(node.type(0).shape)) node.drop("allowzero");
}

inline void lower_shape(Draft& node) {
  if (!node.has_rank(0)) return;
  if (node.get("start") <= -node.rank(0)) node.drop("start");
  if (node.has("end") && node.get("end") >= node.rank(0)) node.drop("end");
}

inline void lift_slice(Draft& node) {
  list_to_input(node, "starts", 1);
  list_to_input(node, "ends", 2);
  list_to_input(node, "axes", 3);
}

inline void lower_slice(Draft& node) {
  input_to_list(node, "starts", 1);
  input_to_list(node, "ends", 2);
  input_to_list(node, "axes", 3);
  const Tensor steps = node.take_constant(4, "steps");
  if (steps && !all_equal(steps.to_vector<std::int64_t>(), 1)) throw_unsupported("this opset has no steps");
}

inline void lower_slice_axes(Draft& node) {
  const Tensor given = node.constant(3);
  if (!given) return;
  Ints axes = given.to_vector<std::int64_t>();
  for (std::int64_t& axis : axes) count_from_front(node, axis);
  if (axes != given.to_vector<std::int64_t>()) node.set_input(3, Tensor::of(given.dtype(), given.shape(), axes));
}

inline void lift_split_sizes(Draft& node) {
  if (node.has("split") && node.get<Ints>("split").empty()) node.drop("split");
  list_to_input(node, "split", 1);
}

inline void lower_split_sizes(Draft& node) { input_to_list(node, "split", 1); }

inline std::optional<std::int64_t> size_to_split(Draft& node) {
  if (!node.has_rank(0)) return std::nullopt;
  return node.shape(0)[axis_index(node.get("axis"), node.rank(0))].constant();
}

// Before 18 the parts had to be equal. `num_outputs` forgets that, unless the size shows it.
inline void lift_split_count(Draft& node) {
  if (node.has_input(1)) return;
  const auto parts = static_cast<std::int64_t>(node.outputs.size());
  // The declared inputs of a subgraph may not hold on every trip.
  const bool is_sure = !Access::store(node.inputs[0].value).is_body();
  const std::optional<std::int64_t> size = is_sure ? size_to_split(node) : std::nullopt;
  if (size && *size % parts != 0) throw_invalid("a size of ", *size, " has no ", parts, " equal parts");
  if (size == 0)  // ONNX Runtime takes no `num_outputs` above the size
    node.set_input(1, Tensor::list(Ints(node.outputs.size(), 0)));
  else if (size)
    node.set("num_outputs", parts);
  else
    node.legacy = &legacy::split;
}

inline void lower_split_count(Draft& node) {
  node.drop("num_outputs");
  const auto parts = static_cast<std::int64_t>(node.outputs.size());
  if (node.has_input(1) || parts == 1) return;
  const std::optional<std::int64_t> size = size_to_split(node);
  if (!size) throw_unsupported("this opset needs equal parts, and the size to split is unknown");
  if (*size % parts == 0) return;
  Ints sizes;
  for (std::int64_t left = *size; sizes.size() < node.outputs.size(); left -= sizes.back()) {
    sizes.push_back(std::min(left, (*size / parts) + 1));
  }
  node.set_input(1, Tensor::list(sizes));
}

inline void lift_pad(Draft& node) {
  list_to_input(node, "pads", 1);
  const float value = *node.take<float>("value");
  if (value != 0 || std::signbit(value)) node.set_input(2, scalar_like_data(node, value));
}

inline void lower_pad(Draft& node) {
  input_to_list(node, "pads", 1);
  if (node.get<std::string>("mode") != "constant") node.drop_input(2);
  scalar_input_to_float(node, "value", 2);
}

inline bool is_every_axis(const Ints& axes, std::int64_t rank) {
  for (std::size_t k = 0; k < axes.size(); ++k) {
    if (axis_index(axes[k], rank) != k) return false;
  }
  return static_cast<std::int64_t>(axes.size()) == rank;
}

/// Rewrites a constant input that has runs of one entry for each of `axes`, so that they have one for each axis.
/// `whole` holds the entries of the other axes.
template <class T>
void spread_over_axes(Draft& node, std::size_t index, std::string_view name, const Ints& axes, std::vector<T> whole) {
  const Tensor given = node.take_constant(index, name);
  const std::size_t rank = node.shape(0).size();
  if (rank == 0 || given.size() != whole.size() / rank * axes.size())
    throw_unsupported("its input '", name, "' does not match its axes");
  for (std::size_t k = 0; k < given.size(); ++k) {
    whole[(k / axes.size() * rank) + axis_index(axes[k % axes.size()], node.rank(0))] = given.at<T>(k);
  }
  node.set_input(index, Tensor::of(given.dtype(), {static_cast<std::int64_t>(whole.size())}, whole));
}

inline void lower_pad_axes(Draft& node) {
  const Tensor given = node.take_constant(3, "axes");
  if (!given) return;
  const Ints axes = given.to_vector<std::int64_t>();
  if (!is_every_axis(axes, node.rank(0))) spread_over_axes(node, 1, "pads", axes, Ints(2 * node.shape(0).size()));
}

inline void lower_pad_wrap(Draft& node) { refuse_value(node, "mode", "wrap"); }

inline void lower_scatter_extremes(Draft& node) {
  refuse_value(node, "reduction", "max");
  refuse_value(node, "reduction", "min");
}

inline void lower_scatter_mean(Draft& node) { refuse_value(node, "reduction", "mean"); }

inline void refuse_negative_indices(const Draft& node, std::size_t index) {
  const Tensor indices = node.constant(index);
  for (std::size_t k = 0; k < indices.size(); ++k) {
    if (indices.at(k) < 0) throw_unsupported("this opset has no negative indices");
  }
}

inline void lift_scatter(Draft& node) { become(node, "ScatterElements", 11); }

inline void lower_scatter_elements(Draft& node) {
  refuse_negative_indices(node, 1);
  become(node, "Scatter", 9);
}

inline void lower_one_hot(Draft& node) {
  refuse_negative_indices(node, 0);
  if (node.get("axis") != -1) count_from_front(node, node.get("axis"), 0, 1);
}

}  // namespace opmap::detail::adapt
