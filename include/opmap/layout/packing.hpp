#pragma once

// Conversions between ONNX's order and a layout: Transpose for a permutation, and these ops for a blocked one.

#include <algorithm>
#include <string>

#include "opmap/core/lists.hpp"
#include "opmap/graph/builder.hpp"
#include "opmap/layout/detail/format.hpp"
#include "opmap/ops/ops.hpp"

namespace opmap {
namespace layout {

/// From ONNX's order into a blocked format. The padding lanes are zeros.
struct Pack {
  std::string format{};  ///< A tag, such as "aBcd16b".
  static constexpr Schema schema{
      .domain = "opmap.layout", .name = "Pack", .inputs = {{"x", "T", {}}}, .outputs = {{"y", "T", {}}}};
  static constexpr void attributes(auto visit) { visit("format", &Pack::format, required); }
};

/// The reverse. It ignores what the padding lanes hold.
struct Unpack {
  std::string format{};
  Ints sizes{};  ///< In ONNX's order: those of the axes that are blocked or merged, and -1 for the others.
  static constexpr Schema schema{
      .domain = "opmap.layout", .name = "Unpack", .inputs = {{"x", "T", {}}}, .outputs = {{"y", "T", {}}}};
  static constexpr void attributes(auto visit) {
    visit("format", &Unpack::format, required);
    visit("sizes", &Unpack::sizes, required);
  }
};

/// pack(unpack(x)): the padding lanes become zeros again.
struct ClearPadding {
  std::string format{};
  Ints sizes{};
  static constexpr Schema schema{
      .domain = "opmap.layout", .name = "ClearPadding", .inputs = {{"x", "T", {}}}, .outputs = {{"y", "T", {}}}};
  static constexpr void attributes(auto visit) {
    visit("format", &ClearPadding::format, required);
    visit("sizes", &ClearPadding::sizes, required);
  }
};

}  // namespace layout

namespace detail::layouts {

inline constexpr std::string_view choose_layout_rule = "ChooseLayout";

template <class Holds>
constexpr bool any_port_layout(const Schema& schema, Holds holds) {
  const auto has_one = [&](const Port& port) { return !port.layout.is_plain() && holds(port.layout); };
  return any_of(schema.inputs, has_one) || any_of(schema.outputs, has_one);
}

constexpr bool has_permutations(const Schema& schema) { return any_port_layout(schema, is_permutation); }

constexpr bool has_blocks(const Schema& schema) {
  return any_port_layout(schema, [](const Layout& layout) { return !is_permutation(layout); });
}

constexpr bool has_layouts(const Schema& schema) { return has_permutations(schema) || has_blocks(schema); }

/// A weight is converted now, and keeps its name unless others read it too.
template <class Ops, class Op>
Value convert_by(Builder<Ops>& b, const Op& op, Value x) {
  if constexpr (Ops::template contains<Op>) {
    if (!x.is_constant() || b.purpose() != Purpose::rewrite) return b(op, x);
    return b.constant(b.compute(op, x).constant(), x);
  } else {
    throw_invalid("this layout needs ", Op::schema.name, " in `emits`");
  }
}

template <class Ops>
Value permute(Builder<Ops>& b, Value x, const Ints& perm) {
  return std::is_sorted(perm.begin(), perm.end()) ? x : convert_by(b, ops::Transpose{.perm = perm}, x);
}

inline Format format_for(const Layout& layout, Value x) {
  const bool knows_rank = x.has_rank() || layout.batched;
  return {layout, knows_rank ? x.shape().size() : layout.axes.size(), x.dtype()};
}

/// A Reshape that keeps the rank, where 0 copies each of the other sizes, however dynamic.
Value resize_axes(auto& b, Value x, std::int64_t first, const Ints& sizes) {
  Ints target(x.shape().size(), 0);
  std::copy(sizes.begin(), sizes.end(), target.begin() + first);
  return b(ops::Reshape{}, x, target);
}

inline Ints axes_after(std::int64_t first, std::int64_t count) {
  Ints axes;
  for (std::int64_t k = 1; k <= count; ++k) axes.push_back(first + k);
  return axes;
}

Value split_axis(auto& b, Value x, std::int64_t axis, const Ints& sizes) {
  return resize_axes(b, b(ops::Unsqueeze{}, x, axes_after(axis, std::ssize(sizes) - 1)), axis, sizes);
}

Value merge_axes(auto& b, Value x, std::int64_t first, const Ints& sizes) {
  Ints merged(sizes.size(), 1);
  merged[0] = static_cast<std::int64_t>(element_count(sizes));
  return b(ops::Squeeze{}, resize_axes(b, x, first, merged), axes_after(first, std::ssize(sizes) - 1));
}

/// The steps between a tensor and its stored form.
struct Packing {
  Format format;
  Ints sizes;

  [[nodiscard]] std::int64_t size(std::int64_t axis) const { return sizes[static_cast<std::size_t>(axis)]; }
  [[nodiscard]] std::int64_t extent(std::int64_t axis) const { return *format.extent(axis, size(axis)).constant(); }

  /// From the tensor in which each cut axis is followed by its lanes.
  [[nodiscard]] Ints perm() const {
    const auto place = [&](std::int64_t axis) {
      return axis + std::count_if(format.cuts.begin(), format.cuts.end(), [&](auto cut) { return cut.axis < axis; });
    };
    Ints places;
    for (const std::int64_t axis : format.order) places.push_back(place(axis));
    for (const Format::Cut& cut : format.cuts) places.push_back(place(cut.axis) + 1);
    return places;
  }

  [[nodiscard]] Ints merged_extents() const {
    Ints extents(format.order.begin(), format.order.begin() + format.merged);
    for (std::int64_t& axis : extents) axis = extent(axis);
    return extents;
  }
};

}  // namespace detail::layouts

/// `x`, which is in ONNX's order, in a layout. Emits Transpose, or layout::Pack for a blocked layout.
template <class Ops>
Value to_layout(Builder<Ops>& b, Value x, const Layout& layout) {
  if (!x || layout.is_plain()) return x;
  const detail::layouts::Format format = detail::layouts::format_for(layout, x);
  if (format.only_permutes()) return detail::layouts::permute(b, x, format.order);
  static_cast<void>(format.hidden_sizes(x.shape()));
  return detail::layouts::convert_by(b, layout::Pack{to_string(format)}, x);
}

/// The reverse. Emits Transpose, or layout::Unpack, which needs the `shape` in ONNX's order. Of that, only the blocked
/// and merged axes count.
template <class Ops>
Value from_layout(Builder<Ops>& b, Value stored, const Layout& layout, const Shape& shape = {}) {
  using namespace detail::layouts;
  if (!stored || layout.is_plain()) return stored;
  if (is_permutation(layout)) return permute(b, stored, query::inverse_of(format_for(layout, stored).order));
  const Format format(layout, shape.size(), stored.dtype());
  return convert_by(b, layout::Unpack{to_string(format), format.hidden_sizes(shape)}, stored);
}

template <>
struct Infer<layout::Pack> {
  static void apply(const layout::Pack& pack, Inference& node) {
    const auto format = detail::layouts::parse_format(pack.format);
    if (std::ssize(node.shape(0)) != format.rank()) throw_invalid("the format has rank ", format.rank());
    node.output().shape = format.stored_shape(node.shape(0));
  }
};

template <>
struct Infer<layout::Unpack> {
  static void apply(const layout::Unpack& unpack, Inference& node) {
    node.output().shape = detail::layouts::parse_format(unpack.format).logical_shape(node.shape(0), unpack.sizes);
  }
};

template <>
struct Decomposition<layout::Pack> {
  using emits = OpSet<ops::Pad, ops::Unsqueeze, ops::Reshape, ops::Transpose, ops::Squeeze>;

  static Replacement apply(auto& b, Node<layout::Pack> pack) {
    using namespace detail::layouts;
    Value x = pack.input(0);
    const Format format = parse_format(pack->format);
    const Packing steps{format, format.hidden_sizes(x.shape())};
    Ints pads(2 * format.order.size(), 0);
    for (const auto& [axis, lanes] : format.cuts)
      pads[static_cast<std::size_t>(format.rank() + axis)] = (steps.extent(axis) * lanes) - steps.size(axis);
    if (format.has_padding(steps.sizes)) x = b(ops::Pad{}, x, pads);
    for (std::int64_t axis = format.rank(); axis-- > 0;) {
      if (format.lanes(axis) > 0) x = split_axis(b, x, axis, {steps.extent(axis), format.lanes(axis)});
    }
    x = b(ops::Transpose{.perm = steps.perm()}, x);
    return format.merged > 0 ? merge_axes(b, x, 0, steps.merged_extents()) : x;
  }
};

template <>
struct Decomposition<layout::Unpack> {
  using emits = OpSet<ops::Unsqueeze, ops::Reshape, ops::Transpose, ops::Squeeze, ops::Slice>;

  static Replacement apply(auto& b, Node<layout::Unpack> unpack) {
    using namespace detail::layouts;
    Value x = unpack.input(0);
    const Format format = parse_format(unpack->format);
    const Packing steps{format, unpack->sizes};
    if (format.merged > 0) x = split_axis(b, x, 0, steps.merged_extents());
    x = b(ops::Transpose{.perm = query::inverse_of(steps.perm())}, x);
    for (std::int64_t axis = 0; axis < format.rank(); ++axis) {
      const std::int64_t lanes = format.lanes(axis);
      if (lanes == 0) continue;
      x = merge_axes(b, x, axis, {steps.extent(axis), lanes});
      if (steps.size(axis) % lanes != 0) x = b(ops::Slice{}, x, Ints{0}, Ints{steps.size(axis)}, Ints{axis});
    }
    return x;
  }
};

template <>
struct Decomposition<layout::ClearPadding> {
  using emits = OpSet<layout::Pack, layout::Unpack>;

  static Replacement apply(auto& b, Node<layout::ClearPadding> clear) {
    return b(layout::Pack{clear->format}, b(layout::Unpack{clear->format, clear->sizes}, clear.input(0)));
  }
};

}  // namespace opmap
