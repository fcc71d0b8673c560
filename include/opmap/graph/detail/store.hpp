#pragma once

#include <memory>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include "opmap/core/function_ref.hpp"
#include "opmap/core/lists.hpp"
#include "opmap/graph/detail/stable_list.hpp"
#include "opmap/graph/detail/store_data.hpp"

namespace opmap::detail {

/// One graph or subgraph: its values, and its nodes in execution order. It keeps uses and order consistent, and
/// checks nothing else. Ids and references stay valid as it grows.
class Store {
 public:
  /// The sizes of the store at some time, to go back to.
  struct Mark {
    NodeId nodes;
    ValueId values;
    RecordId records;
  };

  Store(Context& context, bool is_body) : context_(&context), is_body_(is_body) { nodes_.add(); }

  /// A deep copy that belongs to `context`. Constants and ops, being immutable, are shared.
  Store(const Store& other, Context& context) : Store(other) {
    context_ = &context;
    for (NodeId id = 0; id < node_limit(); ++id) {
      for (BodyData& body : nodes_[id].bodies) body.store = std::make_shared<Store>(*body.store, context);
    }
  }

  Store& operator=(const Store&) = delete;
  ~Store() = default;

  [[nodiscard]] Context& context() const { return *context_; }

  /// A body may run many times or never, so what its ops demand holds only inside it.
  [[nodiscard]] bool is_body() const { return is_body_; }
  void make_body() { is_body_ = true; }

  /// False if no node has ever had a subgraph.
  [[nodiscard]] bool may_have_bodies() const { return may_have_bodies_; }

  [[nodiscard]] NodeData& node(NodeId id) { return nodes_[id]; }
  [[nodiscard]] const NodeData& node(NodeId id) const { return nodes_[id]; }
  [[nodiscard]] ValueData& value(ValueId id) { return values_[id]; }
  [[nodiscard]] const ValueData& value(ValueId id) const { return values_[id]; }

  /// One past the highest id, erased ones included.
  [[nodiscard]] NodeId node_limit() const { return static_cast<NodeId>(nodes_.size()); }
  [[nodiscard]] ValueId value_limit() const { return static_cast<ValueId>(values_.size()); }

  /// The live nodes, in execution order.
  [[nodiscard, gnu::noinline]] std::vector<NodeId> node_ids() const {
    std::vector<NodeId> ids;
    ids.reserve(nodes_.size());
    for (NodeId id = nodes_[boundary].next; id != boundary; id = nodes_[id].next) ids.push_back(id);
    return ids;
  }

  [[nodiscard]] const std::vector<ValueId>& inputs() const { return inputs_; }
  [[nodiscard]] const std::vector<ValueId>& captures() const { return captures_; }
  [[nodiscard]] std::size_t output_count() const { return output_terminals.size(); }
  [[nodiscard]] ValueId output(std::size_t index) const { return nodes_[boundary].operands[index].value; }

  ValueId add_input(Terminal terminal) {
    inputs_.push_back(add_value({.role = ValueData::Role::input, .name = terminal.name, .type = terminal.declared}));
    input_terminals.push_back(std::move(terminal));
    return inputs_.back();
  }

  /// Makes an input its default.
  void freeze_input(std::size_t index) {
    const ValueId frozen = add_constant(input_terminals[index].default_value, input_terminals[index].name);
    for (const Use use : std::vector(value(inputs_[index]).uses)) set_operand(use.node, use.slot, frozen);
    value(inputs_[index]).name.clear();
    inputs_.erase(inputs_.begin() + static_cast<std::ptrdiff_t>(index));
    input_terminals.erase(input_terminals.begin() + static_cast<std::ptrdiff_t>(index));
  }

  /// Stands for `outer`, a value of the enclosing graph.
  ValueId add_capture(const ValueData& outer) {
    captures_.push_back(add_value(
        {.role = ValueData::Role::capture, .name = outer.name, .type = outer.type, .constant = outer.constant}));
    return captures_.back();
  }

  [[gnu::noinline]] ValueId add_constant(Tensor tensor, std::string constant_name = {}) {
    ValueData& data = values_.add();
    data.role = ValueData::Role::constant;
    data.name = std::move(constant_name);
    data.type = Type(tensor);
    data.type.contents = contents_of(tensor);
    data.constant = std::move(tensor);
    return value_limit() - 1;
  }

  [[gnu::noinline]] void add_output(Terminal terminal, ValueId id) {
    output_terminals.push_back(std::move(terminal));
    add_operand(boundary, id);
  }

  /// Keeps the first `count` outputs.
  void truncate_outputs(std::size_t count) {
    for (; output_terminals.size() > count; output_terminals.pop_back()) {
      leave_uses(nodes_[boundary].operands.back());
      nodes_[boundary].operands.pop_back();
    }
  }

  /// Adds a node ahead of `before`, or last. Its results have no types yet. Trailing gaps among inputs are dropped.
  NodeId add_node(NewNode made, NodeId before = boundary) {
    const NodeId id = node_limit();
    while (made.descriptor->id != opaque_id && !made.inputs.empty() && made.inputs.back() == no_value)
      made.inputs.pop_back();
    NodeData& data = nodes_.add();
    data.descriptor = made.descriptor;
    data.op = std::move(made.op);
    data.name = std::move(made.name);
    data.input_count = static_cast<std::uint32_t>(made.inputs.size());
    data.origin = made.origin;
    data.extras = std::move(made.extras);
    data.operands.reserve(made.inputs.size());
    for (const ValueId input : made.inputs) add_operand(id, input);
    for (NewBody& body : made.bodies) {
      may_have_bodies_ = true;
      data.bodies.push_back({std::move(body.name), std::move(body.store),
                             static_cast<std::uint32_t>(data.operands.size()), body.in_list});
      for (const ValueId captured : body.captured) add_operand(id, captured);
    }
    for (const bool present : made.outputs) {
      data.outputs.push_back(present ? value_limit() : no_value);
      if (present) values_.add().producer = id;
    }
    link(id, before);
    return id;
  }

  void set_operand(NodeId id, std::uint32_t slot, ValueId to) {
    leave_uses(nodes_[id].operands[slot]);
    nodes_[id].operands[slot] = join_uses(to, {id, slot});
  }

  /// Moves every use, graph outputs and captures included. A new value takes over the old one's name.
  void replace_uses(ValueId from, ValueId to) {
    if (from == to) return;
    for (const Use use : std::exchange(values_[from].uses, {}))
      nodes_[use.node].operands[use.slot] = join_uses(to, use);
    values_[to].inherit(values_[from]);
  }

  /// Its results must have no uses left.
  void erase(NodeId id) {
    NodeData& data = nodes_[id];
    release_operands(id);
    nodes_[data.previous].next = data.next;
    nodes_[data.next].previous = data.previous;
    data.bodies.clear();
    data.input_count = 0;
    data.erased = true;
  }

  /// A node without outputs exists only for its effects, so it is never dead.
  [[nodiscard]] bool is_dead(NodeId id) const {
    const NodeData& data = nodes_[id];
    const auto is_unused = [&](ValueId output) { return output == no_value || values_[output].uses.empty(); };
    return id != boundary && !data.erased && !data.outputs.empty() && all_of(data.outputs, is_unused);
  }

  void erase_unused_nodes() {
    for (NodeId id = nodes_[boundary].previous; id != boundary; id = nodes_[id].previous) {
      if (is_dead(id)) erase(id);
    }
  }

  /// Stops capturing what the node's bodies no longer read.
  void drop_unused_captures(NodeId id) {
    NodeData& data = nodes_[id];
    const std::vector<Operand> operands = data.operands;
    release_operands(id);
    for (std::uint32_t slot = 0; slot < data.input_count; ++slot) add_operand(id, operands[slot].value);
    for (BodyData& body : data.bodies) {
      std::uint32_t slot = std::exchange(body.first_capture, static_cast<std::uint32_t>(data.operands.size()));
      for (const ValueId capture : std::exchange(body.store->captures_, {})) {
        const ValueId outer = operands[slot++].value;
        if (body.store->value(capture).uses.empty()) continue;
        body.store->captures_.push_back(capture);
        add_operand(id, outer);
      }
    }
  }

  [[nodiscard]] Mark mark() const { return {node_limit(), value_limit(), context_->history.size()}; }

  /// Removes all that was added since `since`. No older node may use it.
  void roll_back(Mark since) {
    for (NodeId id = node_limit(); id-- > since.nodes;) {
      if (!nodes_[id].erased) erase(id);
    }
    nodes_.truncate(since.nodes);
    values_.truncate(since.values);
    context_->history.truncate(since.records);
  }

  std::string name;
  Extras extras;
  std::vector<Terminal> input_terminals;
  std::vector<Terminal> output_terminals;

 private:
  Store(const Store&) = default;

  [[gnu::noinline]] ValueId add_value(ValueData data) {
    values_.add() = std::move(data);
    return value_limit() - 1;
  }

  Operand join_uses(ValueId id, Use use) {
    if (id == no_value) return {};
    std::vector<Use>& uses = values_[id].uses;
    uses.push_back(use);
    return {id, static_cast<std::uint32_t>(uses.size() - 1)};
  }

  void leave_uses(Operand operand) {
    if (operand.value == no_value) return;
    std::vector<Use>& uses = values_[operand.value].uses;
    const Use moved = uses[operand.use_index] = uses.back();
    nodes_[moved.node].operands[moved.slot].use_index = operand.use_index;
    uses.pop_back();
  }

  void add_operand(NodeId id, ValueId operand) {
    std::vector<Operand>& operands = nodes_[id].operands;
    operands.push_back(join_uses(operand, {id, static_cast<std::uint32_t>(operands.size())}));
  }

  void release_operands(NodeId id) {
    for (const Operand& operand : nodes_[id].operands) leave_uses(operand);
    nodes_[id].operands.clear();
  }

  /// Where the order numbers run out, spreads the shortest run of k nodes that spans more than k * k numbers.
  /// That takes logarithmic time on average.
  void link(NodeId id, NodeId before) {
    constexpr std::uint64_t spacing = std::uint64_t{1} << 30U;
    NodeData& data = nodes_[id];
    data.previous = std::exchange(nodes_[before].previous, id);
    data.next = before;
    nodes_[data.previous].next = id;

    const std::uint64_t low = nodes_[data.previous].order;
    std::uint64_t gaps = 2;
    NodeId end = before;
    for (; end != boundary && nodes_[end].order - low <= gaps * gaps; end = nodes_[end].next) ++gaps;
    const std::uint64_t step = end == boundary ? spacing : (nodes_[end].order - low) / gaps;
    std::uint64_t order = low;
    for (NodeId at = id; at != end; at = nodes_[at].next) nodes_[at].order = order += step;
  }

  Context* context_;
  bool is_body_;
  bool may_have_bodies_ = false;
  StableList<NodeData> nodes_;
  StableList<ValueData> values_;
  std::vector<ValueId> inputs_;
  std::vector<ValueId> captures_;
};

struct FileModel;

/// A whole model.
struct Module {
  Module() = default;
  Module(const Module& other) : context(other.context), main(other.main, context), file(other.file) {}
  Module& operator=(const Module&) = delete;
  ~Module() = default;

  Context context;
  Store main{context, false};
  std::shared_ptr<const FileModel> file;  ///< All that its file held beside the main graph, if it came from one.
  int& opset = context.opset;
};

/// Calls `visit(store)` on a graph and then on each of its subgraphs, at every depth.
template <class AnyStore>
void for_each_store(AnyStore& store, std::type_identity_t<FunctionRef<void(AnyStore&)>> visit) {
  visit(store);
  if (!store.may_have_bodies()) return;
  for (const NodeId id : store.node_ids()) {
    for (const BodyData& body : store.node(id).bodies) for_each_store<AnyStore>(*body.store, visit);
  }
}

}  // namespace opmap::detail
