#pragma once

#include <optional>
#include <utility>
#include <vector>

#include "opmap/graph/graph.hpp"

namespace opmap {

/// An op's shape and type rule:
///
///     static void apply(const Op& op, Inference& node);
///     static void normalize(Op& op, Normalization& node);  // optional: picks the canonical form
///
/// An op that has a reference decomposition needs none.
template <class Op>
struct Infer {};

namespace detail {
/// Ends a shape rule early, leaving what it has not set unknown.
struct UnknownRank {};

}  // namespace detail

/// The inputs of a node, as its shape rule sees them.
class InputTypes {
 public:
  InputTypes(detail::Store& store, detail::NodeId id) : store_(&store), id_(id) {}

  [[nodiscard]] AnyNode node() const { return {*store_, id_}; }
  [[nodiscard]] std::size_t input_count() const { return node().input_count(); }
  [[nodiscard]] std::size_t output_count() const { return node().output_count(); }
  [[nodiscard, OPMAP_COLD, gnu::noinline]] bool has_input(std::size_t index) const {
    return find_input(index) != nullptr;
  }
  [[nodiscard, OPMAP_COLD, gnu::noinline]] const Type& input(std::size_t index) const {
    const detail::ValueData* value = find_input(index);
    if (value == nullptr) throw_unsupported("an omitted input or output was read");
    return value->type;
  }

  /// Where the rank is unknown, this ends the rule; so set dtypes first.
  [[nodiscard, OPMAP_COLD, gnu::noinline]] const Shape& shape(std::size_t index) const {
    const std::optional<Shape>& dims = input(index).shape;
    if (!dims) throw detail::UnknownRank();
    return *dims;
  }

  /// Null unless the input is there and is a constant.
  [[nodiscard, OPMAP_COLD, gnu::noinline]] const Tensor* constant(std::size_t index) const {
    const detail::ValueData* value = find_input(index);
    return value != nullptr && value->constant ? &value->constant : nullptr;
  }

  /// The elements of a small integer or bool input, constant or symbolic.
  [[nodiscard, OPMAP_COLD, gnu::noinline]] std::optional<std::vector<Dim>> contents(std::size_t index) const {
    const detail::ValueData* value = find_input(index);
    if (value == nullptr) return std::nullopt;
    return !value->constant || value->type.contents ? value->type.contents : detail::contents_of(value->constant);
  }

 protected:
  friend detail::Access;

  [[nodiscard]] const detail::ValueData* find_input(std::size_t index) const {
    const detail::NodeData& data = store_->node(id_);
    const bool is_there = index < data.input_count && data.operands[index].value != detail::no_value;
    return is_there ? &store_->value(data.operands[index].value) : nullptr;
  }

  detail::Store* store_;
  detail::NodeId id_;
};

/// What a shape rule reads and writes. Outputs start with the dtypes that the schema implies.
/// A rule reports a broken constraint by throwing Error; the node and its input types are added to the message.
class Inference : public InputTypes {
 public:
  Inference(detail::Store& store, detail::NodeId id, std::vector<Type>& outputs)
      : InputTypes(store, id), outputs_(&outputs) {}

  /// Writing to an output that the node lacks does no harm.
  [[OPMAP_COLD, gnu::noinline]] Type& output(std::size_t index = 0) {
    return index < outputs_->size() ? (*outputs_)[index] : unused_;
  }

  /// A size that nothing is known of.
  Dim fresh() { return symbols().fresh(); }

  /// For sizes that the op demands to be equal. Throws if they cannot be, and returns the better known.
  Dim require_equal(const Dim& a, const Dim& b, std::string_view what) {
    if (provably_differ(a, b)) throw_invalid(what, " must be equal, but are ", a, " and ", b);
    if (binds_every_run()) symbols().demand_equal(a, b);
    return detail::vagueness(b) < detail::vagueness(a) ? b : a;
  }

  /// For a size that the op demands to be at least `least`. Throws if it cannot be.
  void require_at_least(const Dim& size, std::int64_t least, std::string_view what) {
    if (bounds_of(size).high < least) throw_invalid(what, " must be at least ", least, ", but is ", size);
    if (binds_every_run()) symbols().demand_at_least(size, least);
  }

  [[nodiscard]] detail::Symbols& symbols() const { return store_->context().symbols; }
  [[nodiscard]] detail::Store& body(std::size_t index) const { return *store_->node(id_).bodies.at(index).store; }

 private:
  /// A body may never run, and a node that a rule made may yet be dropped.
  [[nodiscard]] bool binds_every_run() const {
    const detail::Context& context = store_->context();
    const detail::RecordId origin = store_->node(id_).origin;
    return !store_->is_body() && context.reference_depth == 0 &&
           (origin == detail::no_record || context.history[origin].step == Step::source);
  }

  std::vector<Type>* outputs_;
  Type unused_;
};

/// What `Infer<Op>::normalize` reads and writes. The node has passed its shape rule, or has default attributes.
class Normalization : public InputTypes {
 public:
  Normalization(detail::Store& store, detail::NodeId id, bool may_change_inputs)
      : InputTypes(store, id), may_change_inputs_(may_change_inputs) {}

  /// Replaces a constant input of the node, such as its axes, by its canonical form.
  void canonicalize_input(std::size_t index, Tensor tensor) {
    if (constant(index) == nullptr) throw_invalid("input ", index, " is no constant, and cannot be respelt");
    if (!may_change_inputs_ || *constant(index) == tensor) return;
    store_->set_operand(id_, static_cast<std::uint32_t>(index), store_->add_constant(std::move(tensor)));
  }

 private:
  bool may_change_inputs_;
};

}  // namespace opmap
