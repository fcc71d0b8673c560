#pragma once

// Old forms that no single newer node equals. A struct holds the old node's attributes, so it is written back as it
// came; `op` names the old op where one struct serves several.

#include <algorithm>
#include <optional>
#include <string>

#include "opmap/graph/shape_guards.hpp"
#include "opmap/ops/detail/standard_descriptors.hpp"

namespace opmap::detail::legacy {

inline constexpr Port same_type{"X", "T", {}};

/// Softmax, LogSoftmax or Hardmax before 13: over all axes from `axis` on.
struct Flattened {
  std::string op;
  std::int64_t axis = 1;
  static constexpr Schema schema{
      .domain = "opmap.legacy", .name = "Flattened", .inputs = {same_type}, .outputs = {same_type}};
  static constexpr void attributes(auto visit) {
    visit("op", &Flattened::op);
    visit("axis", &Flattened::axis);
  }
};

/// A binary op at 6, whose second input lines up with the first from `axis` on. PRelu has no attributes, and means 1.
struct Aligned {
  std::string op;
  std::optional<std::int64_t> axis;
  std::optional<std::int64_t> broadcast;
  static constexpr Schema schema{.domain = "opmap.legacy", .name = "Aligned", .inputs = {"A", "B"}, .outputs = {"C"}};
  static constexpr void attributes(auto visit) {
    visit("op", &Aligned::op);
    visit("axis", &Aligned::axis);
    visit("broadcast", &Aligned::broadcast);
  }
};

/// With one scale and bias for each group, not for each channel.
struct GroupNormalization {
  float epsilon = 0;
  std::int64_t num_groups = 0;
  static constexpr Schema schema{.domain = "opmap.legacy",
                                 .name = "GroupNormalization",
                                 .inputs = {same_type, "scale", "bias"},
                                 .outputs = {same_type}};
  static constexpr void attributes(auto visit) {
    visit("epsilon", &GroupNormalization::epsilon);
    visit("num_groups", &GroupNormalization::num_groups);
  }
};

/// Resize at 10, whose nearest pixel is the one below on an axis that grows and the one above on an axis that shrinks;
/// or Upsample, on which no axis shrinks.
struct Rescaled {
  std::string op;
  std::string mode;
  static constexpr Schema schema{
      .domain = "opmap.legacy", .name = "Rescaled", .inputs = {same_type, "scales"}, .outputs = {same_type}};
  static constexpr void attributes(auto visit) {
    visit("op", &Rescaled::op);
    visit("mode", &Rescaled::mode);
  }
};

/// Into parts that are promised to be equal.
struct Split {
  std::int64_t axis = 0;
  static constexpr Schema schema{
      .domain = "opmap.legacy", .name = "Split", .inputs = {same_type}, .outputs = {variadic(same_type)}};
  static constexpr void attributes(auto visit) { visit("axis", &Split::axis); }
};

inline Value add_by_name(BuilderBase& base, std::string_view op, const Attributes& attributes, const Values& inputs) {
  const OpDescriptor* descriptor = find_standard_descriptor(op);
  Arguments arguments;
  arguments.add(inputs);
  return base.add(*descriptor, make_op(*descriptor, attributes), arguments, 1)[0];
}

inline Replacement decompose(BuilderBase& base, Node<Flattened> node) {
  Builder<AnyOp> b(base);
  const Value x = node.input(0);
  const auto along = [&](std::int64_t axis, Value input) {
    return add_by_name(base, node->op, {{"axis", axis}}, {input});
  };
  if (x.has_rank()) {
    static_cast<void>(x.dim(node->axis));  // throws if there is no such axis
    const std::int64_t axis = node->axis < 0 ? node->axis + x.rank() : node->axis;
    const Shape tail(x.shape().begin() + axis, x.shape().end());
    if (std::all_of(tail.begin() + 1, tail.end(), [](const Dim& dim) { return dim == 1; })) return along(axis, x);
    // Here 0 can stand for the leading sizes, which any opset can say.
    if (const auto sizes = static_sizes(tail); sizes && element_count(*sizes) > 0) {
      Ints merged(static_cast<std::size_t>(axis), 0);
      Ints restored = merged;
      merged.push_back(static_cast<std::int64_t>(element_count(*sizes)));
      for (const std::int64_t size : *sizes) restored.push_back(size);
      return b(ops::Reshape{}, along(axis, b(ops::Reshape{}, x, merged)), restored);
    }
  }
  const Value rows = along(1, b(ops::Flatten{.axis = node->axis}, x));
  return b(ops::Reshape{.allowzero = 1}, rows, b(ops::Shape{}, x));
}

inline Replacement decompose(BuilderBase& base, Node<Aligned> node) {
  const Value a = node.input(0);
  Value aligned = node.input(1);
  Ints trailing;
  for (std::int64_t k = aligned.rank(); k < a.rank() - node->axis.value_or(1); ++k) trailing.push_back(k);
  if (!trailing.empty()) aligned = Builder<AnyOp>(base)(ops::Unsqueeze{}, aligned, trailing);
  return add_by_name(base, node->op, {}, {a, aligned});
}

inline Replacement decompose(BuilderBase& base, Node<GroupNormalization> node) {
  Builder<AnyOp> b(base);
  const Value x = node.input(0);
  const std::optional<std::int64_t> channels = x.has_rank() ? x.dim(1).constant() : std::nullopt;
  const Value group_size = channels ? b.constant(Tensor::list({*channels / node->num_groups}))
                                    : b(ops::Div{}, b(ops::Gather{}, b(ops::Shape{}, x), Ints{1}), node->num_groups);
  const auto per_channel = [&](Value per_group) {
    return b(ops::Reshape{}, b(ops::Expand{}, b(ops::Unsqueeze{}, per_group, Ints{1}), group_size), Ints{-1});
  };
  const Value scale = per_channel(node.input(1));
  const Value bias = per_channel(node.input(2));
  return b(ops::GroupNormalization{.epsilon = node->epsilon, .num_groups = node->num_groups}, x, scale, bias);
}

inline Replacement decompose(BuilderBase& base, Node<Rescaled> node) {
  Builder<AnyOp> b(base);
  const auto resize = [&](const char* rounding, Value x, Value scales) {
    const Attributes attributes{{"coordinate_transformation_mode", std::string("asymmetric")},
                                {"mode", node->mode},
                                {"nearest_mode", std::string(rounding)}};
    return add_by_name(base, "Resize", attributes, {x, none, scales});
  };
  const Value scales = node.input(1);
  if (node->op == "Upsample") return resize("floor", node.input(0), scales);
  const auto bounded = [&](const char* op, float (*bound)(float)) {
    const Value one = b.constant(Tensor::scalar(f32, 1));
    if (!scales.is_constant()) return add_by_name(base, op, {}, {scales, one});
    Floats factors = scales.constant().to_vector<float>();
    for (float& factor : factors) factor = bound(factor);
    return b.constant(Tensor::of(f32, scales.constant().shape(), factors));
  };
  const Value shrunk = resize("ceil", node.input(0), bounded("Min", [](float s) { return std::min(s, 1.0F); }));
  return resize("floor", shrunk, bounded("Max", [](float s) { return std::max(s, 1.0F); }));
}

inline Replacement decompose(BuilderBase& base, Node<Split> node) {
  Builder<AnyOp> b(base);
  const Value x = node.input(0);
  const auto count = static_cast<std::int64_t>(node.output_count());
  const Dim size = x.has_rank() ? x.dim(node->axis) : Dim::unknown();
  if (provably_differ(floor_div(size, count) * count, size))
    throw_invalid(size, " does not split into ", count, " equal parts");
  if (never_zero(x, size))
    return b.outputs(node.output_count(), ops::Split{.axis = node->axis, .num_outputs = count}, x);
  // ONNX Runtime 1.26 takes no `num_outputs` above the size.
  const Value sizes = b(ops::Gather{}, b(ops::Shape{}, x), Ints(node.output_count(), node->axis));
  return b.outputs(node.output_count(), ops::Split{.axis = node->axis}, x, b(ops::Div{}, sizes, count));
}

inline void infer_flattened(const void* op, Inference& node) {
  node.output().shape = node.shape(0);
  static_cast<void>(node.node().input(0).dim(op_cast<Flattened>(op).axis));  // throws if there is no such axis
}

template <class Op>
constexpr OpDescriptor legacy_descriptor(void (*infer)(const void*, Inference&) = &infer_by_reference) {
  OpDescriptor descriptor = make_descriptor<Op>();
  descriptor.infer = infer;
  descriptor.reference = [](BuilderBase& base, const AnyNode& node) { return decompose(base, Node<Op>(node)); };
  return descriptor;
}

inline constexpr OpDescriptor flattened = legacy_descriptor<Flattened>(&infer_flattened);
inline constexpr OpDescriptor aligned = legacy_descriptor<Aligned>();
inline constexpr OpDescriptor group_normalization = legacy_descriptor<GroupNormalization>();
inline constexpr OpDescriptor rescaled = legacy_descriptor<Rescaled>();
inline constexpr OpDescriptor split = legacy_descriptor<Split>();

/// The last opset that has the form for which the node stands.
inline int last_opset(const AnyNode& node) {
  if (const auto resize = node.as<Rescaled>()) return (*resize)->op == "Upsample" ? 9 : 10;
  return node.is<Aligned>() ? 6 : node.is<Flattened>() ? 12 : node.is<Split>() ? 17 : 20;
}

}  // namespace opmap::detail::legacy
