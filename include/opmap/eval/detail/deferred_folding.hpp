#pragma once

// Folds a node with a large result to a recipe, which runs its kernel whenever the result is needed.

#include <algorithm>
#include <functional>
#include <limits>
#include <numeric>
#include <optional>
#include <utility>
#include <vector>

#include "opmap/core/on_demand.hpp"
#include "opmap/eval/detail/kernels/support/cells.hpp"
#include "opmap/graph/queries.hpp"
#include "opmap/ops/ops.hpp"

namespace opmap::detail {

/// The elements of `x` at `first` + index · `strides`, as a recipe.
inline Tensor strided_on_demand(const Tensor& x, const Ints& shape, const Ints& strides, std::int64_t first) {
  // transpose(cast(w)) = cast(transpose(w)), of which each row needs only some of w.
  const auto recipe = TensorAccess::storage(x).pending_recipe();
  if (const RowFormula* inner = recipe ? recipe->formula() : nullptr; inner != nullptr && inner->is_pointwise) {
    const Tensor moved = strided_on_demand(inner->operands[0].tensor.reshaped(x.shape()), shape, strides, first);
    return computed_on_demand(x.dtype(), shape, {shape[0], {{moved, true}}, inner->compute, true});
  }
  const auto compute = [=](const RowFormula::Slab& slab) {
    return kernels::strided(slab.operands[0], slab.shape, strides, first + (slab.first_row * strides[0]));
  };
  const bool is_packed = bit_width(x.dtype()) < 8;  // Each slab would unpack all of it.
  return computed_on_demand(x.dtype(), shape, {is_packed ? 1 : shape[0], {{x}}, compute});
}

/// For a node all of whose operands are constants.
class DeferredFolding {
 public:
  using EvaluateNode = std::vector<Tensor> (*)(const AnyNode&, const Caps&);

  DeferredFolding(const AnyNode& node, const Caps& caps, EvaluateNode evaluate_node)
      : node_(node), caps_(caps), evaluate_node_(evaluate_node) {}

  /// The results of `evaluate_node`, bit for bit. What that would throw, this throws now.
  [[nodiscard]] std::vector<Tensor> results() const {
    if (!is_worth_deferring()) return evaluate_node_(node_, caps_);
    if (only(Work::reshapes, node_)) return {input(0).reshaped(evaluate_node_(node_, caps_)[0].shape())};
    if (const auto split = node_.as<ops::Split>())
      return parts_of(kernels::checked_axis((*split)->axis, input(0).rank()));
    if (const auto transpose = node_.as<ops::Transpose>()) return {transposed((*transpose)->perm)};
    if (const std::optional<std::int64_t> first = first_of_adjacent_rows())
      return {input(0).rows(*first, node_.is<ops::Gather>() ? 1 : shape_of(0)[0]).reshaped(shape_of(0))};
    return {by_kernel()};
  }

 private:
  [[nodiscard]] const Tensor& input(std::size_t index) const { return node_.input(index).constant(); }
  [[nodiscard]] Ints shape_of(std::size_t output) const { return static_sizes(node_.output(output).shape()).value(); }

  /// Whether its work is a few steps for each element. Any other result is kept, since every use would repeat the work.
  [[nodiscard]] bool is_light() const {
    if (node_.schema().standard_index < 0) return node_.schema().domain == "opmap.layout";
    return is_elementwise(node_) || only(Work::measures, node_) ||
           is_any<ops::QuantizeLinear, ops::DequantizeLinear, ops::DequantizePacked>(node_);
  }

  [[nodiscard]] bool is_worth_deferring() const {
    std::size_t bytes = 0;
    for (std::size_t k = 0; k < node_.output_count(); ++k) {
      const Value y = node_.output(k);
      const auto sizes =
          y && y.type().kind == Type::Kind::tensor && y.has_rank() ? static_sizes(y.shape()) : std::nullopt;
      if (!sizes) return false;
      bytes += byte_count(y.dtype(), element_count(*sizes));
    }
    const auto is_numeric = [](Value x) { return !x || bit_width(x.dtype()) > 0; };
    return bytes > most_small_bytes * node_.output_count() && bytes <= caps_.max_memory && is_light() &&
           (node_.output_count() == 1 || node_.is<ops::Split>()) && all_of(node_.inputs(), is_numeric);
  }

  [[nodiscard]] Tensor transposed(const std::optional<Ints>& given) const {
    const Tensor& x = input(0);
    Ints reversed = kernels::count_up(x.rank());
    std::ranges::reverse(reversed);
    const Ints perm = given.value_or(reversed);
    const Ints shape = kernels::permuted(x.shape(), perm);
    const Ints strides = kernels::permuted(kernels::strides_of(x.shape()), perm);
    if (std::cmp_equal(kernels::Rows(shape, strides).length, x.size())) return x.reshaped(shape);
    return perm[0] == 0 && shape[0] > 1 ? by_kernel() : strided_on_demand(x, shape, strides, 0);
  }

  [[nodiscard]] std::vector<Tensor> parts_of(std::size_t axis) const {
    const Tensor& x = input(0);
    const Ints strides = kernels::strides_of(x.shape());
    std::int64_t total = 0;
    for (std::size_t k = 0; k < node_.output_count(); ++k) total += shape_of(k).at(axis);
    if (total != x.shape()[axis]) return evaluate_node_(node_, caps_);
    std::vector<Tensor> parts;
    Ints shape = x.shape();
    for (std::int64_t first = 0; parts.size() < node_.output_count(); first += shape[axis]) {
      shape[axis] = shape_of(parts.size())[axis];
      parts.push_back(axis == 0 && bit_width(x.dtype()) >= 8
                          ? x.rows(first, shape[0])
                          : strided_on_demand(x, shape, strides, first * strides[axis]));
    }
    return parts;
  }

  /// Of a Slice or Gather that takes whole rows which lie side by side, as one expert of a stack does.
  [[nodiscard]] std::optional<std::int64_t> first_of_adjacent_rows() const {
    const auto gather = node_.as<ops::Gather>();
    if ((!gather && !node_.is<ops::Slice>()) || input(1).size() != 1 || bit_width(input(0).dtype()) < 8)
      return std::nullopt;
    const auto number_or = [&](std::size_t k, std::int64_t usual) {
      return node_.input(k) ? input(k).at<std::int64_t>(0) : usual;
    };
    if ((gather ? (*gather)->axis : number_or(3, 0)) != 0 || number_or(4, 1) != 1) return std::nullopt;
    const std::int64_t rows = input(0).shape().at(0), first = number_or(1, 0);
    if (first < -rows || first >= rows) return std::nullopt;
    return first < 0 ? first + rows : first;
  }

  /// Whether each row of the result needs only that row of this input. Absent if the op does not work row by row.
  [[nodiscard]] std::optional<bool> is_cut(std::size_t index, const Ints& shape) const {
    const auto is_later_axis = [&](std::int64_t axis) { return axis != 0 && axis != -std::ssize(shape); };
    const Value x = node_.input(index);
    const bool has_all_rows = x && x.constant().rank() == shape.size() && x.constant().shape()[0] == shape[0];
    // Pow rounds a lone exponent of 3 in another way, and one row may hold a lone exponent.
    if (node_.is<ops::Pow>() && index == 1 && has_all_rows) return std::nullopt;
    if (is_elementwise(node_)) return has_all_rows;
    const auto concat = node_.as<ops::Concat>();
    if (has_all_rows && (node_.is<ops::Transpose>() || (concat && is_later_axis((*concat)->axis)))) return true;
    return std::nullopt;
  }

  /// Where it can, a row has 8 elements, which are whole bytes in any dtype.
  static Ints in_short_rows(std::size_t elements) {
    const auto size = static_cast<std::int64_t>(elements), length = std::gcd(size, std::int64_t{8});
    return {size / length, length};
  }

  [[nodiscard]] Tensor by_kernel() const {
    const DType dtype = node_.output().dtype();
    const bool is_pointwise = is_elementwise(node_) && node_.input_count() == 1;
    const Ints shape = is_pointwise ? in_short_rows(input(0).size()) : shape_of(0);
    RowFormula formula{shape[0], {}, kernel_on_slabs(), is_pointwise};
    if (is_pointwise) formula.operands = {{input(0).reshaped(shape), true}};
    for (std::size_t k = formula.operands.size(); k < node_.input_count(); ++k) {
      const std::optional<bool> cut = is_cut(k, shape);
      if (!cut) formula.parts = 1;
      formula.operands.push_back({node_.input(k) ? input(k) : Tensor(), cut.value_or(false)});
    }
    // The ends show any fault of the node itself. One of the elements, as an integer out of range, may be anywhere.
    const bool may_fail_anywhere = formula.parts > 1 && is_elementwise(node_) && !is_float(dtype);
    const Tensor result = computed_on_demand(dtype, shape, std::move(formula));
    if (may_fail_anywhere) result.for_each_piece([](std::span<const std::byte>) {});
    static_cast<void>(result.ends());
    return result.reshaped(shape_of(0));
  }

  /// It outlives the node and its graph.
  [[nodiscard]] std::function<Tensor(const RowFormula::Slab&)> kernel_on_slabs() const {
    const NodeData& data = Access::data(node_);
    const NewNode bare{.descriptor = data.descriptor, .op = data.op, .name = std::string(node_.name())};
    return [bare, caps = caps_, evaluate_node = evaluate_node_](const RowFormula::Slab& slab) {
      Module alone;
      alone.context.caps = caps;
      // The work is light, and was paid for when the node was folded.
      alone.context.caps.max_folding_work = std::numeric_limits<decltype(Caps::max_folding_work)>::max();
      NewNode copy = bare;
      for (const Tensor& operand : slab.operands)
        copy.inputs.push_back(operand ? alone.main.add_constant(operand) : no_value);
      return evaluate_node({alone.main, alone.main.add_node(std::move(copy))}, alone.context.caps)[0];
    };
  }

  AnyNode node_;
  Caps caps_;
  EvaluateNode evaluate_node_;
};

}  // namespace opmap::detail
