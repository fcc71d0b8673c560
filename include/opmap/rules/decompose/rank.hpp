#pragma once

// Routes that keep a node's op and change its shapes, for a target that has the op but limits them.

#include <algorithm>
#include <map>
#include <vector>

#include "opmap/rewrite/language.hpp"
#include "opmap/rules/decompose/alternatives.hpp"
#include "opmap/rules/decompose/flat_tensors.hpp"
#include "opmap/rules/decompose/padding.hpp"
#include "opmap/rules/simplify/operands.hpp"

namespace opmap {
namespace rules::arrays {

using Reshapings = OpSet<ops::Reshape, ops::Flatten, ops::Squeeze, ops::Unsqueeze>;
using AxisReductions =
    OpSet<ops::ReduceSum, ops::ReduceMean, ops::ReduceMax, ops::ReduceMin, ops::ReduceProd, ops::ReduceL1,
          ops::ReduceL2, ops::ReduceSumSquare, ops::ReduceLogSum, ops::ReduceLogSumExp>;
using OtherFlattenables = OpSet<ops::Transpose, ops::Expand, ops::MatMul, ops::Concat, ops::Split, ops::Slice, ops::Pad,
                                ops::Gather, ops::Softmax, ops::LogSoftmax, ops::CumSum>;

inline bool works_by_element(const AnyNode& node) {
  return node.schema().elementwise && node.schema().standard_index >= 0 && !node.schema().random;
}

/// Computes a node again with merged axes; and likewise up to `reach` of the nodes before it whose rank is too high.
class RankLowering : FlatMoves {
 public:
  RankLowering(Builder<AnyOp>& builder, const AnyNode& root, int reach)
      : FlatMoves(builder, rank_below(root)), root_(root), reach_(reach) {}

  Values results() {
    Values values;
    for (const FlatTensor& y : lowered(root_)) values.push_back(s.reshape(y.stored, y.sizes));
    return values;
  }

  [[nodiscard]] int nodes_before() const { return nodes_before_; }

 private:
  using Flats = std::vector<FlatTensor>;

  /// Engines with a limit mostly stop at 4.
  static std::int64_t rank_below(const AnyNode& node) {
    std::int64_t highest = 0;
    for (const Value value : joined(node.inputs(), node.outputs()))
      highest = std::max(highest, value ? value.rank() : 0);
    if (highest < 2) throw_unsupported("its rank is low already");
    return std::min<std::int64_t>(highest - 1, 4);
  }

  FlatTensor flat(Value x) {
    if (const auto known = done_.find(x.id()); known != done_.end()) return known->second;
    const std::optional<AnyNode> maker = x.rank() > max_rank ? x.producer() : std::nullopt;
    if (maker && may_look_through(*maker)) {
      const Flats results = lowered(*maker);
      for (std::size_t k = 0; k < results.size(); ++k) {
        if (maker->output(k)) done_.emplace(maker->output(k).id(), results[k]);
      }
    }
    return done_.contains(x.id()) ? done_.at(x.id()) : done_.emplace(x.id(), FlatTensor{x, s.sizes(x)}).first->second;
  }

  bool may_look_through(const AnyNode& node) {
    if (is_any(node, Reshapings())) return node.input(0).has_rank() && reshapes_left_-- > 0;
    const bool is_known = works_by_element(node) || is_any(node, AxisReductions()) || is_any(node, OtherFlattenables());
    if (!is_known || nodes_before_ == reach_) return false;
    ++nodes_before_;
    return true;
  }

  Flats lowered(const AnyNode& node) {
    if (works_by_element(node)) return {by_element(node)};
    if (node.is<ops::MatMul>()) return {product(node)};
    if (const auto concat = node.as<ops::Concat>()) return {concatenated(*concat)};
    const FlatTensor x = flat(node.input(0));
    if (is_any(node, Reshapings())) return {{x.stored, regrouped_sizes(node, x.sizes)}};
    if (is_any(node, AxisReductions())) return {reduced(node, x)};
    if (const auto transpose = node.as<ops::Transpose>()) return {transposed(x, (*transpose)->perm.value())};
    if (const auto split = node.as<ops::Split>()) return pieces(*split, x);
    if (const auto slice = node.as<ops::Slice>()) return {sliced(*slice, x)};
    if (const auto pad = node.as<ops::Pad>()) return {padded(*pad, x)};
    if (const auto gather = node.as<ops::Gather>()) return {gathered(*gather, x)};
    if (node.is<ops::Expand>()) return {grown(node, x)};
    const auto along = [&](std::int64_t axis) { return around(x, positive_axis(axis, x.rank())); };
    if (const auto op = node.as<ops::Softmax>()) return {{b(ops::Softmax{.axis = 1}, along((*op)->axis)), x.sizes}};
    if (const auto op = node.as<ops::LogSoftmax>())
      return {{b(ops::LogSoftmax{.axis = 1}, along((*op)->axis)), x.sizes}};
    return {{b(*Node<ops::CumSum>(node), along(node.input(1).constant().at<std::int64_t>(0)), 1), x.sizes}};
  }

  /// The sizes of a reshape's result, without reading them from that result.
  Lengths regrouped_sizes(const AnyNode& node, const Lengths& before) {
    const Value y = node.output();
    Lengths candidates = node.is<ops::Reshape>() ? s.elements(node.input(1), y.rank()) : Lengths();
    for (std::int64_t first = 0; first < std::ssize(before) && !static_sizes(y.shape()); ++first) {
      for (const std::int64_t last : axis_range(first, std::ssize(before)))
        candidates.insert(candidates.begin(), volume_of(before, first, last + 1));
    }
    Lengths sizes;
    Ints open;
    for (const Dim& dim : y.shape()) {
      const auto found = std::find_if(candidates.begin(), candidates.end(),
                                      [&](const Length& each) { return same_size(y, each.dim(), dim); });
      if (!dim.is_constant() && found == candidates.end()) open.push_back(std::ssize(sizes));
      sizes.push_back(dim.is_constant() || found == candidates.end() ? Length(dim.constant().value_or(1)) : *found);
    }
    if (open.empty()) return sizes;
    const Length others = volume_of(sizes);
    if (open.size() > 1 || !never_zero(y, others.dim()))
      throw_unsupported("the sizes of ", y.label(), " are not known");
    nth(sizes, open[0]) = volume_of(before) / others;
    return sizes;
  }

  FlatTensor by_element(const AnyNode& node) {
    Values inputs = node.inputs();
    Flats operands;
    for (const Value x : inputs) {
      if (x) operands.push_back(with_rank(flat(x), node.output().rank()));
    }
    const Lengths sizes = broadcast_together(operands, 0);
    for (std::size_t next = 0; Value& x : inputs) x = x ? operands[next++].stored : none;
    return {b.like(node, inputs)[0], sizes};
  }

  FlatTensor product(const AnyNode& node) {
    Flats both{flat(node.input(0)), flat(node.input(1))};
    const std::int64_t rank = std::max(both[0].rank(), both[1].rank());
    if (both[1].rank() <= 2) {
      const Lengths rows = span_of(both[0].sizes, 0, both[0].rank() - 1);
      const Value matrix = s.reshape(both[0].stored, {volume_of(rows), both[0].sizes.back()});
      return {b(ops::MatMul{}, matrix, s.reshape(both[1].stored, both[1].sizes)),
              joined(rows, span_of(both[1].sizes, 1))};
    }
    const Lengths matrix = joined(both[0].rank() > 1 ? Lengths{nth(both[0].sizes, both[0].rank() - 2)} : Lengths(),
                                  {both[1].sizes.back()});
    for (FlatTensor& each : both) each = with_rank(each, rank);
    const Lengths batch = broadcast_together(both, 2);
    return {b(ops::MatMul{}, both[0].stored, both[1].stored), joined(batch, matrix)};
  }

  FlatTensor grown(const AnyNode& node, const FlatTensor& given) {
    const Value y = node.output();
    const FlatTensor x = with_rank(given, y.rank());
    Lengths sizes = with_rank({none, s.elements(node.input(1), static_size(node.input(1), 0))}, y.rank()).sizes;
    for (const std::int64_t axis : axis_range(0, y.rank())) {
      const Length& own = nth(x.sizes, axis);
      if (own.is(1)) continue;
      if (!same_size(y, own.dim(), y.dim(axis))) throw_unsupported("only the run tells how axis ", axis, " broadcasts");
      nth(sizes, axis) = own;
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
    Lengths sizes;
    for (const std::int64_t axis : axis_range(0, x.rank())) {
      const bool goes = is_in(axes, axis);
      if (!goes) kept.push_back(axis);
      if (!goes || is_set("keepdims")) sizes.push_back(goes ? Length(1) : nth(x.sizes, axis));
    }
    const AxisGroups groups =
        grouped_axes(x.sizes, [&](std::int64_t i, std::int64_t j) { return is_in(axes, i) == is_in(axes, j); });
    Ints merged_axes;
    for (const std::int64_t k : axis_range(0, std::ssize(groups))) {
      if (is_in(axes, nth(groups, k)[0])) merged_axes.push_back(k);
    }
    const bool merging_is_enough = std::ssize(groups) <= max_rank && !merged_axes.empty();
    const Value input = merging_is_enough
                            ? s.reshape(x.stored, merged_sizes(x.sizes, groups))
                            : s.reshape(transposed(x, joined(kept, axes)).stored,
                                        {volume_of(picked(x.sizes, kept)), volume_of(picked(x.sizes, axes))});
    return {b.like(node, {input, b.constant(Tensor::list(merging_is_enough ? merged_axes : Ints{1}))})[0], sizes};
  }

  /// `y` is the result of an op along axis 1 of around(x, axis).
  FlatTensor resized(FlatTensor x, std::int64_t axis, Value y) {
    nth(x.sizes, axis) = s.size(y, 1);
    return {y, x.sizes};
  }

  FlatTensor concatenated(Node<ops::Concat> concat) {
    const std::int64_t axis = positive_axis(concat->axis, concat.output().rank());
    Values parts;
    Value model = concat.input(0);
    for (const Value part : concat.inputs()) {
      if (part.dim(axis) == 0) continue;  // its other sizes may be any
      parts.push_back(around(flat(part), axis));
      model = part;
    }
    return parts.empty() ? flat(model) : resized(flat(model), axis, b(ops::Concat{.axis = 1}, parts));
  }

  Flats pieces(Node<ops::Split> split, const FlatTensor& x) {
    const std::int64_t axis = positive_axis(split->axis, x.rank());
    Values inputs = split.inputs();
    inputs[0] = around(x, axis);
    Flats all;
    for (const Value y :
         b.outputs(split.output_count(), ops::Split{.axis = 1, .num_outputs = split->num_outputs}, inputs))
      all.push_back(resized(x, axis, y));
    return all;
  }

  FlatTensor sliced(Node<ops::Slice> slice, FlatTensor x) {
    const Ints axes = sliced_axes(slice);
    for (std::size_t k = 0; k < axes.size(); ++k) {
      const auto part = [&](std::size_t input) {
        return s.list({slice.input(input) ? s.elements(slice.input(input), std::ssize(axes))[k] : Length(1)});
      };
      const Values inputs{around(x, axes[k]), part(1), part(2), s.list({1}), part(4)};
      x = resized(x, axes[k], b(ops::Slice{}, inputs));
    }
    return x;
  }

  FlatTensor padded(Node<ops::Pad> pad, FlatTensor x) {
    for (const auto& [axis, before, after] : margins_of(s, pad)) {
      Values inputs{around(x, axis)};
      inputs.push_back(
          s.list(inputs[0].rank() == 3 ? Lengths{0, before, 0, 0, after, 0} : Lengths{0, before, 0, after}));
      if (pad.input(2)) inputs.push_back(pad.input(2));
      x = resized(x, axis, b(*pad, inputs));
    }
    return x;
  }

  FlatTensor gathered(Node<ops::Gather> gather, const FlatTensor& x) {
    const std::int64_t axis = positive_axis(gather->axis, x.rank());
    const FlatTensor indices = flat(gather.input(1));
    const Value data = around(x, axis);
    return {b(ops::Gather{.axis = 1}, data, s.upright(indices.stored, 0)),
            joined(joined(span_of(x.sizes, 0, axis), indices.sizes), span_of(x.sizes, axis + 1))};
  }

  AnyNode root_;
  int reach_;
  int nodes_before_ = 0;
  int reshapes_left_ = 64;
  std::map<std::uint32_t, FlatTensor> done_;
};

}  // namespace rules::arrays

namespace rules {

/// f(x) = reshape(f(x with as many axes merged as f allows)), for elementwise ops, reductions, MatMul and ops that move
/// data
struct LowerRank {
  using emits = AnyOp;
  static Replacement apply(Builder<emits>& b, const AnyNode& node) {
    return arrays::RankLowering(b, node, 0).results();
  }
};

/// g(f(x)) = the same with axes merged throughout, where the rank between the two is high, as in
/// reshape(transpose(reshape(x)))
struct LowerRankOfChain {
  using emits = AnyOp;
  static constexpr int max_nodes = 32;
  static Replacement apply(Builder<emits>& b, const AnyNode& node) {
    arrays::RankLowering lowering(b, node, max_nodes);
    const Values results = lowering.results();
    if (lowering.nodes_before() == 0) return refuse("no node of a high rank comes before it");
    return results;
  }
};

}  // namespace rules
}  // namespace opmap
