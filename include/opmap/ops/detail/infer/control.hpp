#pragma once

// Ops with subgraphs. A symbol that is born in a body stands for a size in one run of it, so it never gets out.

#include <algorithm>
#include <set>
#include <string>
#include <utility>

#include "opmap/ops/detail/infer/sequence.hpp"

namespace opmap::detail::shape_rules {

/// The symbols of a node's inputs and captures: those that mean the same in every run of its bodies.
class OuterSymbols {
 public:
  explicit OuterSymbols(const AnyNode& node) {
    for (const Operand& operand : Access::data(node).operands) {
      if (operand.value == no_value) continue;
      const Type& type = Access::store(node).value(operand.value).type;
      add(is_sequence(type) ? element_type(type).shape : type.shape);
      add(type.contents);
    }
  }

  /// What the type of a value in a body says outside it.
  [[nodiscard]] Type seen_outside(Type type) const {
    hide_inner(type.shape);
    hide_inner(type.contents);
    return type;
  }

 private:
  using Key = std::pair<std::int64_t, std::string>;

  static Key key_of(const Dim& symbol) { return {newest_unnamed(symbol), symbol.symbol_name().value_or("")}; }

  void add(const std::optional<Dims>& dims) {
    for (std::size_t k = 0; dims && k < dims->size(); ++k) {
      for (const Dim& symbol : symbols_in((*dims)[k])) keys_.insert(key_of(symbol));
    }
  }

  void hide_inner(std::optional<Dims>& dims) const {
    for (std::size_t k = 0; dims && k < dims->size(); ++k) {
      for (const Dim& symbol : symbols_in((*dims)[k])) {
        if (!keys_.contains(key_of(symbol))) (*dims)[k] = Dim::unknown();
      }
    }
  }

  std::set<Key> keys_;
};

/// Types a body. Each unknown size of an input gets a symbol, and an unknown dtype is taken from its declaration.
inline std::vector<Type> type_body(Inference& node, std::size_t index, std::vector<Type> inputs) {
  Store& body = node.body(index);
  for (std::size_t k = 0; k < std::min(inputs.size(), body.input_terminals.size()); ++k) {
    Type& type = inputs[k];
    const Type& declared = body.input_terminals[k].declared;
    if (type.kind == Type::Kind::unknown || declared.kind == Type::Kind::optional_tensor ||
        declared.kind == Type::Kind::optional_sequence) {
      type.kind = declared.kind;
    }
    if (type.dtype == DType::unknown) type.dtype = declared.dtype;
    for (std::size_t axis = 0; type.shape && axis < type.shape->size(); ++axis) {
      if ((*type.shape)[axis].is_unknown()) (*type.shape)[axis] = node.fresh();
    }
  }
  std::vector<Type> outputs = infer_body(body, std::move(inputs));
  const OuterSymbols outer(node.node());
  for (Type& output : outputs) output = outer.seen_outside(std::move(output));
  return outputs;
}

inline void require_outputs(Inference& node, std::size_t given) {
  node.require_equal(node.output_count(), given, "the numbers of outputs that it has and that its subgraph gives");
}

inline void infer(const ops::If&, Inference& node) {
  const std::vector<Type> then_types = type_body(node, 0, {});
  const std::vector<Type> else_types = type_body(node, 1, {});
  require_outputs(node, then_types.size());
  require_outputs(node, else_types.size());
  const Dim condition = single(node, 0);
  for (std::size_t k = 0; k < then_types.size(); ++k) {
    Type type = condition == 0 ? else_types[k] : then_types[k];
    const Type& other = condition == 0 ? then_types[k] : else_types[k];
    if (type.kind == Type::Kind::unknown) type.kind = other.kind;
    type.dtype = common_dtype(type.dtype, other.dtype, "the dtypes that the branches give");
    if (!condition.is_constant()) {
      widen(node.symbols(), type.shape, other.shape);
      widen(node.symbols(), type.contents, other.contents);
    }
    if (!type.shape || !small_count(*type.shape)) type.contents.reset();
    node.output(k) = std::move(type);
  }
}

/// Whether loops are nested `depth` deep in a graph.
inline bool nests_loops(const Store& store, int depth) {
  if (depth == 0) return true;
  for (const NodeId id : store.node_ids()) {
    const AnyNode node(store, id);
    const bool repeats = node.is<ops::Loop>() || node.is<ops::Scan>();
    for (const BodyData& body : store.node(id).bodies) {
      if (nests_loops(*body.store, depth - (repeats ? 1 : 0))) return true;
    }
  }
  return false;
}

/// Types a body whose first `count` outputs feed its inputs from `first` on, and widens those inputs until they hold
/// for every iteration. That takes five passes at most; and since passes multiply, only the three innermost levels
/// of loops start from more than dtypes.
inline std::vector<Type> type_repeated_body(Inference& node, std::vector<Type>& inputs, std::size_t first,
                                            std::size_t count) {
  constexpr int last_pass = 4;
  if (node.body(0).output_count() < count) {
    throw_invalid("its subgraph must give back ", count, " values, but has ", node.body(0).output_count(), " outputs");
  }
  for (int pass = nests_loops(node.body(0), 3) ? last_pass : 0;; ++pass) {
    for (std::size_t k = first; k < first + count && pass >= last_pass - 1; ++k) {
      Type& type = inputs[k];
      type.shape = type.shape && pass < last_pass ? std::optional(unknown_dims(type.shape->size())) : std::nullopt;
      type.contents.reset();
    }
    std::vector<Type> outputs = type_body(node, 0, inputs);
    bool widened = false;
    for (std::size_t k = 0; k < count; ++k) {
      Type& type = inputs[first + k];
      type.dtype =
          common_dtype(type.dtype, outputs[k].dtype, "the dtypes of a carried value before and after the body");
      widened = widen(node.symbols(), type.shape, outputs[k].shape) || widened;
      widened = widen(node.symbols(), type.contents, outputs[k].contents) || widened;
    }
    if (!widened) return outputs;
  }
}

/// The type with which a carried value enters a loop.
inline Type carried_type(const Type& type) { return as_kind(is_sequence(type) ? element_type(type) : type, type.kind); }

/// The iteration number and the condition have one element, and rank 1 if the body declares so.
inline Type loop_control_type(const Store& body, std::size_t index, DType dtype, const Dim& element) {
  const bool is_list = index < body.input_terminals.size() && body.input_terminals[index].declared.shape &&
                       body.input_terminals[index].declared.shape->size() == 1;
  Type type(dtype, is_list ? Shape{Dim(1)} : Shape());
  type.contents = Dims{element};
  return type;
}

/// Any shape holds for an empty sequence. This gives each the shape of what the body adds to it.
inline bool guess_empty_sequences(Inference& node, std::vector<Type>& inputs) {
  const Store& body = node.body(0);
  bool guessed = false;
  for (std::size_t k = 2; k < inputs.size(); ++k) {
    const Value result(body, body.output(k - 1));
    if (!is_made_by<ops::SequenceEmpty>(node.node().input(k)) || !is_made_by<ops::SequenceInsert>(result)) continue;
    inputs[k].shape = element_type(OuterSymbols(node.node()).seen_outside(result.producer()->input(1).type())).shape;
    guessed = guessed || inputs[k].shape;
  }
  return guessed;
}

/// The type of one output of every iteration, stacked along `axis`.
inline Type stacked_type(Inference& node, Type each, const Dim& count, std::int64_t axis) {
  each = as_kind(std::move(each), Type::Kind::tensor);
  if (!each.shape) return each;
  if (!node.symbols().positive(count)) {  // without an iteration, a runtime knows only the constant sizes
    for (Dim& size : *each.shape) size = size.is_constant() ? size : Dim::unknown();
  }
  each.shape = spliced(*each.shape, axis_in(axis, each.shape->size() + 1), 0, {count});
  return each;
}

inline void infer(const ops::Loop&, Inference& node) {
  const Store& body = node.body(0);
  std::vector<Type> inputs{loop_control_type(body, 0, i64, node.fresh()), loop_control_type(body, 1, boolean, 1)};
  if (node.has_input(1) && node.input(1).shape != inputs[1].shape) inputs[1] = Type(boolean);
  for (std::size_t k = 2; k < node.input_count(); ++k) inputs.push_back(carried_type(node.input(k)));
  const std::size_t carried = inputs.size() - 2;
  std::vector<Type> outputs = type_repeated_body(node, inputs, 1, carried + 1);
  if (!nests_loops(body, 2) && guess_empty_sequences(node, inputs)) {
    outputs = type_repeated_body(node, inputs, 1, carried + 1);
  }
  require_outputs(node, outputs.size() - 1);
  Dim trips = trip_count(node.node());
  if (trips.is_unknown()) trips = node.fresh();
  for (std::size_t k = 0; k + 1 < outputs.size(); ++k) {
    const Type& result = outputs[k + 1];
    node.output(k) =
        k >= carried ? stacked_type(node, result, trips, 0)
                     : as_kind(inputs[k + 2], result.kind != Type::Kind::unknown ? result.kind : inputs[k + 2].kind);
  }
}

inline Ints scan_list(std::string_view name, const std::optional<Ints>& values, std::size_t count) {
  if (values) require_count(name, values->size(), count);
  return values.value_or(Ints(count, 0));
}

inline void infer(const ops::Scan& op, Inference& node) {
  const auto scanned = static_cast<std::size_t>(bounded("num_scan_inputs", op.num_scan_inputs, 1));
  require_that(scanned <= node.input_count(), "num_scan_inputs must not exceed the number of inputs");
  const std::size_t states = node.input_count() - scanned;
  const Ints input_axes = scan_list("scan_input_axes", op.scan_input_axes, scanned);
  scan_list("scan_input_directions", op.scan_input_directions, scanned);
  std::vector<Type> inputs;
  std::optional<Dim> length;
  for (std::size_t k = 0; k < node.input_count(); ++k) {
    std::optional<Shape>& shape = inputs.emplace_back(carried_type(node.input(k))).shape;
    if (k < states || !shape) continue;
    const std::size_t axis = axis_in(input_axes[k - states], shape->size());
    length = node.require_equal(length.value_or((*shape)[axis]), (*shape)[axis], "the lengths of the scanned inputs");
    shape = spliced(*shape, axis, 1, {});
  }
  const std::vector<Type> outputs = type_repeated_body(node, inputs, 0, states);
  require_outputs(node, outputs.size());
  const Ints output_axes = scan_list("scan_output_axes", op.scan_output_axes, outputs.size() - states);
  scan_list("scan_output_directions", op.scan_output_directions, output_axes.size());
  if (!length) length = node.fresh();
  for (std::size_t k = 0; k < outputs.size(); ++k) {
    node.output(k) = k < states ? inputs[k] : stacked_type(node, outputs[k], *length, output_axes[k - states]);
  }
}

inline void infer(const ops::SequenceMap&, Inference& node) {
  std::vector<Type> inputs;
  for (std::size_t k = 0; k < node.input_count(); ++k) {
    inputs.push_back(node.input(k).kind == Type::Kind::tensor ? node.input(k) : element_type(node.input(k)));
  }
  const std::vector<Type> outputs = type_body(node, 0, std::move(inputs));
  require_outputs(node, outputs.size());
  for (std::size_t k = 0; k < outputs.size(); ++k) node.output(k) = as_kind(outputs[k], Type::Kind::sequence);
}

}  // namespace opmap::detail::shape_rules
