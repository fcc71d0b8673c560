#pragma once

#include <algorithm>
#include <optional>
#include <vector>

#include "opmap/rewrite/language.hpp"

namespace opmap {
namespace rules {

/// The positions of one axis that a Slice, or a Gather of one index, takes.
struct AxisPiece {
  static std::optional<AxisPiece> taken_by(const AnyNode& node) {
    if (!node.is<ops::Slice>() && !node.is<ops::Gather>()) return std::nullopt;
    const auto number = [&](std::size_t slot, std::int64_t otherwise) -> std::optional<std::int64_t> {
      const Value input = node.input(slot);
      if (!input) return otherwise;
      if (!input.is_constant() || input.constant().size() != 1 || input.rank() > 1) return std::nullopt;
      return input.constant().at<std::int64_t>(0);
    };
    const auto gather = node.as<ops::Gather>();
    const Value x = node.input(0);
    const auto axis = gather ? (*gather)->axis : number(3, 0);
    const auto start = number(1, 0);
    const auto end = number(2, 0);
    if (!axis || !start || !end || number(4, 1) != 1 || !x.has_rank() || !node.output().has_rank()) return std::nullopt;
    if (*axis < 0 || *axis >= x.rank() || !x.dim(*axis).is_constant()) return std::nullopt;
    const std::int64_t size = *x.dim(*axis).constant();
    const auto position = [&](std::int64_t index) { return index < 0 ? index + size : index; };
    if (position(*start) < 0 && gather) return std::nullopt;
    const std::int64_t first = std::clamp<std::int64_t>(position(*start), 0, size);
    const std::int64_t last = std::min(gather ? first + 1 : position(*end), size);
    return first < last ? std::optional(AxisPiece{node, *axis, first, last}) : std::nullopt;
  }

  [[nodiscard]] bool drops_axis() const { return node.output().rank() < node.input(0).rank(); }

  /// Whether the Squeeze that it needs after a Split will merge into its user.
  [[nodiscard]] bool squeezes_for_free() const {
    if (node.output().use_count() != 1) return false;
    const std::vector<AnyNode> users = node.output().users();
    if (users.empty() || !only(Work::reshapes, users[0]) || users[0].input(0) != node.output() ||
        !users[0].output().has_rank())
      return false;
    Shape kept = resolved_shape(node.input(0));
    kept[static_cast<std::size_t>(axis)] = 1;
    return ReshapePlan::between(kept, WantedShape(users[0])).has_value();
  }

  AnyNode node;
  std::int64_t axis;
  std::int64_t start;
  std::int64_t end;
};

/// x[:a], x[a:b], x[b:] = split(x), also for Gathers of one index, if that saves nodes
struct PiecesAsSplit {
  static constexpr auto pattern = any_node<"first">;
  static constexpr auto accuracy = Accuracy::exact;
  using emits = OpSet<ops::Split, ops::Squeeze>;

  static constexpr std::size_t max_users = 64;

  /// Lists of sizes are left to SimplifySizes.
  static bool applies(const AnyNode& first) {
    return (first.is<ops::Slice>() || first.is<ops::Gather>()) && first.input(0).use_count() > 1 &&
           first.input(0).use_count() <= max_users && !first.input(0).type().contents;
  }

  static Replacement apply(Builder<emits>& b, const auto& match) { return merge(b, get<"first">(match)); }

  static Replacement merge(Builder<emits>& b, const AnyNode& first) {
    const auto own = applies(first) ? AxisPiece::taken_by(first) : std::nullopt;
    if (!own) return refuse("it is not one of a few fixed pieces of a tensor");
    const std::vector<AxisPiece> pieces = cover_with(*own);
    if (pieces.empty()) return refuse("the pieces do not cover the axis");
    Ints sizes;
    std::size_t node_count = 1;
    for (const AxisPiece& piece : pieces) {
      sizes.push_back(piece.end - piece.start);
      if (piece.drops_axis() && !piece.squeezes_for_free()) ++node_count;
    }
    if (node_count >= pieces.size()) return refuse("it would save no node");

    Values parts = b.outputs(pieces.size(), ops::Split{.axis = own->axis}, first.input(0), sizes);
    Value result;
    for (std::size_t k = 0; k < parts.size(); ++k) {
      if (pieces[k].drops_axis()) parts[k] = b(ops::Squeeze{}, parts[k], Ints{own->axis});
      if (pieces[k].node == first) result = parts[k];
    }
    Replacement all(result);
    for (std::size_t k = 0; k < parts.size(); ++k) {
      if (pieces[k].node != first) all = std::move(all).also(pieces[k].node.output(), parts[k]);
    }
    return all;
  }

  /// `own` and later pieces that take each position once, in order; or none.
  static std::vector<AxisPiece> cover_with(const AxisPiece& own) {
    const Value x = own.node.input(0);
    std::vector<AxisPiece> pieces{own};
    for (const AnyNode& user : x.users()) {
      if (user.input(0) != x || !own.node.precedes(user)) continue;
      const auto piece = AxisPiece::taken_by(user);
      if (piece && piece->axis == own.axis && (piece->end <= own.start || piece->start >= own.end))
        pieces.push_back(*piece);
    }
    std::vector<AxisPiece> cover;
    for (std::int64_t reached = 0; x.dim(own.axis) != reached; reached = cover.back().end) {
      const auto next =
          std::find_if(pieces.begin(), pieces.end(), [&](const auto& piece) { return piece.start == reached; });
      if (next == pieces.end()) return {};
      cover.push_back(*next);
    }
    return cover;
  }
};

/// squeeze(split(x)[k]) = gather(x, k), where every piece is only squeezed
struct SqueezedPieceAsGather {
  static constexpr auto pattern = is<ops::Squeeze, "squeeze">(var<"piece">, constant<"axes">);
  static constexpr auto accuracy = Accuracy::exact;
  using emits = OpSet<ops::Gather>;

  static bool applies(const AnyNode& squeeze) { return squeeze.input(0).produced_by<ops::Split>().has_value(); }

  static Replacement apply(Builder<emits>& b, const auto& match) { return replace(b, get<"piece">(match)); }

  static Replacement replace(Builder<emits>& b, Value piece) {
    const auto split = piece.produced_by<ops::Split>();
    if (!split || split->output_count() > PiecesAsSplit::max_users) return refuse("it is not one of a few pieces");
    const std::int64_t axis = (*split)->axis;
    const Values pieces = split->outputs();
    for (const Value each : pieces) {
      if (!each || each.dim(axis) != 1 || (each.use_count() > 0 && !is_only_squeezed(each, axis)))
        return refuse("the Split would stay");
    }
    return b(ops::Gather{.axis = axis}, split->input(0),
             std::find(pieces.begin(), pieces.end(), piece) - pieces.begin());
  }

  /// A Squeeze that a reshaping op follows will merge into that.
  static bool is_only_squeezed(Value piece, std::int64_t axis) {
    const std::vector<AnyNode> users = piece.use_count() == 1 ? piece.users() : std::vector<AnyNode>();
    if (users.empty() || !users[0].is<ops::Squeeze>() || known_elements(users[0].input(1)) != Shape{axis}) return false;
    const Value squeezed = users[0].output();
    return squeezed.use_count() != 1 || squeezed.users().empty() || !only(Work::reshapes, squeezed.users()[0]);
  }
};

}  // namespace rules
}  // namespace opmap
