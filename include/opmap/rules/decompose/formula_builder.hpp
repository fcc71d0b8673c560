#pragma once

// The types behind formula.hpp, which is the header to include.

#include <limits>
#include <optional>
#include <utility>
#include <vector>

#include "opmap/eval/evaluate.hpp"
#include "opmap/rewrite/language.hpp"
#include "opmap/rules/decompose/helpers.hpp"
#include "opmap/rules/simplify/fold_constants.hpp"

namespace opmap::rules::formula {

/// What any formula may emit, and `More`.
template <class... More>
using Emits =
    OpSet<ops::Add, ops::Sub, ops::Mul, ops::Div, ops::Max, ops::Min, ops::Equal, ops::Less, ops::And, ops::Not,
          ops::Where, ops::Cast, ops::MatMul, ops::ReduceSum, ops::Shape, ops::Reshape, ops::Unsqueeze, ops::Transpose,
          ops::Concat, ops::Slice, ops::Pad, ops::Expand, ops::Gather, ops::Range, More...>;

inline constexpr double endless = std::numeric_limits<double>::infinity();
inline constexpr std::int64_t axis_end = std::numeric_limits<std::int64_t>::max();

class Formula;
struct Amount;
using Amounts = std::vector<Amount>;

/// A value in a formula. Sizes are i64 scalars.
class Term : public Value {
 public:
  Term() = default;
  Term(Value value, Formula& algebra) : Value(value), algebra_(&algebra) {}

  [[nodiscard]] Formula& algebra() const {
    if (algebra_ == nullptr) throw_unsupported("an omitted input was read");
    return *algebra_;
  }

  /// The number, if this is a constant of one element.
  [[nodiscard]] std::optional<std::int64_t> known() const {
    return is_constant() && constant().size() == 1 ? std::optional(constant().at<std::int64_t>(0)) : std::nullopt;
  }

  /// What shape inference knows of an integer of one element.
  [[nodiscard]] Dim as_dim() const {
    if (const auto number = known()) return *number;
    return type().contents && type().contents->size() == 1 ? type().contents->front() : Dim::unknown();
  }

  [[nodiscard]] Term size(std::int64_t axis) const;
  /// Those of the axes from `first` up to but not including `end`.
  [[nodiscard]] Amounts sizes(std::int64_t first = 0, std::int64_t end = axis_end) const;
  [[nodiscard]] Term to(DType wanted) const;
  /// 16-bit floats as f32. An omitted input stays so.
  [[nodiscard]] Term widened() const { return *this && (dtype() == f16 || dtype() == bf16) ? to(f32) : *this; }
  /// For steps that neither overflow nor lose many digits in f16, and so can stay on an engine that has nothing wider.
  [[nodiscard]] Term at_least_f16() const { return dtype() == bf16 ? to(f32) : *this; }
  [[nodiscard]] Term reshape(const Amounts& target) const;
  /// The axes from `first` up to but not including `end` as one.
  [[nodiscard]] Term merge(std::int64_t first, std::int64_t end) const;
  [[nodiscard]] Term unsqueeze(const Ints& axes) const;
  [[nodiscard]] Term transpose(const Ints& perm) const;
  [[nodiscard]] Term slice(std::int64_t axis, const Amount& from, const Amount& end, std::int64_t step = 1) const;
  [[nodiscard]] Term gather(std::int64_t axis, const Amount& indices) const;
  /// Pads the axes from `first` on.
  [[nodiscard]] Term pad(std::int64_t first, const Amounts& before, const Amounts& after, double fill = 0) const;
  [[nodiscard]] Term sum(const Ints& axes, bool keeps_axes = false) const;

 private:
  Formula* algebra_ = nullptr;
};

using Terms = std::vector<Term>;

/// A term, or a number, which takes the dtype of its fellow operand.
struct Amount {
  [[gnu::cold, gnu::noinline]] Amount(const Term& value) : term(value) {}
  template <class Number>
    requires std::is_arithmetic_v<Number>
  [[gnu::cold, gnu::noinline]] Amount(Number value) : number(static_cast<double>(value)) {}

  /// Whether it is this number, and a scalar.
  [[nodiscard, gnu::noinline]] bool is(double value) const {
    return term ? term.is_constant() && term.rank() == 0 && term.constant().at(0) == value : number == value;
  }

  Term term{};
  double number = 0;
};

/// What one trip of a loop gives.
struct Trip {
  Terms carried{};
  Terms collected{};
  Term goes_on{};  ///< Omitted if the loop never stops early.
};

using TripFn = FunctionRef<Trip(const Term& index, const Terms& carried)>;

/// The builder behind terms: `Formula f(b);` in a route whose `emits` is an Emits<...>. It is marked cold, which has
/// the long routes that use it optimized for size, in much less time.
class Formula : protected BuilderBase {
 public:
  [[gnu::cold, gnu::noinline]] explicit Formula(const BuilderBase& b) : BuilderBase(b) {}
  [[gnu::noinline]] ~Formula() = default;
  Formula(const Formula&) = delete;
  Formula& operator=(const Formula&) = delete;

  using BuilderBase::assume, BuilderBase::has_quirk, BuilderBase::may_assume;

  /// For steps that must not be computed now.
  BuilderBase& builder() { return *this; }

  /// Adds a node, or computes it now. The op must be in the route's `emits`.
  template <class... Inputs>
  [[gnu::cold, gnu::noinline]] Term operator()(OpArgument op, const Inputs&... inputs) {
    return folded(add_one(op, {Argument(inputs)...}));
  }

  Term of(Value value) { return {value, *this}; }
  Term of(Tensor tensor) { return of(constant(std::move(tensor))); }
  Term of(const Amount& amount, DType dtype) {
    return amount.term ? amount.term : of(Tensor::scalar(dtype, amount.number));
  }
  Term integer(const Amount& amount) { return of(amount, i64); }

  /// An input of one element, as a scalar; or `otherwise` if it is omitted.
  Term scalar(Value value, DType dtype, const Amount& otherwise = 0) {
    return value ? of(value).reshape({}).to(dtype) : of(otherwise, dtype);
  }

  /// 0, 1, ..., up to but not including `end`
  Term count_to(const Amount& end) { return (*this)(ops::Range{}, integer(0), integer(end), integer(1)); }

  Term zeros(DType dtype, const Amounts& sizes) { return (*this)(ops::Expand{}, of(0, dtype), list(sizes)); }

  /// Integer scalars as a list.
  Term list(const Amounts& elements) {
    Values parts;
    Ints run;
    for (const Amount& element : elements) {
      const Term term = integer(element);
      if (const auto number = term.known()) {
        run.push_back(*number);
        continue;
      }
      if (!run.empty()) parts.push_back(constant(Tensor::list(std::exchange(run, {}))));
      parts.push_back((*this)(ops::Reshape{}, term, Ints{1}));
    }
    if (!run.empty() || parts.empty()) parts.push_back(constant(Tensor::list(run)));
    return parts.size() == 1 ? of(parts[0]) : (*this)(ops::Concat{.axis = 0}, parts);
  }

  Term size_of(const Term& x, std::int64_t axis) {
    const Dim& size = x.dim(axis);
    if (const auto number = size.constant()) return integer(*number);
    for (const auto& [dim, term] : sizes_) {
      if (dim == size) return term;
    }
    const Term shape = (*this)(ops::Shape{}, x);
    return sizes_.emplace_back(size, shape.gather(0, positive_axis(axis, x.rank()))).second;
  }

  /// As Formula::loop, with a copy of the body for each trip.
  Terms unroll(const Term& trips, Terms carried, const TripFn& trip) {
    constexpr std::int64_t most_trips = 128;
    const std::int64_t count = trips.known().value_or(0);
    if (count < 1 || count > most_trips) throw_unsupported("only a static length of 1 to ", most_trips, " is unrolled");
    std::vector<Values> rows;
    for (std::int64_t index = 0; index < count; ++index) {
      const Trip result = trip(integer(index), carried);
      carried = result.carried;
      rows.resize(result.collected.size());
      for (std::size_t k = 0; k < rows.size(); ++k) rows[k].push_back(result.collected[k].unsqueeze({0}));
    }
    for (const Values& row : rows) carried.push_back(count == 1 ? of(row[0]) : (*this)(ops::Concat{.axis = 0}, row));
    return carried;
  }

  /// Gives the carried values after the last trip, and then the collected ones, each stacked along a new first axis.
  /// Without a trip, runtimes do not know the other sizes of a stack: reshape it.
  Terms loop(const Term& trips, const Terms& carried, const TripFn& trip) {
    std::vector<Type> types{Type(i64, Shape()), Type(boolean, Shape())};
    for (const Term& term : carried) types.emplace_back(term.dtype(), term.shape());
    const BuilderBase outer(*this);
    std::size_t results = 0;
    const auto outer_sizes = sizes_;
    const Body steps = Builder<AnyOp>(outer).body(types, [&](Builder<AnyOp>& inner, const Values& inputs) {
      move_to(inner);
      const Trip result = trip(of(inputs[0]), terms(Values(inputs.begin() + 2, inputs.end())));
      Values all{result.goes_on ? Value(result.goes_on) : inputs[1]};
      all.insert(all.end(), result.carried.begin(), result.carried.end());
      all.insert(all.end(), result.collected.begin(), result.collected.end());
      results = all.size() - 1;
      return all;
    });
    move_to(outer);
    sizes_ = outer_sizes;
    const Values initial(carried.begin(), carried.end());
    return terms(add_listed(ops::Loop{}, {trips, Tensor::scalar(boolean, 1), initial, steps}, results));
  }

  /// A loop if `emits` allows one, and else copies of its body.
  Terms repeat(const Term& trips, const Terms& carried, const TripFn& trip) {
    return may_emit(op_id<ops::Loop>) ? loop(trips, carried, trip) : unroll(trips, carried, trip);
  }

 private:
  /// Goes on in another graph, with the same `emits`.
  void move_to(const BuilderBase& place) {
    const auto* const own_ops = emits_;
    BuilderBase::operator=(place);
    emits_ = own_ops;
  }

  Terms terms(const Values& values) {
    Terms all;
    for (const Value value : values) all.push_back(of(value));
    return all;
  }

  Term folded(Value value) {
    const AnyNode node = *value.producer();
    if (!can_fold(node)) return of(value);
    Builder<OpSet<>> constants(static_cast<const BuilderBase&>(*this));
    const Replacement result = fold(constants, node);
    if (result.refusal()) return of(value);
    store_->erase(node.id());
    return of(result.values()[0]);
  }

  std::vector<std::pair<Dim, Term>> sizes_;
};

}  // namespace opmap::rules::formula
