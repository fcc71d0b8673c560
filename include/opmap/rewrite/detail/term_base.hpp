#pragma once

#include <algorithm>
#include <limits>

#include "opmap/rewrite/reshape_plan.hpp"
#include "opmap/rewrite/size_sources.hpp"

namespace opmap::detail {

/// The part of Term that does not depend on an op set, and so checks none. It is marked cold, which has the many rules
/// that use it optimized for size, in much less time.
class TermBase : public Value {
 public:
  using Operand = terms::Operand;
  using Operands = terms::Operands;

  TermBase() = default;
  TermBase(BuilderBase& owner, Value value) : Value(value), owner_(&owner) {}

 protected:
  /// Where its nodes go now: into the innermost subgraph that is being built.
  [[nodiscard]] BuilderBase& place() const {
    if (owner_ == nullptr) throw_unsupported("an omitted input was read");
    BuilderBase* at = owner_;
    while (at->open_body_ != nullptr) at = at->open_body_;
    return *at;
  }

  [[nodiscard, gnu::cold, gnu::noinline]] Value value_of(const Operand& operand, DType number_dtype) const {
    return operand.value() ? operand.value() : place().constant(operand.as(number_dtype));
  }

  [[nodiscard, gnu::cold, gnu::noinline]] Value emit(OpArgument op, std::initializer_list<Argument> inputs) const {
    BuilderBase& b = place();
    const Value result = b.add(*op.descriptor, op.copy(), inputs, 0)[0];
    const AnyNode node = *result.producer();
    if (b.purpose_ == Purpose::graph || node.output_count() > 1 || !can_fold(node)) return result;
    if (Tensor known = known_result(node)) return b.in_place_of(node, std::move(known));
    const Folding* folding = b.store_->context().folding;
    const bool reads_weights = b.purpose_ == Purpose::reference && any_of(node.inputs(), is_weight_of_stand_in);
    std::vector<Tensor> folded = folding != nullptr && !reads_weights ? folding->fold(node) : std::vector<Tensor>();
    return folded.empty() ? result : b.in_place_of(node, std::move(folded[0]));
  }

  /// op(a, b). It adds no node for x + 0, x - 0, x * 1 and x / 1, nor for the extreme of sizes whose order is known.
  [[nodiscard, gnu::cold, gnu::noinline]] Value combine(OpArgument op, const Operand& a, const Operand& b) const {
    const OpId id = op.descriptor->id;
    const DType common = (a.value() ? a : b).value().dtype();
    const bool adds = id == op_id<ops::Add>, multiplies = id == op_id<ops::Mul>;
    if (a.value() && (adds || id == op_id<ops::Sub> ? b.is(0) : (multiplies || id == op_id<ops::Div>) && b.is(1)))
      return a.value();
    if (b.value() && ((adds && a.is(0)) || (multiplies && a.is(1)))) return b.value();
    if ((id == op_id<ops::Max> || id == op_id<ops::Min>) && is_size(a) && is_size(b)) {
      const bool wants_greater = id == op_id<ops::Max>;
      if (provably_at_most(a.as_dim(), b.as_dim())) return value_of(wants_greater ? b : a, common);
      if (provably_at_most(b.as_dim(), a.as_dim())) return value_of(wants_greater ? a : b, common);
    }
    const Value left = value_of(a, common);
    return emit(op, {left, value_of(b, common)});
  }

  [[nodiscard, gnu::cold, gnu::noinline]] Value choose(const Operand& yes, const Operand& no) const {
    const DType common = (yes.value() ? yes : no).value().dtype();
    const Value chosen = value_of(yes, common);
    return emit(ops::Where{}, {*this, chosen, value_of(no, common)});
  }

  [[nodiscard, gnu::cold, gnu::noinline]] Value cast(DType to) const {
    return !*this || dtype() == to ? Value(*this) : emit(ops::Cast{.to = to}, {*this});
  }

  [[nodiscard, gnu::cold, gnu::noinline]] Value size_along(std::int64_t axis) const {
    if (has_rank() && dim(axis).is_constant()) return value_of(*dim(axis).constant(), i64);
    if (has_rank()) {
      const Dim& wanted = dim(axis);
      const auto holds_it = [&](Value value) { return is_size(value) && Operand(value).as_dim() == wanted; };
      if (const Value known = find_new_value(holds_it)) return known;
    }
    const Value known_shape = find_new_value([&](Value value) {
      const auto read = value.produced_by<ops::Shape>();
      return read && read->input(0) == *this && (*read)->start == 0 && !(*read)->end;
    });
    const Value all_sizes = known_shape ? known_shape : emit(ops::Shape{}, {*this});
    return emit(ops::Gather{}, {all_sizes, has_rank() ? positive_axis(axis, rank()) : axis});
  }

  [[nodiscard, gnu::cold, gnu::noinline]] Value as_list(const Operands& sizes) const {
    Values parts;
    Ints numbers;
    for (const Operand& size : sizes) {
      if (const auto number = size.as_dim().constant()) {
        numbers.push_back(*number);
        continue;
      }
      if (!numbers.empty()) parts.push_back(place().constant(Tensor::list(std::exchange(numbers, {}))));
      parts.push_back(list_of_one(value_of(size, i64), max_relisted_depth));
    }
    if (!numbers.empty() || parts.empty()) parts.push_back(place().constant(Tensor::list(numbers)));
    return parts.size() == 1 ? parts[0] : emit(ops::Concat{.axis = 0}, {parts});
  }

  /// The target is a constant wherever 0 (this axis as it is) and -1 (the rest) can express it for every size.
  [[nodiscard, gnu::cold, gnu::noinline]] Value reshaped(const Operands& sizes) const {
    Shape dims;
    for (const Operand& size : sizes) dims.push_back(resolved(*this, size.as_dim()));
    const Shape from = has_rank() ? resolved_shape(*this) : Shape();
    if (has_rank() && from == dims) return *this;
    const std::optional<Ints> target = WantedShape(*this, std::move(dims)).target_from(from);
    return target ? emit(ops::Reshape{}, {*this, *target})
                  : emit(ops::Reshape{.allowzero = 1}, {*this, as_list(sizes)});
  }

  [[nodiscard, gnu::cold, gnu::noinline]] Value sliced(std::int64_t axis, const Operand& from, const Operand& end,
                                                       std::int64_t step) const {
    const bool reaches_end =
        end.as_dim() == std::numeric_limits<std::int64_t>::max() || (has_rank() && end.as_dim() == dim(axis));
    if (from.as_dim() == 0 && step == 1 && reaches_end) return *this;
    const Value starts = as_list({from});
    const Value ends = as_list({end});
    return step == 1 ? emit(ops::Slice{}, {*this, starts, ends, Ints{axis}})
                     : emit(ops::Slice{}, {*this, starts, ends, Ints{axis}, Ints{step}});
  }

  [[nodiscard, gnu::cold, gnu::noinline]] Value padded(std::int64_t first, const Operands& before,
                                                       const Operands& after, const Operand& fill) const {
    if (first < 0 || first + std::max(std::ssize(before), std::ssize(after)) > rank())
      throw_invalid("there are more pads than ", type(), " has axes");
    Operands pads(static_cast<std::size_t>(2 * rank()), Operand(0));
    std::copy(before.begin(), before.end(), pads.begin() + first);
    std::copy(after.begin(), after.end(), pads.begin() + rank() + first);
    if (all_of(pads, [](const Operand& amount) { return amount.as_dim() == 0; })) return *this;
    const Value amounts = as_list(pads);
    return fill.is(0) ? emit(ops::Pad{}, {*this, amounts})
                      : emit(ops::Pad{}, {*this, amounts, value_of(fill, dtype())});
  }

  [[nodiscard, gnu::cold, gnu::noinline]] Value computed_sizes(const Shape& dims, bool is_scalar) const {
    BuilderBase& b = place();
    const Value model(*b.store_, 0);
    const Shape wanted = static_sizes(dims) ? dims : resolved_sizes(model, dims);
    if (const auto numbers = static_sizes(wanted))
      return b.constant(Tensor::of(i64, is_scalar ? Ints() : Ints{std::ssize(dims)}, *numbers));

    // The graph's inputs tell most sizes. Others are read from the nearest tensor that has them.
    SizeSources sources{Graph<>(*b.store_)};
    const auto is_at_hand = [&](const Dim& size) {
      const auto has_source = [&](const Dim& part) { return static_cast<bool>(sources.source_of(part).value); };
      return has_source(size) || all_of(symbols_in(size), has_source);
    };
    const auto find_in = [&](const Store& store, NodeId before) {
      for (NodeId id = store.node(before).previous; id != boundary && !all_of(wanted, is_at_hand);
           id = store.node(id).previous) {
        for (const Value result : AnyNode(store, id).outputs()) sources.note_axes_of(result);
      }
    };
    for (const BuilderBase* at = &b; at != nullptr; at = at->scope_ != nullptr ? at->scope_->outer : nullptr) {
      for (const ValueId input : at->store_->inputs()) sources.note_axes_of({*at->store_, input});
      find_in(*at->store_, at->before_);
    }

    Operands sizes;
    Builder<SizeOps> sizing(b);
    if (const Value whole = sources.build(sizing, {wanted, is_scalar}, model, true)) return whole;
    for (const Dim& size : wanted) {
      const Value one =
          size.is_constant() ? value_of(*size.constant(), i64) : sources.build(sizing, {{size}}, model, true);
      if (!one) throw_unsupported("no tensor before it tells the size ", size);
      sizes.emplace_back(one);
    }
    return is_scalar ? emit(ops::Gather{}, {sizes[0].value(), 0}) : as_list(sizes);
  }

  BuilderBase* owner_ = nullptr;

 private:
  static constexpr int max_relisted_depth = 8;

  static bool is_size(const Operand& operand) {
    const Value value = operand.value();
    return (!value || (value.dtype() == i64 && is_ranked_tensor(value) && value.rank() == 0)) &&
           !operand.as_dim().is_unknown();
  }

  static bool is_weight_of_stand_in(Value input) {
    return input && Access::data(input).role != ValueData::Role::constant && input.constant().size() > max_contents;
  }

  /// Whether this rule has added it.
  [[nodiscard]] bool is_new(const AnyNode& node) const { return Access::data(node).origin == place().origin_; }

  /// The latest result of this rule's nodes that `fits`, here or in the graphs around.
  [[nodiscard]] Value find_new_value(FunctionRef<bool(Value)> fits) const {
    for (const BuilderBase* at = &place(); at != nullptr; at = at->scope_ != nullptr ? at->scope_->outer : nullptr) {
      const Store& store = *at->store_;
      for (NodeId id = store.node(at->before_).previous; id != boundary && is_new({store, id});
           id = store.node(id).previous) {
        const Value result = AnyNode(store, id).output();
        if (result && fits(result)) return result;
      }
    }
    return {};
  }

  /// An earlier result of this rule with the same op and integer inputs, or else `fresh`. Attributes are not compared.
  [[nodiscard]] Value reused(Value fresh) const {
    const std::optional<AnyNode> node = fresh.producer();
    const auto are_alike = [](Value a, Value b) {
      return a == b || (a.is_constant() && b.is_constant() && a.shape() == b.shape() &&
                        Operand(a).as_dim().is_constant() && Operand(a).as_dim() == Operand(b).as_dim());
    };
    const auto matches = [&](Value other) {
      if (other == fresh || &other.producer()->schema() != &node->schema()) return false;
      const Values ours = node->inputs(), theirs = other.producer()->inputs();
      return std::equal(ours.begin(), ours.end(), theirs.begin(), theirs.end(), are_alike);
    };
    const Value earlier = node ? find_new_value(matches) : none;
    if (!earlier) return fresh;
    place().store_->erase(node->id());
    return earlier;
  }

  /// The steps that made a scalar are taken again on lists, which saves a Reshape once the scalars have died.
  [[nodiscard]] Value list_of_one(Value size, int depth) const {
    if (size.has_rank() && size.rank() == 1) return size;
    const auto by_reshape = [&] { return reused(emit(ops::Reshape{}, {size, Ints{1}})); };
    const std::optional<AnyNode> step = size.producer();
    if (!step || depth == 0 || !is_new(*step) || place().purpose_ == Purpose::graph) return by_reshape();
    if (step->is<ops::Gather>() && step->input(0).has_rank() && step->input(0).rank() == 1 &&
        step->input(1).is_constant()) {
      const Value list = step->input(0);
      return list.dim(0) == 1 ? list : reused(emit(ops::Gather{}, {list, step->input(1).constant().reshaped({1})}));
    }
    // A scalar that goes into a tensor will not die.
    const auto makes_tensor = [](const AnyNode& user) {
      return !is_ranked_tensor(user.output()) || user.output().rank() > 0;
    };
    if (!is_any<ops::Add, ops::Sub, ops::Mul, ops::Div, ops::Min, ops::Max, ops::Less, ops::Where>(*step) ||
        any_of(size.users(), makes_tensor))
      return by_reshape();
    Values operands = step->inputs();
    for (Value& operand : operands) {
      if (!operand.is_constant()) operand = list_of_one(operand, depth - 1);
    }
    if (all_of(operands, [](Value operand) { return operand.rank() == 0; })) return by_reshape();
    return reused(place().add_like(*step, operands, 1, false)[0]);
  }
};

}  // namespace opmap::detail
