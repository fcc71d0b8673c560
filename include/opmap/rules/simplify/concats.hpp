#pragma once

#include <algorithm>
#include <optional>
#include <utility>

#include "opmap/rewrite/language.hpp"
#include "opmap/rules/simplify/slices.hpp"

namespace opmap::rules {
namespace algebra {

/// More would take quadratic time, in a long chain of Concats or for many readers of one.
inline constexpr std::size_t max_operands = 64;

/// The Concat on other operands, or a refusal if they are the same.
inline Replacement rejoined(Builder<OpSet<ops::Concat>> b, Node<ops::Concat> concat, const Values& operands,
                            std::string_view if_unchanged) {
  if (operands == concat.inputs()) return refuse(if_unchanged);
  return operands.size() == 1 ? operands[0] : b(*concat, operands);
}

/// How many operands from `first` on are, in their order, all the results of a Split on the same axis.
inline std::size_t whole_split_at(Node<ops::Concat> concat, std::size_t first) {
  const auto split = concat.input(first).produced_by<ops::Split>();
  if (!split || (*split)->axis != concat->axis) return 0;
  for (std::size_t k = 0; k < split->output_count(); ++k) {
    if (!split->output(k) || split->output(k) != concat.input(first + k)) return 0;
  }
  return split->output_count();
}

inline std::optional<Piece> piece_at(Node<ops::Concat> concat, std::size_t index) {
  const auto slice = concat.input(index).produced_by<ops::Slice>();
  const std::optional<Piece> piece = slice ? piece_cut_by(*slice) : std::nullopt;
  return piece && piece->axis == concat->axis ? piece : std::nullopt;
}

/// The operand that holds the positions from `begin` up to `end`, and where it starts. Throws if there is none.
inline std::pair<Value, Dim> operand_holding(Node<ops::Concat> concat, const Dim& begin, const Dim& end) {
  if (concat.input_count() > max_operands) throw_unsupported("the Concat has too many operands");
  Dim offset = 0;
  for (const Value operand : concat.inputs()) {
    const Dim next = offset + operand.dim(concat->axis);
    if (next != offset && provably_at_most(offset, begin) && provably_at_most(end, next)) {
      Shape sizes = concat.output().shape();
      nth(sizes, positive_axis(concat->axis, operand.rank())) = operand.dim(concat->axis);
      if (!has_sizes(operand, sizes)) throw_unsupported("an empty operand may have other sizes than the result");
      return {operand, offset};
    }
    offset = next;
  }
  throw_unsupported("it may read from several operands");
}

}  // namespace algebra

/// concat(x, empty, u) = concat(x, u)
struct RemoveEmptyConcatOperands {
  static constexpr auto pattern = is<ops::Concat, "concat">();
  static constexpr auto accuracy = Accuracy::exact;
  using emits = OpSet<ops::Concat>;

  static bool applies(const AnyNode& concat) {
    return any_of(concat.inputs(), [&](Value operand) { return operand.has_rank() && is_in(operand.shape(), Dim(0)); });
  }

  static Replacement apply(Builder<emits>& b, const auto& match) {
    const Node<ops::Concat> concat = get<"concat">(match);
    Values operands = concat.inputs();
    drop_if(operands, [&](Value operand) { return operand.has_rank() && operand.dim(concat->axis) == 0; });
    if (operands.empty()) operands = {concat.input(0)};
    return algebra::rejoined(b, concat, operands, "no operand is known to be empty");
  }
};

/// concat(x, concat(u, v)) = concat(x, u, v), on one axis
struct MergeConcats {
  static constexpr auto pattern = is<ops::Concat, "concat">();
  static constexpr auto accuracy = Accuracy::exact;
  using emits = OpSet<ops::Concat>;

  static bool applies(const AnyNode& concat) { return any_of(concat.inputs(), &comes_from<ops::Concat>); }

  static Replacement apply(Builder<emits>& b, const auto& match) {
    using algebra::max_operands;
    const Node<ops::Concat> concat = get<"concat">(match);
    const Values outer = concat.inputs();
    if (outer.size() > max_operands) return refuse("it has too many operands");
    Values operands;
    for (const Value operand : outer) {
      const auto inner = operand.produced_by<ops::Concat>();
      const bool opens =
          inner && (*inner)->axis == concat->axis && std::cmp_equal(operand.use_count(), count_of(outer, operand));
      for (const Value each : opens ? inner->inputs() : Values{operand}) operands.push_back(each);
    }
    if (operands.size() > max_operands) return refuse("it would have too many operands");
    return algebra::rejoined(b, concat, operands, "no operand is a Concat on this axis without other uses");
  }
};

/// concat(x, a, b) = concat(x, c), for small constants a and b
struct MergeConcatConstants {
  static constexpr auto pattern = is<ops::Concat, "concat">();
  static constexpr auto accuracy = Accuracy::exact;
  using emits = OpSet<ops::Concat>;

  static Replacement apply(Builder<emits>& b, const auto& match) {
    constexpr std::size_t max_elements = 1024;
    const auto is_small = [](Value value) { return value.is_constant() && value.constant().size() <= max_elements; };
    const Node<ops::Concat> concat = get<"concat">(match);
    const Values all = concat.inputs();
    Values operands;
    for (auto first = all.begin(); first != all.end();) {
      const auto end = std::max(std::find_if_not(first, all.end(), is_small), first + 1);
      operands.push_back(end == first + 1 ? *first : b.compute(*concat, Values(first, end)));
      first = end;
    }
    return algebra::rejoined(b, concat, operands, "no small constants are adjacent");
  }
};

/// concat(split(x)) = x; concat(x[a:b], x[b:c]) = x[a:c]; also among other operands
struct JoinAdjacentPieces {
  static constexpr auto pattern = is<ops::Concat, "concat">();
  static constexpr auto accuracy = Accuracy::exact;
  using emits = OpSet<ops::Concat, ops::Slice>;

  static bool applies(const AnyNode& concat) { return any_of(concat.inputs(), &comes_from<ops::Split, ops::Slice>); }

  static Replacement apply(Builder<emits>& b, const auto& match) {
    const Node<ops::Concat> concat = get<"concat">(match);
    Values operands;
    for (std::size_t k = 0; k < concat.input_count();) {
      const std::size_t results = algebra::whole_split_at(concat, k);
      if (results > 0) operands.push_back(concat.input(k).producer()->input(0));
      k = results > 0 ? k + results : append_slices(b, concat, k, operands);
    }
    return algebra::rejoined(b, concat, operands, "no operands are adjacent pieces of one value");
  }

 private:
  /// Appends what stands for the operand at `first` and the Slices that continue it. Returns the position after them.
  static std::size_t append_slices(Builder<emits>& b, Node<ops::Concat> concat, std::size_t first, Values& operands) {
    std::size_t next = first + 1;
    std::optional<algebra::Piece> run = algebra::piece_at(concat, first);
    bool frees_one = concat.input(first).use_count() == 1;
    for (; run; ++next) {
      const std::optional<algebra::Piece> piece = algebra::piece_at(concat, next);
      if (!piece || piece->whole != run->whole || piece->begin != run->end) break;
      run->end = piece->end;
      run->cut.end = piece->cut.end;
      frees_one = frees_one || concat.input(next).use_count() == 1;
    }
    if (next > first + 1 && run->begin == 0 && run->end == run->whole.dim(run->axis)) {
      operands.push_back(run->whole);
    } else if (next > first + 1 && frees_one) {
      operands.push_back(algebra::cut_out(b, run->whole, {{run->axis, run->cut}}));
    } else {
      for (std::size_t k = first; k < next; ++k) operands.push_back(concat.input(k));
    }
    return next;
  }
};

/// concat(x, u)[a:b] = u[a - n:b - n], for a Slice that stays within one operand, which may be all of it
struct SliceConcatOperand {
  static constexpr auto pattern = is<ops::Slice, "slice">(shared(is<ops::Concat, "concat">()));
  static constexpr auto accuracy = Accuracy::exact;
  using emits = OpSet<ops::Slice>;

  static Replacement apply(Builder<emits>& b, const auto& match) {
    const Node<ops::Concat> concat = get<"concat">(match);
    const std::optional<algebra::Piece> piece = algebra::piece_cut_by(get<"slice">(match));
    if (!piece || piece->axis != concat->axis) return refuse("it is not a stretch of the joined axis");
    const auto [operand, offset] = algebra::operand_holding(concat, piece->begin, piece->end);
    const Dim begin = piece->begin - offset, end = piece->end - offset, size = operand.dim(piece->axis);
    if (begin == 0 && end == size) return operand;
    if (!begin.is_constant() || !(end.is_constant() || end == size)) return refuse("its bounds would not be constant");
    return algebra::cut_out(b, operand, {{piece->axis, {*begin.constant(), end.constant().value_or(axis_end)}}});
  }
};

/// gather(concat(x, u), i) = gather(u, i - n), for constant indices within one operand
struct GatherConcatOperand {
  static constexpr auto pattern = is<ops::Gather, "gather">(shared(is<ops::Concat, "concat">()), constant<"indices">);
  static constexpr auto accuracy = Accuracy::exact;
  using emits = OpSet<ops::Gather, ops::Squeeze>;

  static Replacement apply(Builder<emits>& b, const auto& match) {
    const Node<ops::Concat> concat = get<"concat">(match);
    const Tensor given = get<"indices">(match).constant();
    if (get<"gather">(match)->axis != concat->axis || given.size() == 0) return refuse("it reads along another axis");
    Ints indices = given.to_vector<std::int64_t>();
    const std::int64_t least = *std::min_element(indices.begin(), indices.end());
    const std::int64_t most = *std::max_element(indices.begin(), indices.end());
    if (least < 0 && most >= 0) return refuse("its indices count from both ends");
    const Dim origin = least < 0 ? concat.output().dim(concat->axis) : Dim(0);
    const auto [operand, offset] = algebra::operand_holding(concat, origin + least, origin + most + 1);
    const Dim size = operand.dim(concat->axis);
    if (given.rank() == 0 && size == 1) return b(ops::Squeeze{}, operand, Ints{concat->axis});
    const std::optional<std::int64_t> shift = (origin - offset - (least < 0 ? size : Dim(0))).constant();
    if (!shift) return refuse("its indices would not be constant");
    for (std::int64_t& index : indices) index += *shift;
    return b(*get<"gather">(match), operand, Tensor::of(given.dtype(), given.shape(), indices));
  }
};

}  // namespace opmap::rules
