#pragma once

#include <memory>
#include <span>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include "opmap/core/lists.hpp"
#include "opmap/graph/node.hpp"

namespace opmap {
namespace detail {

template <class... Visitors>
struct Overloaded : Visitors... {
  using Visitors::operator()...;
};

template <class Op, class Visitor>
constexpr bool require_overload() {
  static_assert(std::is_invocable_v<Visitor&, Node<Op>>,
                "opmap: visit has no overload for this op of the graph's op set");
  return std::is_invocable_v<Visitor&, Node<Op>>;
}

template <class Visitor, class Op, class... Rest>
decltype(auto) visit_node(const AnyNode& node, Visitor& visitor, OpSet<Op, Rest...>) {
  if constexpr (sizeof...(Rest) > 0) {
    if (!node.is<Op>()) return visit_node(node, visitor, OpSet<Rest...>());
  }
  return visitor(Node<Op>(node));
}

}  // namespace detail

/// A node whose op is one of `Ops`.
template <class Ops>
class NodeIn : public AnyNode {
 public:
  using AnyNode::AnyNode;

  /// Calls the visitor that takes this node's `Node<Op>`. Every op of the set needs one.
  template <class... Visitors>
  decltype(auto) visit(Visitors... visitors) const {
    static_assert(!std::is_same_v<Ops, AnyOp>, "opmap: visit needs a typed graph; here use node.as<Op>()");
    using Visitor = detail::Overloaded<Visitors...>;
    if constexpr ([]<class... Op>(OpSet<Op...>) { return (detail::require_overload<Op, Visitor>() && ...); }(Ops())) {
      Visitor visitor{std::move(visitors)...};
      return detail::visit_node(*this, visitor, Ops());
    }
  }

  [[nodiscard]] Graph<Ops> body(std::size_t index) const { return Graph<Ops>(*data().bodies.at(index).store); }
};

/// Handles that keep their graph alive, so that `for (auto node : load(path).nodes())` is safe.
template <class Handle>
class Handles : public std::vector<Handle> {
 public:
  explicit Handles(std::shared_ptr<const detail::Module> module) : module_(std::move(module)) {}

 private:
  std::shared_ptr<const detail::Module> module_;
};

/// An immutable graph all of whose nodes, in subgraphs too, are in `Ops`. Copies are cheap.
/// A subgraph is a view, valid as long as the graph that holds it.
template <class Ops>
class Graph {
 public:
  struct Output {
    std::string name;
    Value value;
  };

  explicit Graph(std::shared_ptr<const detail::Module> module) : module_(std::move(module)), store_(&module_->main) {}
  explicit Graph(const detail::Store& subgraph) : store_(&subgraph) {}

  /// Any graph is an untyped graph.
  template <class Typed>
    requires std::is_same_v<Ops, AnyOp>
  Graph(const Graph<Typed>& typed) : module_(detail::Access::module(typed)), store_(&detail::Access::store(typed)) {}

  /// In execution order.
  [[nodiscard]] Handles<NodeIn<Ops>> nodes() const {
    Handles<NodeIn<Ops>> handles(module_);
    for (const detail::NodeId id : store_->node_ids()) handles.emplace_back(*store_, id);
    return handles;
  }

  [[nodiscard]] Handles<Value> inputs() const { return values(store_->inputs()); }

  /// What an input is when the caller leaves it out. Mostly absent.
  [[nodiscard]] const Tensor& input_default(std::size_t index) const {
    return store_->input_terminals.at(index).default_value;
  }

  /// In a subgraph, the values that stand for those of the enclosing graph.
  [[nodiscard]] Handles<Value> captures() const { return values(store_->captures()); }

  /// An output may be an input or a constant, and two may be the same value.
  [[nodiscard]] Handles<Output> outputs() const {
    Handles<Output> pairs(module_);
    for (std::size_t k = 0; k < store_->output_count(); ++k) {
      pairs.push_back({store_->output_terminals[k].name, Value(*store_, store_->output(k))});
    }
    return pairs;
  }

  /// The constants that it uses.
  [[nodiscard]] Handles<Value> constants() const {
    Handles<Value> used(module_);
    for (detail::ValueId id = 0; id < store_->value_limit(); ++id) {
      const detail::ValueData& data = store_->value(id);
      if (data.role == detail::ValueData::Role::constant && !data.uses.empty()) used.emplace_back(*store_, id);
    }
    return used;
  }

  [[nodiscard]] const Caps& caps() const { return store_->context().caps; }

  /// The size of a table indexed by Value::id().
  [[nodiscard]] std::size_t value_limit() const { return store_->value_limit(); }

 private:
  friend detail::Access;

  [[nodiscard]] Handles<Value> values(const std::vector<detail::ValueId>& ids) const {
    Handles<Value> handles(module_);
    for (const detail::ValueId id : ids) handles.emplace_back(*store_, id);
    return handles;
  }

  std::shared_ptr<const detail::Module> module_;
  const detail::Store* store_;
};

inline Graph<> AnyNode::body(std::size_t index) const { return Graph<>(*data().bodies.at(index).store); }

namespace detail {

inline const Module& module_of(const Graph<>& graph) {
  if (!Access::module(graph)) throw_invalid("this needs a whole model, not a subgraph");
  return *Access::module(graph);
}

/// A module that may be changed: the graph's own if nothing else holds it, or else a copy.
inline std::shared_ptr<Module> take_module(Graph<> graph) {
  const Module& module = module_of(graph);
  if (Access::module(graph).use_count() > 1) return std::make_shared<Module>(module);
  return std::const_pointer_cast<Module>(Access::module(graph));
}

/// Those of its subgraphs too.
template <class Visit>
void for_each_node_in(const Store& root, const Visit& visit) {
  for_each_store(root, [&](const Store& store) {
    for (const NodeId id : store.node_ids()) visit(AnyNode(store, id));
  });
}

inline void require_ops(const Module& module, std::span<const OpId> ops) {
  for_each_node_in(module.main, [&](const AnyNode& node) {
    if (!is_in(ops, Access::data(node).descriptor->id)) throw_unsupported(node.label(), " is not in the op set");
  });
}

}  // namespace detail

/// The same graph, as one of these ops. Throws if it has another. It does not look at a target's limits.
template <class Ops>
Graph<Ops> as_typed(const Graph<>& graph) {
  [[maybe_unused]] const detail::Module& module = detail::module_of(graph);
  if constexpr (!std::is_same_v<Ops, AnyOp>) detail::require_ops(module, detail::ids_in<Ops>);
  return Graph<Ops>(detail::Access::module(graph));
}

/// The same graph, with other bounds on what is done with it.
template <class Ops>
Graph<Ops> with_caps(Graph<Ops> graph, const Caps& caps) {
  std::shared_ptr<detail::Module> module = detail::take_module(std::move(graph));
  module->context.caps = detail::checked(caps);
  return Graph<Ops>(std::move(module));
}

}  // namespace opmap
