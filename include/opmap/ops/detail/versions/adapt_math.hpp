#pragma once

// Adapters for elementwise ops, reductions and quantization.

#include <algorithm>
#include <limits>

#include "opmap/ops/detail/versions/adapt_common.hpp"

namespace opmap::detail::adapt {

// Before 7 only the second input was broadcast, on request, and `axis` said where it lined up.
inline void lift_broadcast(Draft& node) {
  if (node.get("broadcast") != 0 && node.has("axis") && !has_one_element(node.shape(1))) {
    std::int64_t& axis = node.get("axis");
    count_from_front(node, axis);
    if (axis < 0 || axis > node.rank(0) - node.rank(1)) throw_invalid("its second input does not fit at axis ", axis);
    if (axis + node.rank(1) != node.rank(0)) return become_legacy(node, legacy::aligned);
  }
  node.drop("broadcast");
  node.drop("axis");
}

inline void lower_broadcast(Draft& node) {
  if (same_shape(node, 0, 1)) return;
  const Shape a = node.shape(0);
  const Shape b = node.shape(1);
  const auto fits = [&](const Dim& small, const Dim& large) {
    return small == 1 || provably_equal(node, small, large);
  };
  if (b.size() > a.size() || !std::equal(b.rbegin(), b.rend(), a.rbegin(), fits)) {
    throw_unsupported("this opset cannot broadcast the first input");
  }
  node.set("broadcast", std::int64_t{1});
}

// Before 8 the shapes had to be equal. Some exporters broadcast all the same, so a size of 1 demands nothing.
inline void lift_variadic_broadcast(Draft& node) {
  if (!node.has_input(0) || !node.has_rank(0) || Access::store(node.inputs[0].value).is_body()) return;
  const Shape first = node.shape(0);
  for (std::size_t k = 1; k < node.inputs.size(); ++k) {
    const Shape other = node.type(k).shape.value_or(Shape());
    for (std::size_t axis = 0; other.size() == first.size() && axis < first.size(); ++axis) {
      if (first[axis] != 1 && other[axis] != 1 && !provably_differ(first[axis], other[axis]))
        Access::store(node.inputs[0].value).context().symbols.demand_equal(first[axis], other[axis]);
    }
  }
}

inline void lower_variadic_broadcast(Draft& node) {
  for (std::size_t k = 1; k < node.inputs.size(); ++k) {
    if (!same_shape(node, 0, k)) throw_unsupported("this opset cannot broadcast its inputs");
  }
}

// Before 7 a list of slopes ran along the channels.
inline bool slopes_run_along_channels(const Draft& node) {
  return !has_one_element(node.shape(1)) && node.rank(1) == 1 && node.rank(0) > 2;
}

inline void lift_prelu(Draft& node) {
  if (slopes_run_along_channels(node)) become_legacy(node, legacy::aligned);
}

inline void lower_prelu(Draft& node) {
  if (slopes_run_along_channels(node)) throw_unsupported("at this opset a list of slopes runs along the channels");
}

// An omitted bound is the dtype's own limit; before 11 it was float's.
inline void lift_clip(Draft& node) {
  constexpr float largest = std::numeric_limits<float>::max();
  for (const std::size_t index : {1U, 2U}) {
    const float bound = *node.take<float>(index == 1 ? "min" : "max");
    Tensor typed = scalar_like_data(node, bound);
    if (typed.dtype() == f64 || bound != (index == 1 ? -largest : largest)) node.set_input(index, std::move(typed));
  }
}

inline void lower_clip(Draft& node) {
  if (const DType dtype = node.type(0).dtype; dtype == f64 || dtype == DType::unknown) {
    node.set("min", -std::numeric_limits<float>::infinity());
    node.set("max", std::numeric_limits<float>::infinity());
  }
  scalar_input_to_float(node, "min", 1);
  scalar_input_to_float(node, "max", 2);
  // Crossed bounds give the upper one. As attributes, ONNX Runtime refuses them.
  constexpr float largest = std::numeric_limits<float>::max();
  const float low = node.has("min") ? node.get<float>("min") : -largest;
  const float high = node.has("max") ? node.get<float>("max") : largest;
  if (low > high) node.set("min", high);
}

// Before 28 a shift by the width or more had no defined result.
inline void lower_long_shift(Draft& node) {
  const Tensor amounts = node.constant(1);
  const auto width = static_cast<double>(bit_width(amounts.dtype()));
  for (std::size_t k = 0; k < amounts.size(); ++k) {
    if (amounts.at(k) >= width) throw_unsupported("a shift by ", amounts.at(k), " needs opset 28");
  }
}

inline void lower_floored_mod(Draft& node) {
  if (node.get("fmod") == 0 && is_float(node.type(0).dtype)) throw_unsupported("floats without fmod need opset 28");
}

// The coefficients before 29, which are not the defaults since.
inline constexpr float old_hamming_alpha = 25.0F / 46, old_hamming_beta = 21.0F / 46;

inline void lift_hamming_window(Draft& node) {
  node.set("alpha", old_hamming_alpha);
  node.set("beta", old_hamming_beta);
}

inline void lower_hamming_window(Draft& node) {
  if (node.take<float>("alpha") != old_hamming_alpha || node.take<float>("beta") != old_hamming_beta)
    throw_unsupported("before opset 29 its coefficients are 25/46 and 21/46");
}

// These matter only for dtypes that came with them.
inline void lower_saturate(Draft& node) { node.drop("saturate"); }
inline void lower_round_mode(Draft& node) { node.drop("round_mode"); }
inline void lower_stash_type(Draft& node) { node.drop("stash_type"); }

inline void lift_gemm(Draft& node) { node.drop("broadcast"); }
inline void lower_gemm(Draft& node) { node.set("broadcast", std::int64_t{1}); }

inline void lower_gemm_without_bias(Draft& node) {
  if (node.has_input(2)) return;
  node.set_input(2, scalar_like_data(node, 0));
  node.set("beta", 1.0F);
}

// An empty list of axes meant all of them, as none does.
inline void lift_axes(Draft& node) {
  if (node.has("axes") && node.get<Ints>("axes").empty()) node.drop("axes");
  list_to_input(node, "axes", 1);
}

inline void lower_reduction(Draft& node) {
  input_to_list(node, "axes", 1);
  if (node.has("axes") && node.get<Ints>("axes").empty()) node.drop("axes");
  if (node.has("axes")) node.drop("noop_with_empty_axes");
}

inline void lift_softmax(Draft& node) {
  const std::int64_t axis = node.get("axis");
  if (axis != -1 && !(node.has_rank(0) && axis == node.rank(0) - 1)) become_legacy(node, legacy::flattened);
}

inline void lower_softmax(Draft& node) {
  if (node.get("axis") == -1) return;
  const Shape shape = node.shape(0);
  const auto axis = static_cast<std::ptrdiff_t>(axis_index(node.get("axis"), node.rank(0)));
  if (!has_one_element(Shape(shape.begin() + axis + 1, shape.end()))) {
    throw_unsupported("before opset 13 it works only along the last axis");
  }
}

inline void lift_top_k(Draft& node) { node.set_input(1, Tensor::list({*node.take("k")})); }
inline void lower_top_k(Draft& node) { node.set("k", only_integer(node.take_constant(1, "K"), "K")); }

inline void lower_top_k_order(Draft& node) {
  node.drop("sorted");  // sorted is one of the orders that an unsorted result may have
  if (node.get("axis") != -1) lower_negative_axis(node);
}

inline void lift_dft(Draft& node) { node.set_input(2, Tensor::of<std::int64_t>(i64, {}, {*node.take("axis")})); }

inline void lower_dft(Draft& node) {
  const Tensor axis = node.take_constant(2, "axis");
  node.set("axis", axis ? only_integer(axis, "axis") : std::int64_t{-2});
  if (node.has_rank(0)) lower_negative_axis(node);
}

inline void lower_per_axis_quantization(Draft& node) {
  if (!has_one_element(node.shape(1))) throw_unsupported("this opset has one scale for a whole tensor");
  node.drop("axis");
}

// A zero point gives the dtype as well.
inline void lower_quantized_dtype(Draft& node) {
  const auto dtype = static_cast<DType>(*node.take("output_dtype"));
  if (dtype == DType::unknown || dtype == u8 || node.has_input(2)) return;
  const std::optional<Ints> sizes = static_sizes(node.shape(1));
  if (!sizes) throw_unsupported("this opset needs a zero point, and the shape of the scale is unknown");
  node.set_input(2, Tensor::make_bytes(dtype, *sizes, [](std::span<std::byte> bytes) {
                   std::fill(bytes.begin(), bytes.end(), std::byte{0});
                 }));
}

inline void drop_if_dtype_of_scale(Draft& node, std::string_view name) {
  if (node.get(name) == static_cast<std::int64_t>(node.type(1).dtype)) node.drop(name);
}
inline void lower_quantize_precision(Draft& node) { drop_if_dtype_of_scale(node, "precision"); }
inline void lower_dequantized_dtype(Draft& node) { drop_if_dtype_of_scale(node, "output_dtype"); }

}  // namespace opmap::detail::adapt
