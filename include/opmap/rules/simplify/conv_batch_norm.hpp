#pragma once

#include <algorithm>
#include <cmath>

#include "opmap/ops/ops.hpp"
#include "opmap/rewrite/rule.hpp"

namespace opmap {
namespace detail {
inline bool all_finite(const Tensor& tensor) {
  const auto finite = [](const auto& values) {
    return std::all_of(values.begin(), values.end(), [](auto v) { return std::isfinite(v); });
  };
  return tensor.dtype() == f32 ? finite(tensor.elements<float>()) : finite(tensor.to_vector<double>());
}

/// Whether some filter is not zero, and yet has no weight that f16 holds at full precision.
inline bool underflows_f16(const Tensor& weights) {
  const std::span<const float> all = weights.elements<float>();
  const std::size_t length = all.empty() ? 1 : all.size() / static_cast<std::size_t>(weights.shape()[0]);
  for (std::size_t first = 0; first < all.size(); first += length) {
    float largest = 0;
    for (const float weight : all.subspan(first, length)) largest = std::max(largest, std::fabs(weight));
    if (largest > 0 && largest < 0x1p-14F) return true;
  }
  return false;
}
}  // namespace detail

namespace rules {

/// (conv(x, w) + bias - mean) k + shift = conv(x, w k) + (bias - mean) k + shift, where k = scale / sqrt(variance +
/// epsilon)
struct FoldBatchNormIntoConv {
  static constexpr auto pattern =
      is<ops::BatchNormalization, "norm">(is<ops::Conv, "conv">(var<"x">, constant<"w">, maybe(constant<"bias">)),
                                          constant<"scale">, constant<"shift">, constant<"mean">, constant<"variance">);
  using emits = OpSet<ops::Conv>;

  static Replacement apply(Builder<emits>& b, const auto& match) {
    using namespace ops;
    const Node<BatchNormalization> norm = get<"norm">(match);
    if (norm->training_mode != 0) return refuse("in training mode it uses the statistics of the batch");
    const auto cast = [&](DType to, Value value) {
      return value.dtype() == to ? value : b.compute(Cast{.to = to}, value);
    };
    const Value w = get<"w">(match);
    const Value bias = get<"bias">(match);
    const DType wide = w.dtype() == f64 ? f64 : f32;

    const Value deviation = b.compute(Sqrt{}, b.compute(Add{}, cast(f64, get<"variance">(match)), norm->epsilon));
    const Value k = b.compute(Div{}, cast(f64, get<"scale">(match)), deviation);
    const Value mean = cast(f64, get<"mean">(match));
    const Value centred = bias ? b.compute(Sub{}, cast(f64, bias), mean) : b.compute(Neg{}, mean);
    const Value new_bias =
        cast(w.dtype(), b.compute(Add{}, b.compute(Mul{}, centred, k), cast(f64, get<"shift">(match))));

    Ints per_filter(w.shape().size(), 1);
    per_filter[0] = w.constant().shape()[0];
    const Value scaled = b.compute(Mul{}, cast(wide, w), b.compute(Reshape{}, cast(wide, k), per_filter));
    if (w.dtype() == f16 && detail::underflows_f16(scaled.constant()))
      return refuse("the folded weights underflow in f16");
    const Value new_w = cast(w.dtype(), scaled);
    if (!detail::all_finite(new_w.constant()) || !detail::all_finite(new_bias.constant())) {
      return refuse("the folded weights are not finite in ", w.dtype());
    }
    return b(*get<"conv">(match), get<"x">(match), new_w, new_bias);
  }
};

}  // namespace rules
}  // namespace opmap
