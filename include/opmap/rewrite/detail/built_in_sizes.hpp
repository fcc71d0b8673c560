#pragma once

// An exporter that traces a model writes the sizes of its example into constants. Before a static size of an input is
// changed, a symbol takes its place, and each node that the symbol reaches must show that it holds no such constant.

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <limits>
#include <optional>
#include <utility>
#include <vector>

#include "opmap/core/lists.hpp"
#include "opmap/rewrite/detail/input_symbols.hpp"
#include "opmap/rewrite/queries.hpp"

namespace opmap::detail {

class BuiltInSizes {
 public:
  /// `store` is a copy of the graph, to work on.
  explicit BuiltInSizes(Store& store) : store_(store), dynamic_(input_symbols(store)) {}

  /// Axes that change alike share a symbol.
  void change(std::size_t input, std::size_t axis, const Dim& wanted) {
    Dim& size = store_.value(store_.inputs()[input]).type.shape->at(axis);
    std::size_t k = 0;
    while (k < old_.size() && (old_[k].second != size || new_[k].second != wanted)) ++k;
    if (k == old_.size()) {
      const Dim symbol = dim_algebra::within(Dim::symbol(cat("new_size_", k + 1)), {.low = 1});
      old_.emplace_back(symbol, size);
      new_.emplace_back(symbol, wanted);
    }
    size = old_[k].first;
  }

  /// Throws at the first node that may have an old size built in.
  void require_none() {
    store_.context().symbols.forget_demands();
    for (const NodeId id : store_.node_ids()) {
      infer_node(store_, id);
      const AnyNode node(store_, id);
      try {
        if (any_of(node.operands(), [&](Value operand) { return changes(operand); })) check(node);
        if (is_any<ops::Expand, ops::Resize, ops::Tile>(node)) check_spread(node.input(0), node.output());
      } catch (const Error& error) {
        throw error.within(node.label());
      }
    }
  }

 private:
  /// Ops whose attributes and constants either hold no size of their input, or break a shape rule at another.
  using Indifferent =
      OpSet<ops::ArgMax, ops::ArgMin, ops::BatchNormalization, ops::CastLike, ops::Concat, ops::ConstantOfShape,
            ops::Conv, ops::ConvInteger, ops::CumSum, ops::DepthToSpace, ops::DequantizeLinear, ops::Dropout,
            ops::DynamicQuantizeLinear, ops::Flatten, ops::GlobalAveragePool, ops::GlobalLpPool, ops::GlobalMaxPool,
            ops::GroupNormalization, ops::Hardmax, ops::Identity, ops::InstanceNormalization, ops::LogSoftmax,
            ops::LpNormalization, ops::LRN, ops::MeanVarianceNormalization, ops::NonMaxSuppression, ops::NonZero,
            ops::OneHot, ops::QLinearConv, ops::QuantizeLinear, ops::Range, ops::ReduceL1, ops::ReduceL2,
            ops::ReduceLogSum, ops::ReduceLogSumExp, ops::ReduceMax, ops::ReduceMean, ops::ReduceMin, ops::ReduceProd,
            ops::Shape, ops::Size, ops::Softmax, ops::SpaceToDepth, ops::Split, ops::STFT, ops::Tile, ops::Transpose,
            ops::Unsqueeze>;

  static void require(bool holds, std::string_view otherwise) {
    if (!holds) throw_unsupported(otherwise);
  }

  /// A size that inference has lost track of may change too.
  [[nodiscard]] bool changes(const Dim& size) const {
    return size.is_unknown() || !all_of(symbols_in(size), [&](const Dim& symbol) { return is_in(dynamic_, symbol); });
  }
  [[nodiscard]] bool changes(const Shape& sizes) const {
    return any_of(sizes, [&](const Dim& size) { return changes(size); });
  }
  [[nodiscard]] bool changes(Value value) const {
    return value && (!value.has_rank() || changes(value.shape()) || changes(value.type().contents.value_or(Shape())));
  }

  [[nodiscard]] Dim old_value(const Dim& size) const { return substitute(size, old_); }

  static Shape elements_of(Value list) {
    const std::optional<Shape>& elements = list.type().contents;
    require(elements && !any_of(*elements, [](const Dim& each) { return each.is_unknown(); }),
            "it is unknown which positions it reads");
    return *elements;
  }

  void check(const AnyNode& node) const {
    for (const Value input : node.inputs()) {
      for (const Dim& size : input&& input.has_rank() ? input.shape() : Shape()) {
        if (changes(size) && !changes(resolved(input, size)))
          throw_unsupported("it fits only the size ", old_value(size));
      }
    }
    if (is_any(node, Indifferent())) return;
    if (is_elementwise(node) || is_any<ops::LayerNormalization, ops::RMSNormalization>(node))
      return check_broadcast(node.inputs());
    if (is_any<ops::MatMul, ops::MatMulInteger>(node)) return check_broadcast({node.input(0), node.input(1)}, 2);
    if (node.is<ops::QLinearMatMul>()) return check_broadcast({node.input(0), node.input(3)}, 2);
    if (node.is<ops::Gemm>()) return check_broadcast({node.output(), node.input(2)});
    if (node.is<ops::Expand>()) return check_follows(node.input(0), node.output());
    if (node.is<ops::Reshape>()) return check_reshape(node.input(0), node.output());
    if (node.is<ops::Slice>()) return check_slice(node);
    if (node.is<ops::Resize>()) return check_resize(node);
    if (node.is<ops::Pad>()) return check_pad(node);
    if (node.is<ops::Trilu>()) return check_diagonal(node.input(1));
    if (is_any<ops::ReduceSum, ops::ReduceSumSquare>(node)) return check_sum(node.input(0), node.output());
    if (node.is<ops::Squeeze>()) return require(static_cast<bool>(node.input(1)), "it names no axes");
    if (is_any<ops::RNN, ops::GRU, ops::LSTM>(node)) return require(!node.input(4), "it is told the lengths");
    if (const auto op = node.as<ops::ConvTranspose>())
      return require(!(*op)->output_shape, "its result's shape is fixed");
    if (const auto op = node.as<ops::Gather>()) return check_gather(node.input(0).dim((*op)->axis), node.input(1));
    if (const auto op = node.as<ops::TopK>()) return check_top_k(node.input(0).dim((*op)->axis), node.input(1));
    if (const auto op = node.as<ops::AveragePool>()) return check_window(node.input(0), (*op)->kernel_shape);
    if (const auto op = node.as<ops::MaxPool>()) return check_window(node.input(0), (*op)->kernel_shape);
    throw_unsupported("opmap cannot tell which sizes such a node has built in");
  }

  /// Each axis of `x` that changes must change in `y`, counting from the back and leaving out the last `skipped`.
  void check_follows(Value x, Value y, std::int64_t skipped = 0) const {
    for (std::int64_t axis = -std::min(x.rank(), y.rank()); axis < -skipped; ++axis) {
      if (changes(x.dim(axis)) && !changes(y.dim(axis)) && y.dim(axis) != 1)
        throw_unsupported("an axis that changes meets one that stays ", y.dim(axis));
    }
  }

  /// What was pooled over an axis that changes may be spread over its old size again.
  void check_spread(Value x, Value y) const {
    if (x.is_constant() || !x.has_rank() || !y.has_rank()) return;
    for (std::int64_t axis = -y.rank(); axis < 0; ++axis) {
      const Dim& size = y.dim(axis);
      const bool is_spread = size != 1 && (axis < -x.rank() || x.dim(axis) == 1);
      if (is_spread && any_of(old_, [&](const std::pair<Dim, Dim>& change) { return change.second == size; }))
        throw_unsupported("the ", size, " in its result may stand for a size that changes");
    }
  }

  /// Such as a table of positions, or a mask.
  void check_broadcast(const Values& operands, std::int64_t skipped = 0) const {
    for (const Value x : operands) {
      for (const Value y : operands) {
        if (x && y && x != y) check_follows(x, y, skipped);
      }
    }
  }

  static Dim product(const Shape& sizes, std::size_t first, std::size_t end) {
    Dim all = 1;
    for (std::size_t k = first; k < end; ++k) all = all * sizes[k];
    return all;
  }

  /// Whether axis `k` of a reshaped tensor is cut from a run of axes whose sizes are all constants.
  static bool is_cut_from_constants(const Shape& from, const Shape& to, std::size_t k) {
    for (std::size_t first = 0; first < from.size(); ++first) {
      std::size_t end = first;
      while (end < from.size() && from[end].is_constant()) ++end;
      const Dim ahead = product(from, 0, first);
      const Dim skipped = floor_div(product(to, 0, k), ahead);
      const std::int64_t reach = (skipped * to[k]).constant().value_or(0);
      const std::int64_t run = product(from, first, end).constant().value_or(0);
      if (reach > 0 && run % reach == 0 && skipped * ahead == product(to, 0, k)) return true;
    }
    return false;
  }

  void check_reshape(Value x, Value y) const {
    if (!changes(x.shape())) return;
    const Shape &from = x.shape(), &to = y.shape();
    // A 1 in the target may be any size that was 1, unless that size stays ahead of all others, as a batch does.
    const auto is_out_of_sight = [&](const std::pair<Dim, Dim>& change) {
      const auto holds_it = [&](const Dim& size) { return is_in(symbols_in(size), change.first); };
      if (change.second != 1 || !any_of(from, holds_it)) return false;
      return from[0] != change.first || to[0] != change.first || std::any_of(to.begin() + 1, to.end(), holds_it);
    };
    require(changes(to), "its target is fixed");
    for (std::size_t k = 0; k < to.size(); ++k) {
      if (to[k].is_constant() && (to[k] == 1 ? any_of(old_, is_out_of_sight) : !is_cut_from_constants(from, to, k)))
        throw_unsupported("the ", to[k], " in its target may stand for a size that changes");
    }
  }

  /// A position is trusted if it follows the size, counts from the back, or is one of the first `step` (at least 2) in
  /// the front half. One beyond the old axis must be beyond the new one too.
  void check_position(const Dim& position, const Dim& size, std::int64_t step = 1) const {
    constexpr std::int64_t far = std::numeric_limits<std::int32_t>::max();
    if (changes(position)) return;
    const std::optional<std::int64_t> index = position.constant();
    require(index.has_value(), "it is unknown which positions it reads");
    if (*index == 0 || *index >= far || *index <= -far) return;
    const Dim old = old_value(size), fresh = substitute(size, new_);
    const bool stays_beyond = provably_at_most(max(old, fresh), *index > 0 ? *index : -*index - 1);
    const bool is_near_end = *index < 0
                                 ? provably_at_most(1 - *index, old)
                                 : *index < std::max<std::int64_t>(step, 2) && provably_at_most(2 * (*index + 1), old);
    if (!stays_beyond && !is_near_end)
      throw_unsupported("its position ", *index, " may have been worked out from the size ", old);
  }

  void check_slice(const AnyNode& slice) const {
    const Value x = slice.input(0);
    if (!changes(x.shape())) return;
    const std::int64_t count = static_size(slice.input(1), 0);
    for (std::int64_t k = 0; k < count; ++k) {
      const auto entry = [&](std::size_t input) {
        return elements_of(slice.input(input)).at(static_cast<std::size_t>(k));
      };
      const std::optional<std::int64_t> axis = slice.input(3) ? entry(3).constant() : k;
      require(axis.has_value(), "its axes are unknown");
      if (!changes(x.dim(*axis))) continue;
      check_position(entry(1), x.dim(*axis), slice.input(4) ? entry(4).constant().value_or(1) : 1);
      check_position(entry(2), x.dim(*axis));
    }
  }

  /// Amounts that differ at the two ends may fill an axis up to a multiple.
  void check_pad(const AnyNode& pad) const {
    const Value x = pad.input(0);
    if (!changes(x.shape())) return;
    require(!pad.input(3) || pad.input(3).is_constant(), "its axes are unknown");
    const Shape amounts = elements_of(pad.input(1));
    const Ints axes = pad.input(3) ? constant_axes(pad.input(3), x.rank()) : axis_range(0, x.rank());
    for (std::size_t k = 0; k < axes.size(); ++k) {
      const Dim &before = amounts.at(k), &after = amounts.at(k + axes.size());
      require(!changes(x.dim(axes[k])) || before == after || changes(before) || changes(after),
              "its uneven amounts may have been worked out from a size that changes");
    }
  }

  void check_diagonal(Value offset) const {
    require(!offset || changes(offset) || std::abs(single_number(offset).value_or(2)) <= 1,
            "its diagonal may have been worked out from a size that changes");
  }

  void check_gather(const Dim& size, Value indices) const {
    if (!changes(size)) return;
    const Shape positions = elements_of(indices);
    require(positions.size() == 1, "it has a table of positions");
    require(positions[0] != 0 || old_value(size) != 1, "it takes the only element of an axis that changes");
    check_position(positions[0], size);
  }

  void check_top_k(const Dim& size, Value count) const {
    if (!changes(size) || changes(elements_of(count))) return;
    require(provably_differ(elements_of(count).at(0), old_value(size)), "it takes all of an axis that changes");
  }

  void check_resize(const AnyNode& resize) const {
    const Value x = resize.input(0), scales = resize.input(2);
    require(!scales || scales.is_constant(), "its scales are computed");
    for (std::int64_t axis = 0; axis < x.rank(); ++axis)
      require(!changes(x.dim(axis)) || changes(resize.output().dim(axis)), "the sizes of its result are fixed");
  }

  void check_window(Value x, const Ints& kernel) const {
    for (std::int64_t k = 0; k < std::ssize(kernel); ++k) {
      require(!changes(x.dim(k + 2)) || old_value(x.dim(k + 2)) != nth(kernel, k),
              "its window is a whole axis, as in global pooling");
    }
  }

  /// A sum that is divided by the old number of its terms was a mean.
  void check_sum(Value x, Value sum) const {
    const Dim terms = floor_div(product(x.shape(), 0, x.shape().size()), product(sum.shape(), 0, sum.shape().size()));
    const auto count = static_cast<double>(old_value(terms).constant().value_or(0));
    for (const AnyNode& user : changes(terms) ? sum.users() : std::vector<AnyNode>()) {
      if (!is_any<ops::Div, ops::Mul>(user)) continue;
      const double number = single_number(user.input(user.input(0) == sum ? 1 : 0)).value_or(0);
      const double ratio = user.is<ops::Div>() ? number / count : number * count;
      if (std::abs(ratio - 1) < 1e-3) throw_unsupported(user.label(), " divides it by the old number of its terms");
    }
  }

  Store& store_;
  std::vector<Dim> dynamic_;  ///< The symbols that the inputs had already.
  DimBindings old_;           ///< Each symbol that stands for a change, with the size before it.
  DimBindings new_;           ///< The same with the size after it.
};

}  // namespace opmap::detail
