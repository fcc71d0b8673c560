#pragma once

// Sequences and optionals. The shape of a sequence holds for each of its tensors, except that a size with an unnamed
// symbol says nothing: it may differ from tensor to tensor.

#include "opmap/graph/shape_guards.hpp"
#include "opmap/ops/detail/infer/contents.hpp"

namespace opmap::detail::shape_rules {

inline bool is_sequence(const Type& type) {
  return type.kind == Type::Kind::sequence || type.kind == Type::Kind::optional_sequence;
}

inline Type as_kind(Type type, Type::Kind kind) {
  type.kind = kind;
  type.contents.reset();
  return type;
}

/// The type of any one tensor of a sequence.
inline Type element_type(const Type& sequence) {
  Type type = as_kind(sequence, Type::Kind::tensor);
  for (std::size_t k = 0; type.shape && k < type.shape->size(); ++k) {
    if (newest_unnamed((*type.shape)[k]) != 0) (*type.shape)[k] = Dim::unknown();
  }
  return type;
}

/// Keeps what `dims` has in common with `also`, and tells whether anything was lost.
inline bool widen(const Symbols& symbols, std::optional<Dims>& dims, const std::optional<Dims>& also) {
  if (!dims) return false;
  if (!also || also->size() != dims->size()) {
    dims.reset();
    return true;
  }
  bool lost = false;
  for (std::size_t k = 0; k < dims->size(); ++k) {
    if ((*dims)[k].is_unknown() || symbols.equal((*dims)[k], (*also)[k])) continue;
    (*dims)[k] = Dim::unknown();
    lost = true;
  }
  return lost;
}

inline DType common_dtype(DType a, DType b, std::string_view what) {
  if (a != b && a != DType::unknown && b != DType::unknown)
    throw_invalid(what, " must be equal, but are ", a, " and ", b);
  return a != DType::unknown ? a : b;
}

template <class Op>
bool is_made_by(Value value) {
  return value.producer() && value.producer()->is<Op>();
}

/// The element of a tensor that has only one.
inline Dim only_element(Value value) {
  if (value.is_constant() && value.constant().size() == 1 && has_contents(value.dtype())) {
    return value.constant().at<std::int64_t>(0);
  }
  const std::optional<Dims>& contents = value.type().contents;
  return contents && contents->size() == 1 ? (*contents)[0] : Dim::unknown();
}

/// Known if no condition can end the loop early. Its body must be typed.
inline Dim trip_count(const AnyNode& loop) {
  const Store& body = *Access::data(loop).bodies[0].store;
  if (!loop.input(0) || body.output_count() == 0 || only_element(Value(body, body.output(0))) != 1 ||
      (loop.input(1) && only_element(loop.input(1)) != 1)) {
    return Dim::unknown();
  }
  return larger(symbols_of(loop.input(0)), only_element(loop.input(0)), 0);
}

/// A sequence, traced back through the ops that change its length by a known amount.
struct Grown {
  Value origin;
  Dim by = 0;
};

inline Grown trace_growth(Value sequence, int& steps) {
  Grown grown{sequence};
  for (; grown.origin.producer() && steps > 0; --steps) {
    const AnyNode node = *grown.origin.producer();
    if (node.is<ops::SequenceInsert>() || node.is<ops::SequenceErase>()) {
      grown = {node.input(0), grown.by + (node.is<ops::SequenceInsert>() ? 1 : -1)};
    } else if (node.is<ops::Identity>() || node.is<ops::SequenceMap>()) {
      grown.origin = node.input(0);
    } else if (node.is<ops::Loop>()) {
      std::size_t index = 0;
      while (node.output(index) != grown.origin) ++index;
      const Store& body = *Access::data(node).bodies[0].store;
      if (!node.input(index + 2) || index + 2 >= body.inputs().size() || index + 1 >= body.output_count()) break;
      const Grown each = trace_growth(Value(body, body.output(index + 1)), --steps);
      if (each.origin != Value(body, body.inputs()[index + 2]) || !each.by.is_constant()) break;
      grown = {node.input(index + 2), grown.by + product({each.by, trip_count(node)})};
    } else {
      break;
    }
  }
  return grown;
}

inline Dim split_count(const Node<ops::SplitToSequence>& node) {
  const Value split = node.input(1);
  if (!node.input(0).has_rank() || (split && !split.has_rank())) return Dim::unknown();
  const Dim& size = node.input(0).dim(node->axis);
  return !split ? size : split.rank() == 0 ? ceil_div(size, only_element(split)) : split.dim(0);
}

inline Dim sequence_length(Value sequence) {
  int steps = 64;
  const auto [origin, growth] = trace_growth(sequence, steps);
  if (is_made_by<ops::SequenceEmpty>(origin)) return growth;
  if (is_made_by<ops::SequenceConstruct>(origin)) return growth + origin.producer()->input_count();
  if (is_made_by<ops::SplitToSequence>(origin))
    return growth + split_count(Node<ops::SplitToSequence>(*origin.producer()));
  return Dim::unknown();
}

inline void infer(const ops::SequenceEmpty& op, Inference& node) {
  node.output() = as_kind(Type(op.dtype.value_or(f32)), Type::Kind::sequence);
}

inline void infer(const ops::SequenceConstruct&, Inference& node) {
  Type type = as_kind(node.input(0), Type::Kind::sequence);
  for (std::size_t k = 1; k < node.input_count(); ++k) widen(node.symbols(), type.shape, node.input(k).shape);
  node.output() = std::move(type);
}

inline void infer(const ops::SequenceInsert&, Inference& node) {
  Type type = as_kind(node.input(1), Type::Kind::sequence);
  type.dtype = common_dtype(node.input(0).dtype, type.dtype, "the dtypes of the sequence and the tensor");
  if (!is_made_by<ops::SequenceEmpty>(node.node().input(0))) {
    widen(node.symbols(), type.shape, element_type(node.input(0)).shape);
  }
  node.output() = std::move(type);
}

inline void infer(const ops::SequenceErase&, Inference& node) {
  node.output() = as_kind(node.input(0), Type::Kind::sequence);
}

inline void infer(const ops::SequenceAt&, Inference& node) { node.output() = element_type(node.input(0)); }

inline void infer(const ops::SequenceLength&, Inference& node) {
  node.output().shape = Shape();
  const Dim length = sequence_length(node.node().input(0));
  set_contents(node, Dims{length.is_unknown() ? node.fresh() : length});
}

inline void infer(const ops::ConcatFromSequence& op, Inference& node) {
  node.output().dtype = node.input(0).dtype;
  const std::optional<Shape> each = element_type(node.input(0)).shape;
  if (!each) return;
  const Dim length = sequence_length(node.node().input(0));
  const std::size_t axis = axis_in(op.axis, each->size() + (op.new_axis != 0 ? 1 : 0));
  node.output().shape =
      op.new_axis != 0 ? spliced(*each, axis, 0, {length}) : spliced(*each, axis, 1, {length * (*each)[axis]});
}

inline void normalize(ops::ConcatFromSequence& op, Normalization& node) {
  normalize_axis(op.axis, node.shape(0).size() + (op.new_axis != 0 ? 1 : 0));
}

/// The size of every piece, if all have the same.
inline Dim piece_size(Inference& node, const Dim& size) {
  const std::optional<Dims> split = listed(node, 1);
  if (!split || split->empty()) return Dim::unknown();
  const Dim& first = (*split)[0];
  if (!node.shape(1).empty()) return *split == Dims(split->size(), first) ? first : Dim::unknown();
  node.require_at_least(first, 1, "a scalar 'split'");
  return floor_div(size, first) * first == size ? first : Dim::unknown();
}

inline void infer(const ops::SplitToSequence& op, Inference& node) {
  node.output() = as_kind(Type(node.input(0).dtype), Type::Kind::sequence);
  const Shape& shape = node.shape(0);
  const std::size_t axis = axis_in(op.axis, shape.size());
  if (!node.has_input(1)) {
    node.output().shape = spliced(shape, axis, 1, op.keepdims != 0 ? Dims{Dim(1)} : Dims());
  } else if (op.keepdims != 0 || !node.shape(1).empty()) {  // otherwise ONNX Runtime drops the axis, and ONNX does not
    node.output().shape = spliced(shape, axis, 1, as_sizes(node, {piece_size(node, shape[axis])}));
  }
}

inline void infer(const ops::Optional& op, Inference& node) {
  require_that(node.has_input(0) || op.type.has_value(), "it needs an input or a type");
  if (!node.has_input(0) || node.input(0).kind == Type::Kind::unknown) return;
  node.output() =
      as_kind(node.input(0), is_sequence(node.input(0)) ? Type::Kind::optional_sequence : Type::Kind::optional_tensor);
}

inline void infer(const ops::OptionalGetElement&, Inference& node) {
  if (node.input(0).kind == Type::Kind::unknown || node.input(0).kind == Type::Kind::other) return;
  node.output() = as_kind(node.input(0), is_sequence(node.input(0)) ? Type::Kind::sequence : Type::Kind::tensor);
}

inline void infer(const ops::OptionalHasElement&, Inference& node) { node.output().shape = Shape(); }

}  // namespace opmap::detail::shape_rules
