#pragma once

// Chooses, for one layout, the nodes that run in it, so that the fewest bytes are converted.
//
// A value is on side 1 if it is stored in the layout, and on side 0 if it is in the order that the layout starts from.
// Ports with the layout are on side 1. From there the sides spread through conversions, the model's own Transposes
// among them, and through the nodes that could run on the other side. Values that conversions join are one tensor. It
// costs its bytes, once, if its producer and its users are not all on one side: that makes the choice a minimum cut.
// Where no port asks for the layout, the model's own Transposes start it, and each costs a node first of all.

#include <algorithm>
#include <map>
#include <optional>
#include <vector>

#include "opmap/core/detail/dim_polynomial.hpp"
#include "opmap/core/lists.hpp"
#include "opmap/graph/queries.hpp"
#include "opmap/layout/detail/min_cut.hpp"
#include "opmap/layout/detail/moves.hpp"
#include "opmap/rules/simplify/dense_weights.hpp"

namespace opmap::detail::layouts {

/// With each dynamic size of the model taken as 64, or as near to that as its range allows.
inline std::int64_t nominal_bytes(Value value, std::size_t element_bits) {
  auto bytes = static_cast<double>(std::max<std::size_t>(element_bits, 8)) / 8;
  for (const Dim& dim : value.shape()) {
    const Dim size = symbols_of(value).resolve(dim);
    bytes *= static_cast<double>(std::max<std::int64_t>(dim_algebra::value_near(size, 64).value_or(64), 1));
  }
  return static_cast<std::int64_t>(std::min(bytes, 0x1p34));
}

/// With `fewer_nodes`, a connected part of the graph changes only if it loses a node and transposes no more elements.
enum class Goal : std::uint8_t { fewest_bytes, fewer_nodes };

class LayoutChoice {
 public:
  LayoutChoice(Site& site, const Layout& layout, Goal goal = Goal::fewest_bytes)
      : site_(site), store_(site.store), layout_(layout), goal_(goal), sides_(store_.value_limit(), unreached) {}

  /// `ports` are the values at the ports that have the layout. True if a node has moved.
  bool run(const Values& ports) {
    for (const Value port : ports) spread_from(port);
    for (const auto& [id, free] : free_nodes_) add_preferences(AnyNode(store_, id), free);
    add_tensors();
    const std::vector<bool> chosen = std::move(cut_).solve();
    const std::vector<Price> savings = savings_by_part(chosen);
    bool has_moved = false;
    for (const NodeId id : store_.node_ids()) {
      const auto found = free_nodes_.find(id);
      if (found == free_nodes_.end() || store_.node(id).erased) continue;
      const FreeNode& free = found->second;
      const bool pays = goal_ == Goal::fewest_bytes || (savings[free.part].nodes > 0 && savings[free.part].bytes >= 0);
      Move move{.is_variant = free.move.is_variant};
      if (!pays || chosen[free.vertex] == (free.side == 1) || !try_move(id, free.side, move, true)) continue;
      site_.paddings.insert(move.paddings.begin(), move.paddings.end());
      has_moved = true;
    }
    return has_moved;
  }

 private:
  using Side = std::size_t;  // also the vertex that stays there
  using Vertices = std::vector<std::size_t>;
  static constexpr Side unreached = 2;
  static constexpr std::int64_t per_byte = 256;  // a preference only breaks ties
  static constexpr std::int64_t per_node = per_byte << 34;
  static constexpr std::int64_t nodes_per_quantized_group = 8;

  struct FreeNode {
    Side side;
    Move move;
    std::size_t vertex;
    std::size_t part;
  };

  struct Price {
    std::int64_t nodes = 0;
    std::int64_t bytes = 0;
  };

  /// Its price is paid unless its vertices are all on one side.
  struct Group {
    Vertices members;
    Price price;
    std::size_t part;
  };

  bool try_move(NodeId id, Side from, Move& move, bool commits) {
    const AnyNode node(store_, id);
    const auto rule = [&](BuilderBase& base) -> Replacement {
      if (move.is_variant) return site_.device.add_variant(base, node, layout_);
      const NodeId first_new = store_.node_limit();
      Replacement moved =
          move_node(base, node, from == 0 ? layout_ : inverse_layout(), commits ? &site_ : nullptr, move);
      move.helpers = std::max<std::int64_t>(working_nodes_since(first_new) - 1, 0);
      return moved;
    };
    return !site_.replace(id, choose_layout_rule, rule, commits);
  }

  /// Conversions do not count, nor does what only prepares a constant.
  [[nodiscard]] std::int64_t working_nodes_since(NodeId first) const {
    std::int64_t count = 0;
    for (NodeId id = first; id < store_.node_limit(); ++id) {
      const AnyNode node(store_, id);
      if (!node.is_erased() && !node.is<ops::Transpose>() && !can_fold(node)) ++count;
    }
    return count;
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
    const auto would_be_copied = [](Value x) { return x.is_constant() && !rules::algebra::is_cheap_to_change(x); };
    if (!is_new || (goal_ == Goal::fewer_nodes && any_of(node.inputs(), would_be_copied))) return entry->second;
    if (site_.device.why_illegal(node)) return entry->second;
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
    ++part_count_;
  }

  /// Constants are converted for free, so they have no side.
  bool reach(Value value, Side side) {
    if (!is_ranked_tensor(value) || value.is_constant()) return true;
    if (sides_[value.id()] == unreached) {
      sides_[value.id()] = side;
      parts_[value.id()] = part_count_;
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
    free_nodes_.emplace(node.id(), FreeNode{side, *move, cut_.add_vertex(), part_count_});
    for (const Value port : ports) reach(port, side);
  }

  /// Where the conversions that lead to the value start.
  [[nodiscard]] Value origin_of(Value value) const {
    while (value.producer() && conversions_[value.producer()->id()]) value = value.producer()->input(0);
    return value;
  }

  /// Whether simplification would merge a conversion of the value into this node, which reads or writes it.
  [[nodiscard]] bool absorbs_conversion(NodeId id, Value value, bool is_input) const {
    if (id == boundary || !is_permutation(layout_)) return false;
    const AnyNode node(store_, id);
    if (node.is<ops::Transpose>()) return true;
    if (!is_any<ops::Reshape, ops::Flatten, ops::Squeeze, ops::Unsqueeze>(node) ||
        !fits_rank(layout_, value.shape().size()))
      return false;
    if (goal_ == Goal::fewer_nodes && only_reshapes(value))
      return static_extent(value, axis_range(1, value.rank())).has_value();
    return is_input && node.input(0) == value && !rules::dense::steps_to_layers(node, order_for(value)).empty();
  }

  /// What decides the side at which a node has the value. Nothing where it absorbs a conversion.
  [[nodiscard]] std::optional<std::size_t> vertex_at(NodeId id, std::size_t position, bool is_input,
                                                     Value value) const {
    if (const auto free = free_nodes_.find(id); free != free_nodes_.end()) {
      const std::vector<std::size_t>& moved = is_input ? free->second.move.inputs : free->second.move.outputs;
      if (std::binary_search(moved.begin(), moved.end(), position)) return free->second.vertex;
    }
    if (conversions_[id] || absorbs_conversion(id, value, is_input)) return std::nullopt;
    return sides_[value.id()];
  }

  [[nodiscard]] std::optional<std::size_t> producer_vertex(Value value) const {
    if (value.is_constant()) return std::nullopt;
    const NodeId id = Access::data(value).producer;
    const std::vector<ValueId>& outputs = store_.node(id).outputs;
    const auto position = std::find(outputs.begin(), outputs.end(), value.id()) - outputs.begin();
    return vertex_at(id, static_cast<std::size_t>(position), false, value);
  }

  /// For fewer nodes, elements count instead, or a Transpose would go between the halves of a quantization pair.
  [[nodiscard]] std::int64_t bytes_of(Value value) const {
    return nominal_bytes(value, goal_ == Goal::fewer_nodes ? 8 : bit_width(value.dtype()));
  }

  void add_group(Group group, std::int64_t extra_nodes = 0) {
    const std::int64_t nodes = goal_ == Goal::fewer_nodes ? group.price.nodes + extra_nodes : 0;
    cut_.add_group(group.members, (per_node * nodes) + (per_byte * group.price.bytes));
    groups_.push_back(std::move(group));
  }

  /// At equal cost a node follows its input, so that an activation stays with its convolution. For fewer nodes it
  /// stays.
  void add_preferences(const AnyNode& node, const FreeNode& free) {
    Price price{.nodes = free.move.helpers + std::ssize(free.move.adapted)};
    for (const Value value : free.move.adapted) price.bytes += bytes_of(value);
    if (price.nodes > 0) add_group({{free.vertex, free.side}, price, free.part});
    std::optional<std::size_t> leader;
    if (goal_ == Goal::fewer_nodes)
      leader = free.side;
    else if (!free.move.inputs.empty())
      leader = producer_vertex(origin_of(node.input(free.move.inputs[0])));
    if (leader) cut_.add_group({free.vertex, *leader}, 1);
  }

  /// The permutation that takes the value to the other side.
  [[nodiscard]] Ints order_for(Value value) const {
    return format_for(sides_[value.id()] == 0 ? layout_ : inverse_layout(), value).order;
  }

  /// Moving only axes of size 1 is a Reshape.
  [[nodiscard]] bool only_reshapes(Value value) const {
    if (!is_permutation(layout_) || !fits_rank(layout_, value.shape().size())) return false;
    Ints order = order_for(value);
    drop_if(order, [&](std::int64_t axis) { return value.dim(axis) == 1; });
    return std::is_sorted(order.begin(), order.end());
  }

  /// Whether a conversion of it would part a quantized op from its pairs.
  static bool is_in_quantized_group(Value value) {
    return comes_from<ops::DequantizeLinear>(value) ||
           any_of(value.users(), [](const AnyNode& user) { return user.is<ops::QuantizeLinear>(); });
  }

  void add_tensors() {
    std::map<ValueId, Vertices> tensors;
    for (const Value value : reached_) {
      Vertices& members = tensors[origin_of(value).id()];
      if (const auto vertex = producer_vertex(value)) members.push_back(*vertex);
      for (const Use use : Access::data(value).uses) {
        if (const auto vertex = vertex_at(use.node, use.slot, true, value)) members.push_back(*vertex);
      }
    }
    const std::vector<bool> now = present_sides();
    for (auto& [id, members] : tensors) {
      const Value origin(store_, id);
      if (origin.is_constant()) continue;
      const bool is_guarded = !is_split(members, now) && is_in_quantized_group(origin);
      const Price price{.nodes = 1, .bytes = only_reshapes(origin) ? 1 : bytes_of(origin)};
      add_group({std::move(members), price, parts_[id]}, is_guarded ? nodes_per_quantized_group : 0);
    }
  }

  /// For each vertex of a side or a free node, whether it is on side 1.
  [[nodiscard]] std::vector<bool> present_sides() const {
    std::vector<bool> sides(2 + free_nodes_.size());
    sides[1] = true;
    for (const auto& [id, free] : free_nodes_) sides[free.vertex] = free.side == 1;
    return sides;
  }

  static bool is_split(const Vertices& members, const std::vector<bool>& sides) {
    return any_of(members, [&](std::size_t vertex) { return sides[vertex] != sides[members[0]]; });
  }

  [[nodiscard]] std::vector<Price> savings_by_part(const std::vector<bool>& chosen) const {
    const std::vector<bool> now = present_sides();
    std::vector<Price> savings(part_count_);
    for (const auto& [members, price, part] : groups_) {
      const std::int64_t times = std::int64_t{is_split(members, now)} - std::int64_t{is_split(members, chosen)};
      savings[part].nodes += times * price.nodes;
      savings[part].bytes += times * price.bytes;
    }
    return savings;
  }

  Site& site_;
  Store& store_;
  Layout layout_;
  Goal goal_;
  std::vector<Side> sides_;                                                          ///< By value.
  std::vector<std::size_t> parts_ = std::vector<std::size_t>(store_.value_limit());  ///< By value: its connected part.
  std::size_t part_count_ = 0;
  Values reached_;
  std::vector<bool> conversions_ = std::vector<bool>(store_.node_limit());  ///< By node: it joins the two sides.
  std::map<std::pair<NodeId, Side>, std::optional<Move>> moves_;
  std::map<NodeId, FreeNode> free_nodes_;
  std::vector<Group> groups_;
  MinCut cut_;
};

}  // namespace opmap::detail::layouts
