#pragma once

// PyTorch writes `x[mask] = ...` with NonZero, whose size depends on the data. A Where needs no such size.

#include <map>

#include "opmap/rewrite/language.hpp"
#include "opmap/rules/decompose/index_grids.hpp"
#include "opmap/rules/decompose/indices.hpp"
#include "opmap/rules/decompose/tensor_steps.hpp"

namespace opmap::rules {

/// The mask that a NonZero has turned into these index tuples, one in each row. Omitted if they are anything else.
inline Value mask_behind(Value tuples) {
  const Value source = before_reshapes(tuples);
  const auto transpose = source.produced_by<ops::Transpose>();
  const auto search = (transpose ? transpose->input(0) : source).produced_by<ops::NonZero>();
  if (!search || search->input(0).rank() == 0) return none;
  const Value mask = search->input(0);
  // The positions in a list have one order, in a row and in a column.
  if (mask.rank() == 1) return tuples.rank() == 1 || (tuples.rank() == 2 && tuples.dim(1) == 1) ? mask : none;
  return source == tuples && transpose && (*transpose)->perm == Ints{1, 0} ? mask : none;
}

/// What a Slice takes the first rows of, or else the value itself.
inline Value before_cut(Value rows) {
  const auto slice = rows.produced_by<ops::Slice>();
  if (!slice) return rows;
  const bool has_unit_steps = !slice->input(4) || uniform_value(slice->input(4)) == 1;
  const bool is_along_first_axis = !slice->input(3) || single_number(slice->input(3)) == 0;
  return single_number(slice->input(1)) == 0 && has_unit_steps && is_along_first_axis ? slice->input(0) : rows;
}

/// The places of `x` that a mask selects, along the axes from `first` on. It moves the values that have an element
/// for each such place to where they belong in x.
class MaskedPlaces {
 public:
  MaskedPlaces(Builder<AnyOp>& b, Value x, Value mask, std::int64_t first)
      : b_(b), x_(b.term(x)), mask_(mask), first_(first), trailing_(x.rank() - first - mask.rank()) {
    is_selected_ = cut_or_padded(b.term(mask).to(boolean), 0);
  }

  /// `updates` has just one element for each place, so a cut or an Expand before it changes none of them.
  Term<AnyOp> assigned(Value updates) {
    if (first_ == 0) updates = before_cut(updates);
    has_own_count_ = !comes_from<ops::Expand, ops::ConstantOfShape>(updates);
    if (const auto expand = updates.produced_by<ops::Expand>()) updates = expand->input(0);
    if (const auto fill = updates.produced_by<ops::ConstantOfShape>())
      updates = b_.constant((*fill)->value ? (*fill)->value->reshaped({}) : Tensor::scalar(f32, 0));
    return where(with_trailing_axes(is_selected_, trailing_), spread(updates), x_);
  }

  /// Whether the assigned updates owe their number to this mask alone.
  [[nodiscard]] bool has_own_count() const { return has_own_count_; }

 private:
  static constexpr int max_steps = 256;

  /// A value that broadcasts into x, and has element k of `compact` at the k-th selected place.
  Value spread(Value compact) {
    if (!compact || compact.rank() <= trailing_) return compact;
    const std::int64_t axis = compact.rank() - trailing_ - 1;
    if (compact.dim(axis) == 1) return compact;
    if (const auto known = spread_.find(compact.id()); known != spread_.end()) return known->second;
    if (++steps_ > max_steps) throw_unsupported("the updates take over ", max_steps, " steps");
    const std::optional<AnyNode> step = compact.producer();
    Value result;
    if (step && reads_the_places(*step, axis))
      result = cut_or_padded(b_.term(step->input(0)), axis);
    else if (step && is_elementwise(*step) && step->input(0).dtype() != DType::string)
      result = computed_everywhere(*step);
    else
      result = dealt_out(b_.term(compact), axis);
    return spread_[compact.id()] = result;
  }

  [[nodiscard]] bool reads_the_places(const AnyNode& step, std::int64_t axis) const {
    if (const auto gather = step.as<ops::Gather>())
      return (*gather)->axis == axis && step.input(1).rank() == 1 && mask_behind(step.input(1)) == mask_;
    if (const auto compress = step.as<ops::Compress>()) return (*compress)->axis == axis && step.input(1) == mask_;
    const auto gather = step.as<ops::GatherND>();
    return gather && (*gather)->batch_dims == 0 && axis == 0 && step.input(1).rank() == 2 &&
           mask_behind(step.input(1)) == mask_;
  }

  Value computed_everywhere(const AnyNode& step) {
    Values operands = step.inputs();
    for (Value& operand : operands) operand = spread(operand);
    // An integer division by 0 would fail, even at a place that is not selected.
    const bool divides_integers = is_any<ops::Div, ops::Mod>(step) && is_integer(operands[1].dtype());
    if (divides_integers && !constant_where(operands[1], [](double divisor) { return divisor > 0; }))
      operands[1] = where(with_trailing_axes(is_selected_, trailing_), operands[1], 1);
    return b_.like(step, operands)[0];
  }

  /// Each place reads the element whose number is that of the selected places before it. One element serves them all.
  Value dealt_out(const Term<AnyOp>& compact, std::int64_t axis) {
    has_own_count_ = false;
    const auto earlier = ravel(is_selected_).to(i64).through(ops::CumSum{.exclusive = 1}, 0);
    const auto numbers = min(earlier, compact.size(axis) - 1).reshape(is_selected_.sizes());
    return (never_zero(compact, compact.dim(axis)) ? compact : compact.pad(axis, {0}, {1})).gather(axis, numbers);
  }

  /// Gives the mask's axes, which start at `axis`, the sizes that x has. The selected places lie within both.
  [[nodiscard]] Term<AnyOp> cut_or_padded(Term<AnyOp> y, std::int64_t axis) const {
    for (const std::int64_t k : axis_range(0, mask_.rank())) {
      if (same_size(y, y.dim(axis + k), x_.dim(first_ + k))) continue;
      const auto size = x_.size(first_ + k);
      y = y.pad(axis + k, {0}, {max(size - y.size(axis + k), 0)}).slice(axis + k, 0, size);
    }
    return y;
  }

  Builder<AnyOp>& b_;
  Term<AnyOp> x_;
  Value mask_;
  std::int64_t first_;
  std::int64_t trailing_;  ///< The number of axes behind those of the mask.
  Term<AnyOp> is_selected_;
  std::map<std::uint32_t, Value> spread_;
  int steps_ = 0;
  bool has_own_count_ = false;
};

/// scatter_nd(x, nonzero(m), f(y[m], ...)) = where(m, f(y, ...), x), for an elementwise f. Other updates are gathered
/// by the running count of m.
struct MaskedScatterAsWhere {
  static constexpr auto pattern = is<ops::ScatterND, "scatter">();
  static constexpr auto accuracy = Accuracy::exact;
  using emits = AnyOp;

  static Replacement apply(Builder<emits>& b, const auto& match) { return rewrite(b, get<"scatter">(match)); }

  static Replacement rewrite(Builder<emits>& b, Node<ops::ScatterND> scatter) {
    if (scatter->reduction != "none") return refuse("it has a reduction");
    const Value x = scatter.input(0), tuples = scatter.input(1), updates = scatter.input(2);
    const Value mask = tuples.rank() == 2 ? mask_behind(tuples) : none;
    if (!mask) return along_one_axis(b, scatter);
    if (const Value result = by_whole_rows(b, x, mask, updates)) return result;
    return MaskedPlaces(b, x, mask, 0).assigned(updates);
  }

 private:
  /// Exporters expand the mask to the shape of x, and flatten the updates. This goes by both as they were before.
  static Value by_whole_rows(Builder<emits>& b, Value x, Value expanded, Value flat) {
    const auto expand = expanded.produced_by<ops::Expand>();
    const Value updates = before_reshapes(before_cut(flat));
    if (!expand || expanded.rank() != x.rank() || updates.rank() == 0 || updates.rank() > x.rank()) return none;
    const Shape row(x.shape().end() - (updates.rank() - 1), x.shape().end());
    Value mask = expand->input(0);
    while (mask.rank() + std::ssize(row) > x.rank() && mask.producer() && only(Work::reshapes, *mask.producer()))
      mask = mask.producer()->input(0);
    if (mask.rank() + std::ssize(row) != x.rank() || !has_sizes(updates, joined({updates.dim(0)}, row)) ||
        !has_sizes(expand->input(0), joined(mask.shape(), Shape(row.size(), 1))))
      return none;
    MaskedPlaces places(b, x, mask, 0);
    const Value result = places.assigned(updates);
    // If the Expand repeated the mask, the updates for its own places would be too few.
    const bool repeats_nothing = has_sizes(expanded, joined(mask.shape(), row)) ||
                                 (places.has_own_count() && known_elements(expand->input(1)) == resolved_shape(x));
    return repeats_nothing ? result : none;
  }

  /// x[:, ..., :, m] = updates
  static Replacement along_one_axis(Builder<emits>& b, Node<ops::ScatterND> scatter) {
    const Value x = scatter.input(0);
    const std::vector<IndexList> lists = index_grid(b, scatter.input(1));
    const std::int64_t axis = std::ssize(lists) - 1;
    const Value mask = mask_behind(lists.back().indices);
    if (!mask || scatter.input(2).rank() != x.rank()) return refuse("its indices do not come from a mask");
    for (const std::int64_t k : axis_range(0, axis)) {
      if (!nth(lists, k).is_all_of(x.dim(k)) || !same_size(x, scatter.input(1).dim(k), x.dim(k)))
        return refuse("it writes only a part of axis ", k);
    }
    return MaskedPlaces(b, x, mask, axis).assigned(scatter.input(2));
  }
};

}  // namespace opmap::rules
