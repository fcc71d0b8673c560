#pragma once

// Values and nodes are handles: small, and valid as long as their graph.

#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "opmap/graph/detail/store.hpp"

namespace opmap {

template <class Ops = AnyOp>
class Graph;
template <class Op>
class Node;

namespace detail {
/// Gives access to the data behind a handle.
struct Access {
  template <class Handle>
  static const Store& store(const Handle& handle) {
    return *handle.store_;
  }
  template <class Handle>
  static const auto& data(const Handle& handle) {
    return handle.data();
  }
  template <class AnyGraph>
  static auto& module(AnyGraph& graph) {
    return graph.module_;
  }
};
}  // namespace detail

/// An input, a constant or the result of a node. A default Value is an omitted one, and false.
class Value {
 public:
  constexpr Value() = default;
  Value(const detail::Store& store, detail::ValueId id) : store_(id == detail::no_value ? nullptr : &store), id_(id) {}

  explicit operator bool() const { return store_ != nullptr; }
  friend bool operator==(const Value&, const Value&) = default;

  /// Unique in its graph, and below Graph::value_limit().
  [[nodiscard]] std::uint32_t id() const { return id_; }
  [[nodiscard]] const std::string& name() const { return data().name; }
  [[nodiscard]] const Type& type() const { return data().type; }
  [[nodiscard]] DType dtype() const { return type().dtype; }
  [[nodiscard]] bool has_rank() const { return type().shape.has_value(); }

  /// These three throw where the rank is unknown. In a rule that is a refusal.
  [[nodiscard, gnu::noinline]] const Shape& shape() const {
    const std::optional<Shape>& dims = type().shape;
    if (!dims) throw_unsupported("the rank of ", label(), " is unknown");
    return *dims;
  }
  [[nodiscard, gnu::noinline]] std::int64_t rank() const { return static_cast<std::int64_t>(shape().size()); }
  /// A negative axis counts from the end.
  [[nodiscard, gnu::noinline]] const Dim& dim(std::int64_t axis) const {
    if (axis < -rank() || axis >= rank()) throw_invalid("axis ", axis, " is outside ", type());
    return shape()[static_cast<std::size_t>(axis < 0 ? axis + rank() : axis)];
  }

  [[nodiscard, gnu::noinline]] bool is_constant() const { return *this && store_->value(id_).constant; }
  /// Throws unless it is a constant. In a rule that is a refusal.
  [[nodiscard, gnu::noinline]] const Tensor& constant() const {
    if (!data().constant) throw_unsupported(label(), " is not a constant");
    return data().constant;
  }

  /// Whether it stands for a value of the enclosing graph.
  [[nodiscard]] bool is_capture() const { return data().role == detail::ValueData::Role::capture; }

  /// Absent for an input, a constant or a capture.
  [[nodiscard]] std::optional<AnyNode> producer() const;

  /// Its producer, if that is an `Op`. Absent for an omitted value too.
  template <class Op>
  [[nodiscard]] std::optional<Node<Op>> produced_by() const;

  /// The nodes that read it, once for each use and in no order. A graph output is no node.
  [[nodiscard]] std::vector<AnyNode> users() const;

  /// Graph outputs and captures by subgraphs count.
  [[nodiscard]] std::size_t use_count() const { return data().uses.size(); }

  /// The node after which its memory is free. Absent for a graph output, and for a value that nothing reads.
  [[nodiscard]] std::optional<AnyNode> last_use() const;

  /// How messages cite it.
  [[nodiscard, gnu::noinline]] std::string label() const { return name().empty() ? "a value" : detail::quote(name()); }

 private:
  friend detail::Access;

  [[nodiscard, gnu::noinline]] const detail::ValueData& data() const {
    if (store_ == nullptr) throw_unsupported("an omitted input or output was read");
    return store_->value(id_);
  }

  const detail::Store* store_ = nullptr;
  detail::ValueId id_ = detail::no_value;
};

using Values = std::vector<Value>;

/// A node of any op.
class AnyNode {
 public:
  AnyNode(const detail::Store& store, detail::NodeId id) : store_(&store), id_(id) {}

  friend bool operator==(const AnyNode&, const AnyNode&) = default;

  /// Unique in its graph.
  [[nodiscard]] std::uint32_t id() const { return id_; }

  /// As in the source model. Empty for a node that a rule made.
  [[nodiscard]] const std::string& name() const { return data().name; }

  /// Such as "Conv" or "com.example::Mish".
  [[nodiscard]] std::string op_name() const {
    const OpaqueOp* unknown = opaque();
    return unknown != nullptr ? detail::qualified_name(unknown->domain, unknown->name)
                              : detail::qualified_name(schema().domain, schema().name);
  }
  [[nodiscard]] const Schema& schema() const { return *data().descriptor->schema; }
  [[nodiscard]] Attributes attributes() const { return detail::attributes_of(*data().descriptor, data().op.get()); }

  /// Null unless opmap has no type for its op.
  [[nodiscard]] const OpaqueOp* opaque() const {
    return data().descriptor->id == detail::opaque_id ? static_cast<const OpaqueOp*>(data().op.get()) : nullptr;
  }

  template <class Op>
  [[nodiscard]] bool is() const {
    return has_op(detail::op_id<Op>);
  }

  template <class Op>
  [[nodiscard]] std::optional<Node<Op>> as() const {
    return is<Op>() ? std::optional(Node<Op>(*this)) : std::nullopt;
  }

  [[nodiscard]] bool has_op_of(const AnyNode& other) const { return has_op(other.data().descriptor->id); }

  /// In the execution order of their graph.
  [[nodiscard]] bool precedes(const AnyNode& other) const { return data().order < other.data().order; }
  /// Whether a rewrite has removed it since the handle was taken.
  [[nodiscard]] bool is_erased() const { return data().erased; }

  [[nodiscard, gnu::noinline]] std::size_t input_count() const { return data().input_count; }
  [[nodiscard]] std::size_t output_count() const { return data().outputs.size(); }

  /// These give an omitted Value for a gap, and past the end.
  [[nodiscard, gnu::noinline]] Value input(std::size_t index) const {
    return index < data().input_count ? Value(*store_, data().operands[index].value) : Value();
  }
  [[nodiscard, gnu::noinline]] Value output(std::size_t index = 0) const {
    return index < output_count() ? Value(*store_, data().outputs[index]) : Value();
  }

  [[nodiscard]] Values inputs() const { return operands(0, input_count()); }
  /// Its inputs, and then all that its subgraphs capture.
  [[nodiscard]] Values operands() const { return operands(0, data().operands.size()); }
  [[nodiscard, gnu::noinline]] Values outputs() const {
    Values values;
    for (const detail::ValueId value : data().outputs) values.emplace_back(*store_, value);
    return values;
  }

  [[nodiscard]] std::size_t body_count() const { return data().bodies.size(); }
  /// In the order of the schema's `bodies`.
  [[nodiscard]] Graph<> body(std::size_t index) const;
  /// The values that body(index).captures() stand for.
  [[nodiscard]] Values captured_by(std::size_t index) const {
    const detail::BodyData& subgraph = data().bodies.at(index);
    return operands(subgraph.first_capture, subgraph.store->captures().size());
  }

  /// The names of the source model's nodes that it came from.
  [[nodiscard]] Strings sources() const { return ancestors(true); }
  /// The rules that made it, oldest first.
  [[nodiscard]] Strings rules() const { return ancestors(false); }

  /// What it was made for, and by which rule. A node of the source model has no rule.
  [[nodiscard]] Step step() const { return data().origin != detail::no_record ? origin().step : Step::source; }
  [[nodiscard]] std::string_view made_by() const { return step() != Step::source ? origin().name : std::string_view(); }
  /// The op of the source node that it came from, or its own.
  [[nodiscard]] std::string source_op_name() const {
    const detail::History& history = store_->context().history;
    const detail::RecordId source = history.first_source(data().origin);
    return source != detail::no_record ? history[source].op : op_name();
  }

  /// How messages cite it, in the source model's names: "Conv 'stem'", or "Exp (from Softmax 'scores')".
  [[nodiscard]] std::string label() const {
    const detail::History& history = store_->context().history;
    const detail::RecordId source = history.first_source(data().origin);
    std::string op = detail::printable(op_name());
    if (source == detail::no_record) return name().empty() ? op : op + " " + detail::quote(name());
    const std::string cited = detail::printable(history[source].op) + " " + detail::quote(history[source].name);
    return history[source].op == op_name() ? cited : op + " (from " + cited + ")";
  }

 protected:
  friend detail::Access;

  [[nodiscard]] const detail::NodeData& data() const { return store_->node(id_); }

  [[nodiscard, gnu::noinline]] const void* erased_op() const { return data().op.get(); }

  [[gnu::noinline]] void require_op(detail::OpId op, const Schema& wanted) const {
    if (data().descriptor->id != op) throw_invalid(label(), " is no ", wanted.name);
  }

 private:
  [[nodiscard]] const detail::Record& origin() const { return store_->context().history[data().origin]; }
  [[nodiscard, gnu::noinline]] bool has_op(detail::OpId op) const { return data().descriptor->id == op; }

  [[nodiscard, gnu::noinline]] Values operands(std::size_t first, std::size_t count) const {
    Values values(count);
    const detail::Operand* all = data().operands.data();
    for (std::size_t k = 0; k < count; ++k) values[k] = {*store_, all[first + k].value};
    return values;
  }

  [[nodiscard]] Strings ancestors(bool want_sources) const {
    const detail::History& history = store_->context().history;
    Strings names;
    for (const detail::RecordId record : history.ancestry(data().origin)) {
      if ((history[record].step == Step::source) == want_sources) names.push_back(history[record].name);
    }
    return names;
  }

  const detail::Store* store_;
  detail::NodeId id_;
};

namespace detail {
/// Ops without attributes are not stored.
template <class Op>
const Op& op_cast(const void* op) {
  if constexpr (std::is_empty_v<Op>) {
    static constexpr Op empty{};
    return empty;
  } else {
    return *static_cast<const Op*>(op);
  }
}
}  // namespace detail

/// A node of a known op. `node->axis` reads an attribute.
template <class Op>
class Node : public AnyNode {
 public:
  explicit Node(const AnyNode& node) : AnyNode(node) { require_op(detail::op_id<Op>, Op::schema); }

  const Op& operator*() const { return detail::op_cast<Op>(erased_op()); }
  const Op* operator->() const { return &**this; }
};

[[gnu::noinline]] inline std::optional<AnyNode> Value::producer() const {
  const detail::NodeId node = data().producer;
  return node == detail::boundary ? std::nullopt : std::optional(AnyNode(*store_, node));
}

template <class Op>
std::optional<Node<Op>> Value::produced_by() const {
  const std::optional<AnyNode> node = *this ? producer() : std::nullopt;
  return node ? node->as<Op>() : std::nullopt;
}

inline std::vector<AnyNode> Value::users() const {
  std::vector<AnyNode> nodes;
  nodes.reserve(use_count());
  for (const detail::Use use : data().uses) {
    if (use.node != detail::boundary) nodes.emplace_back(*store_, use.node);
  }
  return nodes;
}

inline std::optional<AnyNode> Value::last_use() const {
  detail::NodeId last = detail::boundary;
  for (const detail::Use use : data().uses) {
    if (use.node == detail::boundary) return std::nullopt;
    if (store_->node(use.node).order > store_->node(last).order) last = use.node;
  }
  return last == detail::boundary ? std::nullopt : std::optional(AnyNode(*store_, last));
}

/// Picks nodes. `AnyNode::sources` tells which of the model's nodes one came from. An empty filter picks none.
using NodeFilter = std::function<bool(const AnyNode&)>;

}  // namespace opmap
