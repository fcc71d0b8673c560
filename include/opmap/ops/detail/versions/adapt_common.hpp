#pragma once

// What adapters share. `lift_x` takes a draft up to the version that made a change, and `lower_x` takes it back.

#include <algorithm>
#include <cmath>
#include <string>
#include <string_view>

#include "opmap/core/lists.hpp"
#include "opmap/ops/detail/versions/draft.hpp"
#include "opmap/ops/detail/versions/history.hpp"
#include "opmap/ops/detail/versions/legacy_ops.hpp"

namespace opmap::detail::adapt {

inline void become_legacy(Draft& node, const OpDescriptor& descriptor) {
  node.set("op", std::string(node.version->name));
  node.legacy = &descriptor;
}

inline void become(Draft& node, std::string_view op, int opset) {
  node.version = version_in_force(versions_of(op), opset);
}

inline bool has_one_element(const Shape& shape) {
  return all_of(shape, [](const Dim& dim) { return dim == 1; });
}

inline bool provably_equal(const Draft& node, const Dim& a, const Dim& b) {
  return a == b || Access::store(node.inputs[0].value).context().symbols.equal(a, b);
}

inline bool same_shape(const Draft& node, std::size_t first, std::size_t second) {
  if (node.inputs[first].value == node.inputs[second].value) return true;
  const Shape a = node.shape(first);
  const Shape b = node.shape(second);
  return std::equal(a.begin(), a.end(), b.begin(), b.end(),
                    [&](const Dim& x, const Dim& y) { return provably_equal(node, x, y); });
}

/// The axis as an index.
inline std::size_t axis_index(std::int64_t axis, std::int64_t rank) {
  if (axis < -rank || axis >= rank) throw_unsupported("axis ", axis, " is outside rank ", rank);
  return static_cast<std::size_t>(axis < 0 ? axis + rank : axis);
}

/// For an axis of an input, or of a value with `added` more axes than that.
inline void count_from_front(const Draft& node, std::int64_t& axis, std::size_t input = 0, std::size_t added = 0) {
  if (axis >= 0) return;
  if (!node.has_rank(input)) throw_unsupported("axis ", axis, " counts from the back, and the rank is unknown");
  axis += node.rank(input) + static_cast<std::int64_t>(added);
}

inline void list_to_input(Draft& node, std::string_view name, std::size_t index) {
  if (const auto list = node.take<Ints>(name)) node.set_input(index, Tensor::list(*list));
}

inline void input_to_list(Draft& node, std::string_view name, std::size_t index) {
  if (const Tensor list = node.take_constant(index, name)) node.set(name, list.to_vector<std::int64_t>());
}

inline std::int64_t only_integer(const Tensor& tensor, std::string_view what) {
  if (tensor.size() != 1) throw_unsupported("its input '", what, "' is not one number");
  return tensor.at<std::int64_t>(0);
}

/// A float attribute as a constant of the dtype of the first input.
inline Tensor scalar_like_data(const Draft& node, float value) {
  const DType dtype = node.type(0).dtype;
  if (!is_computable(dtype)) throw_unsupported("the dtype of its input is unknown");
  return Tensor::scalar(dtype, value);
}

inline void scalar_input_to_float(Draft& node, std::string_view name, std::size_t index) {
  const Tensor tensor = node.take_constant(index, name);
  if (!tensor) return;
  if (tensor.size() != 1 || !is_float(tensor.dtype())) throw_unsupported("its ", name, " is not one real number");
  const double exact = tensor.at(0);
  const auto narrow = tensor.at<float>(0);
  if (narrow != exact && !std::isnan(exact)) throw_unsupported("its ", name, " of ", exact, " does not fit a float");
  node.set(name, narrow);
}

inline void refuse_value(Draft& node, std::string_view name, std::string_view value) {
  if (node.get<std::string>(name) == value) throw_unsupported("this opset has no ", name, " '", value, "'");
}

inline void rename_value(Draft& node, std::string_view name, std::string_view from, std::string_view to) {
  if (auto& value = node.get<std::string>(name); value == from) value = to;
}

inline void lower_negative_axis(Draft& node) {
  if (node.has("axis")) count_from_front(node, node.get("axis"));
}

inline void lower_negative_axes(Draft& node) {
  if (!node.has("axes")) return;
  for (std::int64_t& axis : node.get<Ints>("axes")) count_from_front(node, axis);
}

}  // namespace opmap::detail::adapt
