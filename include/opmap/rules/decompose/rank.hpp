#pragma once

// Decompositions that keep a node's op and change its shapes, for a target that has the op but limits them.

#include <algorithm>
#include <map>
#include <vector>

#include "opmap/rewrite/language.hpp"
#include "opmap/rules/decompose/alternatives.hpp"
#include "opmap/rules/decompose/flat_tensors.hpp"
#include "opmap/rules/decompose/padding.hpp"

namespace opmap::rules {

namespace low_rank {

using Reshapings = OpSet<ops::Reshape, ops::Flatten, ops::Squeeze, ops::Unsqueeze>;
using AxisReductions =
    OpSet<ops::ReduceSum, ops::ReduceMean, ops::ReduceMax, ops::ReduceMin, ops::ReduceProd, ops::ReduceL1,
          ops::ReduceL2, ops::ReduceSumSquare, ops::ReduceLogSum, ops::ReduceLogSumExp>;
using OtherFlattenables =
    OpSet<ops::Transpose, ops::Expand, ops::MatMul, ops::Concat, ops::Split, ops::Slice, ops::Pad, ops::Gather,
          ops::Softmax, ops::LogSoftmax, ops::CumSum, ops::Shape, ops::QuantizeLinear, ops::DequantizeLinear>;

inline bool works_by_element(const AnyNode& node) {
  return node.schema().elementwise && node.schema().standard_index >= 0 && !node.schema().random;
}

inline bool can_merge_axes(const AnyNode& node) {
  return works_by_element(node) || is_any(node, JoinOps<Reshapings, AxisReductions, OtherFlattenables>());
}

/// Computes a node again with merged axes; and likewise up to `reach` of the nodes before it whose rank is too high.
class RankLowering {
 public:
  RankLowering(Builder<AnyOp>& b, const AnyNode& root, int reach) : b_(b), root_(root), reach_(reach) {
    if (!can_merge_axes(root)) throw_unsupported("the axes of ", root.op_name(), " cannot be merged");
    std::int64_t highest = 0;
    for (const Value value : joined(root.inputs(), root.outputs()))
      highest = std::max(highest, value ? value.rank() : 0);
    if (highest < 2) throw_unsupported("its rank is low already");
    max_rank_ = std::min<std::int64_t>(highest - 1, 4);  // Engines with a limit mostly stop at 4.
    if (is_any(root, Reshapings()) && highest > 4 && root.output().rank() == highest)
      throw_unsupported("only the nodes behind it can do without its result");
  }

  Values results() {
    Values values;
    for (const FlatTensor& y : lowered(root_)) {
      const bool is_as_before = is_any(root_, Reshapings()) && Value(y.stored) == root_.input(0);
      if (is_as_before && y.stored.rank() > 4) throw_unsupported("the rank of its input stays");
      values.push_back(y.stored.reshape(y.sizes));
    }
    return values;
  }

  [[nodiscard]] int nodes_before() const { return nodes_before_; }

 private:
  using Flats = std::vector<FlatTensor>;

  FlatTensor flat(Value x) {
    if (const auto known = done_.find(x.id()); known != done_.end()) return known->second;
    const std::optional<AnyNode> maker = x.rank() > max_rank_ ? x.producer() : std::nullopt;
    if (maker && may_look_through(*maker)) {
      const Flats results = lowered(*maker);
      for (std::size_t k = 0; k < results.size(); ++k) {
        if (maker->output(k)) done_.emplace(maker->output(k).id(), results[k]);
      }
    } else {
      done_.emplace(x.id(), FlatTensor{b_.term(x), b_.term(x).sizes()});
    }
    return done_.at(x.id());
  }

  bool may_look_through(const AnyNode& node) {
    if (is_any(node, Reshapings())) return node.input(0).has_rank() && reshapes_left_-- > 0;
    if (!can_merge_axes(node) || nodes_before_ == reach_) return false;
    ++nodes_before_;
    return true;
  }

  Flats lowered(const AnyNode& node) {
    if (works_by_element(node)) return {by_element(node)};
    if (node.is<ops::MatMul>()) return {product(node)};
    if (const auto join = node.as<ops::Concat>()) return {concatenated(*join)};
    const FlatTensor x = flat(node.input(0));
    if (is_any(node, Reshapings())) return {reshaped(node, x)};
    if (is_any(node, AxisReductions())) return {reduced(node, x)};
    if (const auto transpose = node.as<ops::Transpose>()) return {transposed(x, (*transpose)->perm.value(), max_rank_)};
    if (const auto split = node.as<ops::Split>()) return pieces(*split, x);
    if (const auto slice = node.as<ops::Slice>()) return {sliced(*slice, x)};
    if (const auto pad = node.as<ops::Pad>()) return {padded(*pad, x)};
    if (const auto gather = node.as<ops::Gather>()) return {gathered(*gather, x)};
    if (node.is<ops::Expand>()) return {grown(node, x)};
    if (const auto shape = node.as<ops::Shape>()) return {measured(**shape, x)};
    if (const auto op = node.as<ops::DequantizeLinear>()) return {converted(node, (*op)->axis, x)};
    if (const auto op = node.as<ops::QuantizeLinear>()) {
      if (restores_integers(*op, x.stored)) return {{b_.term(x.stored.producer()->input(0)), x.sizes}};
      return {converted(node, (*op)->axis, x)};
    }
    const auto along = [&](std::int64_t axis) { return x.around(positive_axis(axis, x.rank())); };
    if (const auto op = node.as<ops::Softmax>())
      return {{along((*op)->axis).through(ops::Softmax{.axis = 1}), x.sizes}};
    if (const auto op = node.as<ops::LogSoftmax>())
      return {{along((*op)->axis).through(ops::LogSoftmax{.axis = 1}), x.sizes}};
    return {{along(node.input(1).constant().at<std::int64_t>(0)).through(*Node<ops::CumSum>(node), 1), x.sizes}};
  }

  Sizes sizes_in(Value list, std::int64_t count) {
    Sizes sizes;
    for (const Value size : integers_in(b_, list, count)) sizes.push_back(b_.term(size));
    return sizes;
  }

  /// Finds the sizes of a reshape's result without reading them from that result.
  FlatTensor reshaped(const AnyNode& node, const FlatTensor& x) {
    const Value y = node.output();
    const auto reshape = node.as<ops::Reshape>();
    const Sizes target = reshape ? sizes_in(node.input(1), y.rank()) : Sizes();
    Sizes candidates = target;
    for (std::int64_t first = 0; first < x.rank() && !static_sizes(y.shape()); ++first) {
      for (const std::int64_t last : axis_range(first, x.rank()))
        candidates.insert(candidates.begin(), x.extent(first, last + 1));
    }
    FlatTensor result{x.stored, {}};
    Ints open;
    for (const Dim& dim : y.shape()) {
      const auto found = std::find_if(candidates.begin(), candidates.end(),
                                      [&](const Term<AnyOp>& each) { return same_size(y, each.as_dim(), dim); });
      const bool is_found = !dim.is_constant() && found != candidates.end();
      if (!dim.is_constant() && !is_found) open.push_back(result.rank());
      result.sizes.push_back(is_found ? *found : b_.integer(dim.constant().value_or(1)));
    }
    if (open.empty()) return result;
    const auto others = result.extent();
    if (open.size() == 1 && never_zero(y, others.as_dim()))
      nth(result.sizes, open[0]) = x.extent() / others;
    else if (reshape)
      follow_target(*reshape, target, open, x, result);
    else
      throw_unsupported("the sizes of ", y.label(), " are not known");
    return result;
  }

  /// Works out the `open` sizes of y as Reshape does: a 0 copies the size of x, and a -1 takes what is left.
  static void follow_target(Node<ops::Reshape> reshape, const Sizes& target, const Ints& open, const FlatTensor& x,
                            FlatTensor& y) {
    const auto is_rest = [](const Term<AnyOp>& size) { return size.is(-1); };
    Ints may_be_rest;
    for (const std::int64_t axis : open) {
      const auto& asked = nth(target, axis);
      const bool may_be_negative =
          any_of(target, is_rest) ? is_rest(asked) : !at_most(reshape.output(), 0, asked.as_dim());
      const bool may_copy = reshape->allowzero == 0 && axis < x.rank() && !is_rest(asked);
      if (may_be_negative) may_be_rest.push_back(axis);
      nth(y.sizes, axis) = asked;
      if (may_copy) nth(y.sizes, axis) = asked + (x.size(axis) * (1 - min(may_be_negative ? abs(asked) : asked, 1)));
    }
    if (may_be_rest.empty()) return;
    const auto rest = x.extent() / max(y.extent() * -1, 1);
    for (const std::int64_t axis : may_be_rest) {
      auto& size = nth(y.sizes, axis);
      size = is_rest(size) ? rest : size - (min(size, 0) * (rest + 1));
    }
  }

  FlatTensor measured(const ops::Shape& op, const FlatTensor& x) {
    const auto bound = [&](std::int64_t axis) {
      return std::clamp<std::int64_t>(axis < 0 ? axis + x.rank() : axis, 0, x.rank());
    };
    const Sizes listed = picked(x.sizes, axis_range(bound(op.start), bound(op.end.value_or(x.rank()))));
    return {b_.list(listed), {b_.integer(std::ssize(listed))}};
  }

  /// For QuantizeLinear and DequantizeLinear.
  [[nodiscard]] FlatTensor converted(const AnyNode& node, std::int64_t axis, const FlatTensor& x) const {
    if (node.input(1).rank() > 0) return {converted_like(node, x.around(positive_axis(axis, x.rank()))), x.sizes};
    return {converted_like(node, x.stored.rank() > max_rank_ ? x.as({x.extent()}) : x.stored), x.sizes};
  }

  FlatTensor by_element(const AnyNode& node) {
    Values inputs = node.inputs();
    Flats operands;
    for (const Value x : inputs) {
      if (x) operands.push_back(flat(x).with_rank(node.output().rank()));
    }
    const Sizes sizes = broadcast_together(operands, 0, max_rank_);
    for (std::size_t next = 0; Value& x : inputs) {
      if (x) x = operands[next++].stored;
    }
    return {b_.term(b_.like(node, inputs)[0]), sizes};
  }

  FlatTensor product(const AnyNode& node) {
    const FlatTensor x = flat(node.input(0));
    const FlatTensor w = flat(node.input(1));
    const std::int64_t last = x.rank() - 1;
    if (w.rank() <= 2) {
      const auto matrix = x.as({x.extent(0, last), x.size(last)});
      return {matmul(matrix, w.shaped()), joined(between(x.sizes, 0, last), between(w.sizes, 1))};
    }
    const Sizes rows = last > 0 ? Sizes{x.size(last - 1)} : Sizes();
    const std::int64_t rank = std::max(x.rank(), w.rank());
    Flats both{x.with_rank(rank), w.with_rank(rank)};
    const Sizes batch = broadcast_together(both, 2, max_rank_);
    return {matmul(both[0].stored, both[1].stored), joined(joined(batch, rows), {w.sizes.back()})};
  }

  FlatTensor grown(const AnyNode& node, const FlatTensor& given) {
    const Value y = node.output();
    const FlatTensor x = given.with_rank(y.rank());
    Sizes sizes = sizes_in(node.input(1), static_size(node.input(1), 0));
    sizes.insert(sizes.begin(), y.shape().size() - sizes.size(), b_.integer(1));
    for (const std::int64_t axis : axis_range(0, y.rank())) {
      if (x.size(axis).is(1)) continue;
      if (!same_size(y, x.size(axis).as_dim(), y.dim(axis)))
        throw_unsupported("only the run tells how axis ", axis, " broadcasts");
      nth(sizes, axis) = x.size(axis);
    }
    return expanded(x, sizes);
  }

  /// The reduced axes go to the back, unless merging is enough.
  FlatTensor reduced(const AnyNode& node, const FlatTensor& x) {
    const Attributes attributes = node.attributes();
    const auto is_set = [&](const char* name) {
      return std::get<std::int64_t>(*find_attribute(attributes, name)) != 0;
    };
    Ints axes = node.input(1) ? constant_axes(node.input(1), x.rank()) : Ints();
    if (axes.empty() && is_set("noop_with_empty_axes")) throw_unsupported("it reduces no axis");
    if (axes.empty()) axes = axis_range(0, x.rank());
    Ints kept;
    Sizes sizes;
    for (const std::int64_t axis : axis_range(0, x.rank())) {
      const bool goes = is_in(axes, axis);
      if (!goes) kept.push_back(axis);
      if (!goes || is_set("keepdims")) sizes.push_back(goes ? b_.integer(1) : x.size(axis));
    }
    const auto reduce = [&](const FlatTensor& input, const Ints& over) {
      return FlatTensor{b_.term(b_.like(node, {input.shaped(), b_.list(over)})[0]), sizes};
    };
    const AxisGroups groups =
        grouped_axes(x.sizes, [&](std::int64_t i, std::int64_t j) { return is_in(axes, i) == is_in(axes, j); });
    Ints merged_axes = axis_range(0, std::ssize(groups));
    drop_if(merged_axes, [&](std::int64_t k) { return !is_in(axes, nth(groups, k)[0]); });
    if (std::ssize(groups) <= max_rank_ && !merged_axes.empty()) return reduce(x.merged(groups), merged_axes);
    const FlatTensor moved = transposed(x, joined(kept, axes), max_rank_);
    return reduce({moved.stored, {moved.extent(0, std::ssize(kept)), moved.extent(std::ssize(kept))}}, {1});
  }

  /// `y` is the result of an op along axis 1 of x.around(axis).
  static FlatTensor resized(FlatTensor x, std::int64_t axis, const Term<AnyOp>& y) {
    nth(x.sizes, axis) = y.size(1);
    return {y, x.sizes};
  }

  FlatTensor concatenated(Node<ops::Concat> node) {
    const std::int64_t axis = positive_axis(node->axis, node.output().rank());
    Terms<AnyOp> parts;
    Value model = node.input(0);
    for (const Value part : node.inputs()) {
      if (part.dim(axis) == 0) continue;  // Its other sizes may be any.
      parts.push_back(flat(part).around(axis));
      model = part;
    }
    return parts.empty() ? flat(model) : resized(flat(model), axis, concat(1, parts));
  }

  Flats pieces(Node<ops::Split> split, const FlatTensor& x) {
    const std::int64_t axis = positive_axis(split->axis, x.rank());
    Values inputs = split.inputs();
    inputs[0] = x.around(axis);
    const ops::Split along_middle{.axis = 1, .num_outputs = split->num_outputs};
    Flats all;
    for (const Value y : b_.outputs(split.output_count(), along_middle, inputs))
      all.push_back(resized(x, axis, b_.term(y)));
    return all;
  }

  FlatTensor sliced(Node<ops::Slice> slice, FlatTensor x) {
    const Ints axes = axes_of_slice(slice);
    const Sizes starts = sizes_in(slice.input(1), std::ssize(axes));
    const Sizes ends = sizes_in(slice.input(2), std::ssize(axes));
    const Sizes steps = slice.input(4) ? sizes_in(slice.input(4), std::ssize(axes)) : Sizes(axes.size(), b_.integer(1));
    for (std::size_t k = 0; k < axes.size(); ++k) {
      const Values inputs{x.around(axes[k]), b_.list({starts[k]}), b_.list({ends[k]}), b_.list({1}),
                          b_.list({steps[k]})};
      x = resized(x, axes[k], b_.term(ops::Slice{}, inputs));
    }
    return x;
  }

  FlatTensor padded(Node<ops::Pad> pad, FlatTensor x) {
    for (const auto& [axis, before, after] : margins_of_pad(b_, pad)) {
      const auto data = x.around(axis);
      const auto amounts = data.rank() == 3 ? b_.list({0, before, 0, 0, after, 0}) : b_.list({0, before, 0, after});
      x = resized(x, axis, pad.input(2) ? data.through(*pad, amounts, pad.input(2)) : data.through(*pad, amounts));
    }
    return x;
  }

  FlatTensor gathered(Node<ops::Gather> gather, const FlatTensor& x) {
    const std::int64_t axis = positive_axis(gather->axis, x.rank());
    const FlatTensor indices = flat(gather.input(1));
    const Sizes front = joined(between(x.sizes, 0, axis), indices.sizes);
    return {x.around(axis).gather(1, ravel(indices.stored)), joined(front, between(x.sizes, axis + 1))};
  }

  Builder<AnyOp>& b_;
  AnyNode root_;
  int reach_;
  std::int64_t max_rank_ = 0;
  int nodes_before_ = 0;
  int reshapes_left_ = 64;
  std::map<std::uint32_t, FlatTensor> done_;
};

}  // namespace low_rank

/// f(x) = reshape(f(x with as many axes merged as f allows)), for elementwise ops, reductions, MatMul, quantization and
/// ops that move data
struct LowerRank {
  using emits = AnyOp;
  static Replacement apply(Builder<emits>& b, const AnyNode& node) {
    return low_rank::RankLowering(b, node, 0).results();
  }
};

/// g(f(x)) = the same with axes merged throughout, where the rank between the two is high, as in
/// reshape(transpose(reshape(x)))
struct LowerRankOfChain {
  using emits = AnyOp;
  static constexpr int max_nodes = 32;
  static Replacement apply(Builder<emits>& b, const AnyNode& node) {
    low_rank::RankLowering lowering(b, node, max_nodes);
    const Values results = lowering.results();
    if (lowering.nodes_before() == 0) return refuse("no node of a high rank comes before it");
    return results;
  }
};

}  // namespace opmap::rules
