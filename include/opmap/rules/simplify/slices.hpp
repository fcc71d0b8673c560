#pragma once

#include <algorithm>
#include <limits>
#include <map>
#include <optional>

#include "opmap/rewrite/language.hpp"

namespace opmap::rules {
namespace algebra {

/// x[start:end:step] on one axis.
struct Cut {
  std::int64_t start = 0;
  std::int64_t end = axis_end;
  std::int64_t step = 1;

  friend bool operator==(const Cut&, const Cut&) = default;
};

/// By axis.
using Cuts = std::map<std::int64_t, Cut>;

/// The cuts of a Slice with constant bounds, without those that take a whole axis.
inline std::optional<Cuts> cuts_of(const AnyNode& slice) {
  if (!slice.is<ops::Slice>() || !slice.input(0).has_rank()) return std::nullopt;
  for (std::size_t k = 1; k < slice.input_count(); ++k) {
    if (slice.input(k) && !slice.input(k).is_constant()) return std::nullopt;
  }
  const auto element = [&](std::size_t input, std::size_t k, std::int64_t otherwise) {
    return slice.input(input) ? slice.input(input).constant().at<std::int64_t>(k) : otherwise;
  };
  Cuts cuts;
  for (std::size_t k = 0; k < slice.input(1).constant().size(); ++k) {
    Cut cut{element(1, k, 0), element(2, k, 0), element(4, k, 1)};
    if (cut.end == std::numeric_limits<std::int32_t>::max()) cut.end = axis_end;
    if (cut != Cut()) cuts[element(3, k, static_cast<std::int64_t>(k))] = cut;
  }
  return cuts;
}

inline Value cut_out(Builder<OpSet<ops::Slice>> b, Value x, const Cuts& cuts) {
  Ints starts, ends, axes, steps;
  for (const auto& [axis, cut] : cuts) {
    starts.push_back(cut.start);
    ends.push_back(cut.end);
    axes.push_back(axis);
    steps.push_back(cut.step);
  }
  if (cuts.empty()) return x;
  return all_equal(steps, 1) ? b(ops::Slice{}, x, starts, ends, axes) : b(ops::Slice{}, x, starts, ends, axes, steps);
}

/// Where a bound of a forward Slice lies, from 0 to `size`.
inline Dim position_of(std::int64_t index, const Dim& size) {
  constexpr std::int64_t far = std::int64_t{1} << 56;  // no tensor is as long
  if (index >= far) return size;
  if (index == 0 || index <= -far) return 0;
  return index > 0 ? min(Dim(index), size) : max(size + index, Dim(0));
}

/// x[first][second] as one cut of an axis of this size. Throws, and so refuses, where the size would decide how.
inline Cut chained(Cut first, Cut second, const Dim& size) {
  if (first.step < 0 || second.step < 0) throw_unsupported("one of them runs backwards");
  const auto require_small = [](const Cut& cut) {
    constexpr std::int64_t most = std::int64_t{1} << 30;
    const auto is_small = [](std::int64_t number) { return -most < number && number < most; };
    if (!is_small(cut.start) || !is_small(cut.step) || (cut.end != axis_end && !is_small(cut.end)))
      throw_unsupported("the merged bounds might overflow");
  };
  const auto from_front = [&](Cut& cut, const Dim& length) {
    if (length.is_constant())
      cut = {*position_of(cut.start, length).constant(), *position_of(cut.end, length).constant(), cut.step};
    require_small(cut);
  };
  from_front(first, size);
  const std::int64_t taken = size.is_constant() ? (first.end - first.start + first.step - 1) / first.step : 0;
  from_front(second, size.is_constant() ? Dim(std::max<std::int64_t>(taken, 0)) : size);

  Cut both{first.start + (second.start * first.step), first.end, first.step * second.step};
  if (first.start >= 0 && second.start >= 0) {
    if (second.end == axis_end) return both;
    if (first.end >= 0 && second.end >= 0)
      return {both.start, std::min(first.end, first.start + (second.end * first.step)), both.step};
    if (second.end < 0 && first.step == 1 && (first.end < 0 || first.end == axis_end))
      return {both.start, std::min<std::int64_t>(first.end, 0) + second.end, both.step};
  }
  throw_unsupported("the merged bounds depend on a size that is not static");
}

/// A stretch of one axis of `whole`, with all of the other axes.
struct Piece {
  Value whole;
  std::int64_t axis = 0;
  Dim begin;
  Dim end;
  Cut cut;
};

inline std::optional<Piece> piece_cut_by(const AnyNode& slice) {
  const std::optional<Cuts> cuts = cuts_of(slice);
  if (!cuts || cuts->size() != 1 || cuts->begin()->second.step != 1) return std::nullopt;
  const auto& [axis, cut] = *cuts->begin();
  const Dim size = slice.input(0).dim(axis);
  const Piece piece{slice.input(0), axis, position_of(cut.start, size), position_of(cut.end, size), cut};
  const bool is_ordered = cut.end == axis_end || cut.start == 0 || (0 <= cut.start && cut.start <= cut.end) ||
                          provably_at_most(piece.begin, piece.end);
  return is_ordered ? std::optional(piece) : std::nullopt;
}

}  // namespace algebra

/// x[a][b] = x[c], for two Slices with constant bounds, on the same axes or on others
struct MergeSlices {
  static constexpr auto pattern = is<ops::Slice, "outer">(shared(is<ops::Slice, "inner">(var<"x">)));
  static constexpr auto accuracy = Accuracy::exact;
  using emits = OpSet<ops::Slice>;

  static Replacement apply(Builder<emits>& b, const auto& match) {
    const Value x = get<"x">(match);
    std::optional<algebra::Cuts> cuts = algebra::cuts_of(get<"inner">(match));
    const std::optional<algebra::Cuts> outer = algebra::cuts_of(get<"outer">(match));
    if (!cuts || !outer) return refuse("the bounds or the rank are not known");
    for (const auto& [axis, cut] : *outer) {
      const auto [entry, is_new] = cuts->emplace(axis, cut);
      if (!is_new) entry->second = algebra::chained(entry->second, cut, x.dim(axis));
    }
    return algebra::cut_out(b, x, *cuts);
  }
};

}  // namespace opmap::rules
