#pragma once

// How each op that takes any layout is rewritten for one.

#include <algorithm>
#include <variant>

#include "opmap/core/lists.hpp"
#include "opmap/graph/queries.hpp"
#include "opmap/layout/detail/mover.hpp"
#include "opmap/rules/simplify/operands.hpp"

namespace opmap::detail::layouts {

inline Replacement move_elementwise(Mover& m) {
  const Value y = m.node.output();
  if (is_any<ops::Div, ops::Mod, ops::Pow>(m.node) && !is_float(y.dtype()) &&
      m.format.has_padding(m.format.hidden_sizes(y.shape())))
    return refuse("it would divide the padding by zero");
  for (std::size_t k = 0; k < m.inputs.size(); ++k) m.broadcast(k);
  return m.finish(true);
}

/// Pieces of a blocked axis are whole blocks if all but the last are aligned. Then the last one has the padding.
inline Ints blocks_of_pieces(const Values& pieces, std::int64_t axis, const Format& format) {
  Ints counts;
  for (const Value piece : pieces) {
    const std::int64_t size = format.hidden_sizes(piece.shape())[static_cast<std::size_t>(axis)];
    if (counts.size() + 1 < pieces.size() && size % format.lanes(axis) != 0)
      throw_unsupported("a piece ends within a block");
    counts.push_back(*format.extent(axis, size).constant());
  }
  return counts;
}

inline Replacement move_concat(Mover& m) {
  const std::int64_t axis = m.axis_attribute();
  if (m.format.hides(axis)) blocks_of_pieces(m.inputs, axis, m.format);
  for (std::size_t k = 0; k < m.inputs.size(); ++k) m.convert(k);
  m.set_attribute("axis", m.format.position(axis));
  return m.finish(true);
}

inline Replacement move_split(Mover& m) {
  const std::int64_t axis = m.axis_attribute();
  m.convert(0);
  if (m.format.hides(axis)) {
    const Ints counts = blocks_of_pieces(m.node.outputs(), axis, m.format);
    if (m.node.input(1))
      m.set_input(1, counts, none);
    else if (!all_equal(counts, counts[0]))
      return refuse("its pieces would differ in size");
  }
  m.set_attribute("axis", m.format.position(axis));
  return m.finish(true);
}

inline Replacement move_along_axis(Mover& m, bool keeps_zeros) {
  m.set_attribute("axis", m.stored_axis(m.axis_attribute()));
  m.convert(0);
  return m.finish(keeps_zeros);
}

/// `axes` is the position of the input that lists them.
inline Replacement move_listed_axes(Mover& m, std::size_t axes, bool keeps_zeros) {
  m.set_input(axes, m.stored_axes(constant_ints(m.node.input(axes))), m.node.input(axes));
  m.convert(0);
  return m.finish(keeps_zeros);
}

/// An op that works along the axes which this attribute or input names.
inline Replacement move_by_trait(Mover& m, std::string_view along) {
  if (const auto input = port_position(m.node.schema().inputs, along))
    return move_listed_axes(m, *input, m.node.is<ops::CumSum>());
  const Attributes attributes = m.node.attributes();
  const AttributeValue* named = find_attribute(attributes, along);
  if (const auto* axis = std::get_if<std::int64_t>(named))
    m.set_attribute(along, m.stored_axis(*axis));
  else if (const auto* axes = std::get_if<Ints>(named); axes != nullptr && !axes->empty())
    m.set_attribute(along, m.stored_axes(*axes));
  else
    return refuse("its axes are not given");
  m.convert(0);
  return m.finish(false);
}

inline Replacement move_slice(Mover& m) {
  if (m.node.input(3)) return move_listed_axes(m, 3, true);
  const auto count = m.node.input(1).dim(0).constant();
  if (!count) return refuse("its axes are unknown");
  m.set_input(3, m.stored_axes(axis_range(0, *count)), m.node.input(1));
  m.convert(0);
  return m.finish(true);
}

inline Replacement move_pad(Mover& m) {
  const Value fill = m.node.input(2);
  const bool keeps_zeros = !fill || (fill.is_constant() && Site::is_zero(fill.constant()));
  if (m.node.input(3)) return move_listed_axes(m, 3, keeps_zeros);
  m.reorder_entries(1, 2, 0);
  m.convert(0);
  return m.finish(keeps_zeros);
}

inline Replacement move_tile(Mover& m) {
  m.reorder_entries(1, 1, 1);
  m.convert(0);
  return m.finish(true);
}

/// With Quirk::resizes_only_images, a runtime still takes the nearest element along any axes.
inline Replacement move_resize(Mover& m, const ops::Resize& resize) {
  const Value x = m.node.input(0);
  const Value scales = m.node.input(2);
  Ints listed = resize.axes.value_or(axis_range(0, x.rank()));
  for (std::int64_t& axis : listed) axis = positive_axis(axis, x.rank());
  // A scale of 1.1 may keep a size too, but runtimes look at the scale.
  const auto is_scaled = [&](std::int64_t axis) {
    const auto k = static_cast<std::size_t>(std::find(listed.begin(), listed.end(), axis) - listed.begin());
    if (scales.is_constant() && k < scales.constant().size()) return scales.constant().at(k) != 1;
    return k < listed.size() && resize.keep_aspect_ratio_policy != "stretch";
  };
  const auto is_kept = [&](std::size_t position) {
    const std::int64_t axis = m.format.order[position];
    return !is_scaled(axis) && same_size(x, x.dim(axis), m.node.output().dim(axis));
  };
  const bool is_image = m.format.only_permutes() && m.format.rank() == 4 && is_kept(0) && (is_kept(1) || is_kept(3));
  if (resize.coordinate_transformation_mode.starts_with("tf_") || resize.antialias != 0)
    return refuse("it crops or filters, which is done only in ONNX's order");
  const bool is_common = resize.mode == "nearest" || (resize.mode == "linear" && is_image && is_float(x.dtype()));
  if (!is_common && (!m.format.only_permutes() || m.b.has_quirk(Quirk::resizes_only_images)))
    return refuse("the runtime lacks this mode in other layouts");
  if (resize.axes) {
    m.set_attribute("axes", m.stored_axes(*resize.axes));
  } else {
    if (!m.format.only_permutes() && m.node.input(3)) return refuse("its sizes count channels");
    m.inputs[1] = none;  // only cropping reads it
    m.reorder_entries(2, 1, 1);
    m.reorder_entries(3, 1, 1);
  }
  m.convert(0);
  return m.finish(true);
}

/// Where the axes are dropped, those that are left go back into ONNX's order.
inline Replacement finish_reduction(Mover& m, const Ints& axes) {
  m.convert(0);
  const Value y = m.node.output();
  if (y.rank() == m.format.rank()) {
    const auto has_elements = [&](std::int64_t axis) { return never_zero(y, m.node.input(0).dim(axis)); };
    return m.finish(is_any<ops::ReduceSum, ops::ReduceMean, ops::ReduceMax, ops::ReduceMin>(m.node) &&
                    all_of(axes, has_elements));
  }
  if (!m.format.only_permutes()) return refuse("it drops axes of a blocked tensor");
  Ints left;
  for (const std::int64_t axis : m.format.order) {
    const auto is_before = [&](std::int64_t dropped) { return dropped < axis; };
    if (count_of(axes, axis) == 0) left.push_back(axis - std::count_if(axes.begin(), axes.end(), is_before));
  }
  if (!std::is_sorted(left.begin(), left.end())) m.note_adapted(y);
  return permute(m.b, m.add()[0], inverse_of(left));
}

inline Replacement move_reduction(Mover& m) {
  const Ints axes = m.node.input(1) ? constant_axes(m.node.input(1), m.format.rank()) : Ints();
  if (axes.empty())
    return m.format.only_permutes() ? finish_reduction(m, axis_range(0, m.format.rank()))
                                    : refuse("it would reduce the padding");
  m.set_input(1, m.stored_axes(axes), none);
  return finish_reduction(m, axes);
}

inline Replacement move_arg_extreme(Mover& m) {
  m.set_attribute("axis", m.stored_axis(m.axis_attribute()));
  return finish_reduction(m, {m.axis_attribute()});
}

inline Replacement move_quantization(Mover& m) {
  const Value scale = m.node.input(1);
  if (scale.rank() > 1) return refuse("it is quantized in blocks");
  if (scale.rank() == 1 && scale.dim(0) != 1) return move_along_axis(m, false);
  m.convert(0);
  return m.finish(false);
}

/// It takes all axes from one on, which must still be the last.
inline Replacement move_layer_norm(Mover& m) {
  const std::int64_t first = m.axis_attribute();
  const Ints axes = m.stored_axes(axis_range(first, m.format.rank()));
  if (!m.format.only_permutes() || *std::min_element(axes.begin(), axes.end()) != first)
    return refuse("its axes would not be the last");
  for (std::size_t k = 1; k < m.inputs.size(); ++k) {
    if (m.inputs[k].constant().rank() > axes.size()) return refuse("its weights have further axes");
    m.broadcast(k);
    if (m.inputs[k].rank() < std::ssize(axes) && m.inputs[k].constant().size() > 1)
      return refuse("its weights would not have the shape of its axes");
  }
  m.convert(0);
  return m.finish(false);
}

inline Replacement move_shape(Mover& m, const ops::Shape& op) {
  const std::int64_t rank = m.format.rank();
  const auto bound = [&](std::int64_t axis) {
    return std::clamp<std::int64_t>(axis < 0 ? axis + rank : axis, 0, rank);
  };
  const Ints hidden = m.format.hidden_sizes(m.node.input(0).shape());
  m.convert(0);
  Value sizes = m.b(ops::Shape{}, m.inputs[0]);
  Ints picks = axis_range(bound(op.start), bound(op.end.value_or(rank)));
  if (any_of(picks, [&](std::int64_t axis) { return m.format.hides(axis); })) sizes = m.b(ops::Concat{}, sizes, hidden);
  for (std::int64_t& axis : picks) axis = m.format.hides(axis) ? m.inputs[0].rank() + axis : m.format.position(axis);
  return m.b(ops::Gather{}, sizes, picks);
}

inline bool is_reduction(const AnyNode& node) {
  return is_any<ops::ReduceSum, ops::ReduceMean, ops::ReduceMax, ops::ReduceMin, ops::ReduceProd, ops::ReduceL1,
                ops::ReduceL2, ops::ReduceLogSum, ops::ReduceLogSumExp, ops::ReduceSumSquare>(node);
}

/// The node in a layout, between conversions. `move` receives what it has converted.
inline Replacement move_node(BuilderBase& base, const AnyNode& node, const Layout& layout, const Site* site,
                             Move& move) {
  if (node.schema().random || node.body_count() > 0 || has_layouts(node.schema()) || !node.output())
    return refuse("its layout is fixed");
  const Value leader = node.schema().elementwise ? node.output() : node.input(0);
  if (is_ranked_tensor(leader) && !fits_rank(layout, leader.shape().size())) return refuse("it has another rank");
  Mover m(base, node, layout, site, move);
  if (node.schema().elementwise || node.is<ops::Identity>()) return move_elementwise(m);
  if (node.is<ops::Concat>()) return move_concat(m);
  if (node.is<ops::Split>()) return move_split(m);
  if (node.is<ops::Slice>()) return move_slice(m);
  if (node.is<ops::Pad>()) return move_pad(m);
  if (node.is<ops::Tile>()) return move_tile(m);
  if (node.is<ops::Gather>() && node.input(1).rank() == 1) return move_along_axis(m, true);
  if (const std::string_view along = node.schema().traits.along; !along.empty()) return move_by_trait(m, along);
  if (is_reduction(node)) return move_reduction(m);
  if (is_any<ops::ArgMax, ops::ArgMin>(node)) return move_arg_extreme(m);
  if (is_any<ops::QuantizeLinear, ops::DequantizeLinear>(node)) return move_quantization(m);
  if (is_any<ops::LayerNormalization, ops::RMSNormalization>(node)) return move_layer_norm(m);
  if (const auto resize = node.as<ops::Resize>()) return move_resize(m, **resize);
  if (const auto shape = node.as<ops::Shape>()) return move_shape(m, **shape);
  return refuse("its layout is fixed");
}

}  // namespace opmap::detail::layouts
