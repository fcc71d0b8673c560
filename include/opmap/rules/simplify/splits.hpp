#pragma once

#include <algorithm>
#include <optional>
#include <vector>

#include "opmap/rewrite/language.hpp"
#include "opmap/rules/simplify/operands.hpp"

namespace opmap::rules {

/// The positions of one axis that a Slice, or a Gather of one index, takes.
struct AxisPiece {
  static std::optional<AxisPiece> taken_by(const AnyNode& node) {
    if (!is_any<ops::Slice, ops::Gather>(node)) return std::nullopt;
    const auto number = [&](std::size_t slot, std::int64_t if_omitted) {
      return algebra::single_integer(node.input(slot), if_omitted);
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
    const std::optional<AnyNode> user = sole_user(node.output());
    if (!user || !only(Work::reshapes, *user) || user->input(0) != node.output() || !user->output().has_rank())
      return false;
    Shape kept = resolved_shape(node.input(0));
    nth(kept, axis) = 1;
    return ReshapePlan::between(kept, WantedShape(*user)).has_value();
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
    return is_any<ops::Slice, ops::Gather>(first) && first.input(0).use_count() > 1 &&
           first.input(0).use_count() <= max_users && !first.input(0).type().contents;
  }

  static Replacement apply(Builder<emits>& b, const auto& match) {
    const AnyNode first = get<"first">(match);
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

  static bool applies(const AnyNode& squeeze) { return comes_from<ops::Split>(squeeze.input(0)); }

  static Replacement apply(Builder<emits>& b, const auto& match) {
    const Value piece = get<"piece">(match);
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
    const std::optional<AnyNode> squeeze = sole_user(piece);
    if (!squeeze || !squeeze->is<ops::Squeeze>() || known_elements(squeeze->input(1)) != Shape{axis}) return false;
    const std::optional<AnyNode> next = sole_user(squeeze->output());
    return !next || !only(Work::reshapes, *next);
  }
};

}  // namespace opmap::rules
