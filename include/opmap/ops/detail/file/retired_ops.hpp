#pragma once

// Ops that ONNX had withdrawn by opset 10, and that ONNX Runtime still runs at the opsets before. They load as the
// standard nodes that compute the same.

#include <array>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <string_view>

#include "opmap/core/lists.hpp"
#include "opmap/ops/detail/versions/draft.hpp"
#include "opmap/ops/ops.hpp"

namespace opmap::detail::retired {

/// It has none of these ops, and it can express all that they become.
inline constexpr int opset_without_them = 10;

// Each function takes the attributes that it understands out of the draft.

template <class T>
T required(Draft& node, std::string_view name) {
  T value = node.get<T>(name);
  node.drop(name);
  return value;
}

inline double number(Draft& node, std::string_view name, float usual) { return node.take<float>(name).value_or(usual); }

inline void require_image(Value x) {
  if (x.rank() != 4) throw_unsupported("its input is no image");
}

/// alpha x + beta
inline Value affine(BuilderBase& b, Value x, Draft& node) {
  return b(ops::Add{}, b(ops::Mul{}, x, number(node, "alpha", 1)), number(node, "beta", 0));
}

/// scale x
inline Value scale(BuilderBase& b, Value x, Draft& node) { return b(ops::Mul{}, x, number(node, "scale", 1)); }

/// scale x + a bias for each channel
inline Value image_scaler(BuilderBase& b, Value x, Draft& node) {
  require_image(x);
  const Value scaled = scale(b, x, node);
  const Floats bias = node.take<Floats>("bias").value_or(Floats());
  return bias.empty() ? scaled : b(ops::Add{}, scaled, Tensor::of(x.dtype(), {std::ssize(bias), 1, 1}, bias));
}

/// alpha f(beta x)
template <class Activation>
Value scaled_activation(BuilderBase& b, Value x, Draft& node) {
  const double alpha = required<float>(node, "alpha"), beta = required<float>(node, "beta");
  return b(ops::Mul{}, b(Activation{}, b(ops::Mul{}, x, beta)), alpha);
}

inline Value thresholded_relu(BuilderBase& b, Value x, Draft& node) {
  return b(ops::ThresholdedRelu{.alpha = node.take<float>("alpha").value_or(1)}, x);
}

inline Value dynamic_slice(BuilderBase& b, Value x, Draft& node) {
  return b(ops::Slice{}, x, node.inputs[1].value, node.inputs[2].value, node.holder->input(3));
}

/// The border is left, top, right, bottom. A `scale` is the height and the width of the result.
inline Value crop(BuilderBase& b, Value x, Draft& node) {
  require_image(x);
  const Ints border = required<Ints>(node, "border"), size = node.take<Ints>("scale").value_or(Ints());
  const auto is_size = [](std::int64_t count) { return count >= 0 && count < std::int64_t{1} << 31; };
  if (border.size() != 4 || (!size.empty() && size.size() != 2) || !all_of(joined(border, size), is_size))
    throw_unsupported("its border or its scale is malformed");
  const auto before = [](std::int64_t margin) {
    return margin > 0 ? -margin : std::numeric_limits<std::int64_t>::max();
  };
  const Ints starts{border[1], border[0]};
  const Ints ends =
      size.empty() ? Ints{before(border[3]), before(border[2])} : Ints{starts[0] + size[0], starts[1] + size[1]};
  return b(ops::Slice{}, x, starts, ends, Ints{2, 3});
}

/// (x - mean) / deviation. As in ONNX Runtime, the statistics are those of the whole batch.
inline Value mean_variance_normalization(BuilderBase& b, Value x, Draft& node) {
  require_image(x);
  const Ints axes = node.take("across_channels").value_or(0) != 0 ? Ints{0, 1, 2, 3} : Ints{0, 2, 3};
  const Value centered = b(ops::Sub{}, x, b(ops::ReduceMean{}, x, axes));
  if (node.take("normalize_variance") == 0) return centered;
  const Value variance = b(ops::ReduceMean{}, b(ops::Mul{}, centered, centered), axes);
  return b(ops::Div{}, centered, b(ops::Sqrt{}, variance));
}

/// (x - mean) scale / sqrt(variance + epsilon) + bias, with statistics for each activation
inline Value batch_normalization(BuilderBase& b, Value x, Draft& node) {
  const Values inputs = node.holder->inputs();
  const auto fits_one_sample = [&](Value input) { return input == x || input.rank() == x.rank() - 1; };
  const bool is_training = node.take("is_test").value_or(node.holder->opaque()->version > 6 ? 1 : 0) == 0;
  if (node.take("spatial") != 0 || is_training || !all_of(inputs, fits_one_sample))
    throw_unsupported("it is another form");
  node.drop("momentum");
  const Value deviation = b(ops::Sqrt{}, b(ops::Add{}, inputs[4], number(node, "epsilon", 1e-5F)));
  const Value gain = b(ops::Div{}, inputs[1], deviation);
  return b(ops::Add{}, b(ops::Mul{}, b(ops::Sub{}, x, inputs[3]), gain), inputs[2]);
}

struct Op {
  std::string_view name;
  Value (*expand)(BuilderBase& b, Value x, Draft& node);
  std::size_t fewest_inputs = 1;
  std::size_t most_inputs = 1;
};

inline constexpr auto all_ops = std::to_array<Op>({
    {"Affine", affine},
    {"BatchNormalization", batch_normalization, 5, 5},
    {"Crop", crop},
    {"DynamicSlice", dynamic_slice, 3, 4},
    {"ImageScaler", image_scaler},
    {"MeanVarianceNormalization", mean_variance_normalization},
    {"ParametricSoftplus", scaled_activation<ops::Softplus>},
    {"Scale", scale},
    {"ScaledTanh", scaled_activation<ops::Tanh>},
    {"ThresholdedRelu", thresholded_relu},
});

/// Adds the nodes that stand for an opaque one, and returns their result. It adds nothing for any other op, for a form
/// that ONNX Runtime does not know, or while too little is known of the inputs.
inline Value expand(Store& store, const AnyNode& node) {
  const OpaqueOp& old = *node.opaque();
  if (!old.domain.empty() || old.why.empty() || old.version >= opset_without_them) return {};
  if (node.output_count() != 1 || !node.output() || node.body_count() > 0) return {};
  for (const Op& op : all_ops) {
    if (op.name != old.name || node.input_count() < op.fewest_inputs || node.input_count() > op.most_inputs) continue;
    const Store::Mark mark = store.mark();
    try {
      BuilderBase b(store, node.id(), Access::data(node).origin);
      Draft draft = draft_of(node);
      const Value result = op.expand(b, node.input(0), draft);
      if (draft.attributes.empty()) return result;
      store.roll_back(mark);
    } catch (const Error&) {
      store.roll_back(mark);
    }
  }
  return {};
}

}  // namespace opmap::detail::retired
