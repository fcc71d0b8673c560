#pragma once

// Chooses, for one layout, the nodes that run in it, so that the fewest bytes are converted.
//
// A value is on side 1 if it is stored in the layout, and on side 0 if it is in the order that the layout starts from.
// Ports with the layout are on side 1. From there the sides spread through conversions, the model's own Transposes
// among them, and through the nodes that could run on the other side. Values that conversions join are one tensor. It
// costs its bytes, once, if its producer and its users are not all on one side: that makes the choice a minimum cut.

#include <algorithm>
#include <map>
#include <optional>
#include <vector>

#include "opmap/core/lists.hpp"
#include "opmap/graph/queries.hpp"
#include "opmap/layout/detail/min_cut.hpp"
#include "opmap/layout/detail/moves.hpp"

namespace opmap::detail::layouts {

/// With each dynamic size of the model taken as 64.
inline std::int64_t nominal_bytes(Value value) {
  auto bytes = static_cast<double>(std::max<std::size_t>(bit_width(value.dtype()), 8)) / 8;
  for (const Dim& dim : value.shape()) {
    const Dim size = symbols_of(value).resolve(dim);
    DimBindings nominal;
    for (const Dim& symbol : symbols_in(size)) nominal.emplace_back(symbol, 64);
    bytes *= static_cast<double>(std::max<std::int64_t>(substitute(size, nominal).constant().value_or(64), 1));
  }
  return static_cast<std::int64_t>(std::min(bytes, 0x1p34));
}

class LayoutChoice {
 public:
  LayoutChoice(Site& site, const Layout& layout)
      : site_(site), store_(site.store), layout_(layout), sides_(store_.value_limit(), unreached) {}

  /// `ports` are the values at the ports that have the layout.
  void run(const Values& ports) {
    for (const Value port : ports) spread_from(port);
    for (const auto& [id, free] : free_nodes_) add_preferences(AnyNode(store_, id), free);
    add_tensors();
    const std::vector<bool> chosen = std::move(cut_).solve();
    for (const NodeId id : store_.node_ids()) {
      const auto free = free_nodes_.find(id);
      if (free == free_nodes_.end() || chosen[free->second.vertex] == (free->second.side == 1)) continue;
      Move move{.is_variant = free->second.move.is_variant};
      if (!store_.node(id).erased && try_move(id, free->second.side, move, true))
        site_.paddings.insert(move.paddings.begin(), move.paddings.end());
    }
  }

 private:
  using Side = std::size_t;  // also the vertex that stays there
  static constexpr Side unreached = 2;
  static constexpr std::int64_t per_byte = 256;  // a preference only breaks ties

  struct FreeNode {
    Side side;
    Move move;
    std::size_t vertex;
  };

  bool try_move(NodeId id, Side from, Move& move, bool commits) {
    const AnyNode node(store_, id);
    const auto rule = [&](BuilderBase& base) -> Replacement {
      if (move.is_variant) return site_.device.add_variant(base, node, layout_);
      return move_node(base, node, from == 0 ? layout_ : inverse_layout(), commits ? &site_ : nullptr, move);
    };
    return !site_.replace(id, choose_layout_rule, rule, commits);
  }

  [[nodiscard]] Layout inverse_layout() const {
    if (!is_permutation(layout_)) throw_unsupported("it is blocked already");
    Layout inverse{.batched = layout_.batched};
    for (const std::int64_t axis : inverse_of(Ints(layout_.axes.begin(), layout_.axes.end())))
      inverse.axes.push_back(static_cast<std::uint8_t>(axis));
    return inverse;
  }

  /// How the node would move, if it can.
  const std::optional<Move>& move_of(const AnyNode& node, Side from) {
    const auto [entry, is_new] = moves_.try_emplace({node.id(), from});
    if (!is_new || site_.device.why_illegal(node)) return entry->second;
    if (Move own; try_move(node.id(), from, own, false)) return entry->second = own;
    Move variant{.outputs = {0}, .is_variant = true};
    if (!node.input(0).is_constant()) variant.inputs = {0};
    if (from == 0 && site_.device.add_variant && try_move(node.id(), from, variant, false)) entry->second = variant;
    return entry->second;
  }

  /// Whether the node converts from this side to the other.
  [[nodiscard]] bool converts(const AnyNode& node, Side from) const {
    if (!is_any<ops::Transpose, layout::Pack, layout::Unpack>(node)) return false;
    const Value logical = from == 0 ? node.input(0) : node.output();
    if (!is_ranked_tensor(logical) || !fits_rank(layout_, logical.shape().size())) return false;
    if (const auto transpose = node.as<ops::Transpose>()) {
      const Ints order = is_permutation(layout_) ? format_for(layout_, logical).order : Ints();
      return (*transpose)->perm == (from == 0 ? order : inverse_of(order));
    }
    if (node.is<layout::Pack>() != (from == 0)) return false;
    const std::string& tag = from == 0 ? Node<layout::Pack>(node)->format : Node<layout::Unpack>(node)->format;
    return tag == to_string(format_for(layout_, logical));
  }

  void spread_from(Value port) {
    const std::size_t first = reached_.size();
    reach(port, 1);
    for (std::size_t k = first; k < reached_.size(); ++k) {
      const Value value = reached_[k];
      if (const auto producer = value.producer()) meet(*producer, value, false);
      for (const AnyNode& user : value.users()) meet(user, value, true);
    }
  }

  /// Constants are converted for free, so they have no side.
  bool reach(Value value, Side side) {
    if (!is_ranked_tensor(value) || value.is_constant()) return true;
    if (sides_[value.id()] == unreached) {
      sides_[value.id()] = side;
      reached_.push_back(value);
    }
    return sides_[value.id()] == side;
  }

  void meet(const AnyNode& node, Value value, bool is_user) {
    const Side side = sides_[value.id()];
    if (free_nodes_.contains(node.id())) return;
    if (converts(node, is_user ? side : 1 - side)) {
      if (reach(is_user ? node.output() : node.input(0), 1 - side)) conversions_[node.id()] = true;
      return;
    }
    const std::optional<Move>& move = move_of(node, side);
    if (!move) return;
    Values ports;
    for (const std::size_t k : move->inputs) ports.push_back(node.input(k));
    for (const std::size_t k : move->outputs) ports.push_back(node.output(k));
    const auto is_opposite = [&](Value port) { return sides_[port.id()] == 1 - side; };
    if (count_of(ports, value) == 0 || any_of(ports, is_opposite)) return;
    free_nodes_.emplace(node.id(), FreeNode{side, *move, cut_.add_vertex()});
    for (const Value port : ports) reach(port, side);
  }

  /// Where the conversions that lead to the value start.
  [[nodiscard]] Value origin_of(Value value) const {
    while (value.producer() && conversions_[value.producer()->id()]) value = value.producer()->input(0);
    return value;
  }

  /// What decides the side at which a node has the value. Nothing for another Transpose, which absorbs a conversion.
  [[nodiscard]] std::optional<std::size_t> vertex_at(NodeId id, std::size_t position, bool is_input,
                                                     Value value) const {
    if (const auto free = free_nodes_.find(id); free != free_nodes_.end()) {
      const std::vector<std::size_t>& moved = is_input ? free->second.move.inputs : free->second.move.outputs;
      if (std::binary_search(moved.begin(), moved.end(), position)) return free->second.vertex;
    }
    if (conversions_[id] || (is_permutation(layout_) && AnyNode(store_, id).is<ops::Transpose>())) return std::nullopt;
    return sides_[value.id()];
  }

  [[nodiscard]] std::optional<std::size_t> producer_vertex(Value value) const {
    if (value.is_constant()) return std::nullopt;
    const NodeId id = Access::data(value).producer;
    const std::vector<ValueId>& outputs = store_.node(id).outputs;
    const auto position = std::find(outputs.begin(), outputs.end(), value.id()) - outputs.begin();
    return vertex_at(id, static_cast<std::size_t>(position), false, value);
  }

  /// At equal cost a node follows its input, so that an activation stays with its convolution.
  void add_preferences(const AnyNode& node, const FreeNode& free) {
    for (const Value value : free.move.adapted)
      cut_.add_group({free.vertex, free.side}, per_byte * nominal_bytes(value));
    const auto leader =
        free.move.inputs.empty() ? std::nullopt : producer_vertex(origin_of(node.input(free.move.inputs[0])));
    if (leader) cut_.add_group({free.vertex, *leader}, 1);
  }

  /// Moving only axes of size 1 is a Reshape.
  [[nodiscard]] std::int64_t cost_of(Value value) const {
    if (!is_permutation(layout_) || !fits_rank(layout_, value.shape().size())) return nominal_bytes(value);
    Ints order = format_for(sides_[value.id()] == 0 ? layout_ : inverse_layout(), value).order;
    drop_if(order, [&](std::int64_t axis) { return value.dim(axis) == 1; });
    return std::is_sorted(order.begin(), order.end()) ? 1 : nominal_bytes(value);
  }

  void add_tensors() {
    std::map<ValueId, std::vector<std::size_t>> tensors;
    for (const Value value : reached_) {
      std::vector<std::size_t>& members = tensors[origin_of(value).id()];
      if (const auto vertex = producer_vertex(value)) members.push_back(*vertex);
      for (const Use use : Access::data(value).uses) {
        if (const auto vertex = vertex_at(use.node, use.slot, true, value)) members.push_back(*vertex);
      }
    }
    for (auto& [id, members] : tensors) {
      const Value origin(store_, id);
      if (!origin.is_constant()) cut_.add_group(std::move(members), per_byte * cost_of(origin));
    }
  }

  Site& site_;
  Store& store_;
  Layout layout_;
  std::vector<Side> sides_;  ///< By value.
  Values reached_;
  std::vector<bool> conversions_ = std::vector<bool>(store_.node_limit());  ///< By node: it joins the two sides.
  std::map<std::pair<NodeId, Side>, std::optional<Move>> moves_;
  std::map<NodeId, FreeNode> free_nodes_;
  MinCut cut_;
};

}  // namespace opmap::detail::layouts
