#pragma once

#include <algorithm>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "opmap/detail/core/lists.hpp"
#include "opmap/detail/rewrite/rule_row.hpp"
#include "opmap/detail/rules/simplify/purity.hpp"
#include "opmap/eval/evaluate.hpp"
#include "opmap/ops/ops.hpp"

namespace opmap {
namespace detail {

/// The value, if shape inference has worked out all of its elements.
inline Tensor known_contents(const Type& type) {
  if (!type.contents || !type.shape) return {};
  const auto shape = static_sizes(*type.shape);
  const auto elements = static_sizes(*type.contents);
  return shape && elements ? Tensor::of(type.dtype, *shape, *elements) : Tensor();
}

inline bool has_known_result(const AnyNode& node) {
  return node.output_count() == 1 && node.output() && known_contents(node.output().type());
}

inline bool has_constant_operands(const AnyNode& node) {
  const std::vector<Operand>& operands = Access::data(node).operands;
  return all_of(operands, [&](Operand operand) {
    return operand.value == no_value || Access::store(node).value(operand.value).constant;
  });
}

inline bool may_fold(const AnyNode& node) { return has_constant_operands(node) || has_known_result(node); }

/// The bytes that a result may take without counting as growth. Operands add up only so far, or a chain of nodes
/// could double a constant at every step.
inline std::size_t operand_bytes(const AnyNode& node) {
  constexpr std::size_t max_sum = std::size_t{1} << 24U;
  std::set<ValueId> seen{no_value};
  std::size_t sum = 0;
  std::size_t largest = 0;
  for (const Operand operand : Access::data(node).operands) {
    if (!seen.insert(operand.value).second) continue;
    const std::size_t bytes = Access::store(node).value(operand.value).constant.byte_size();
    sum += bytes;
    largest = std::max(largest, bytes);
  }
  return std::max(largest, std::min(sum, max_sum));
}

inline std::size_t max_folding_growth(const AnyNode& node) { return as_size(caps_of(node).max_folding_growth); }

/// Whether it is the Cast with which the decomposition of a custom op starts to take a packed weight apart.
inline bool unpacks_a_weight(const AnyNode& node) {
  constexpr std::size_t few_bytes = 1024;
  if (!node.is<ops::Cast>() || !node.input(0).is_constant()) return false;
  const Tensor& codes = node.input(0).constant();
  if (!DTypeSet{u8, DType::u4, DType::u2}.contains(codes.dtype()) || codes.byte_size() <= few_bytes) return false;
  const History& history = Access::store(node).context().history;
  const RecordId source = history.first_source(Access::data(node).origin);
  return source != no_record && history[source].op.find("::") != std::string::npos;
}

/// A node's results as constants, which may be `max_growth` bytes larger than its operands.
inline Replacement fold(Builder<OpSet<>>& b, const AnyNode& node, std::size_t max_growth) {
  if (!may_fold(node)) return refuse("not all of its inputs are constants");
  if (!is_pure(node)) return refuse("it is random or unknown, or holds such an op");
  if (has_known_result(node)) return b.constant(known_contents(node.output().type()));

  const std::size_t budget = operand_bytes(node) + max_growth;
  const auto too_large = [&](std::size_t bytes) {
    return refuse("its result takes ", bytes, " bytes, over the budget of ", budget);
  };
  for (const Value output : node.outputs()) {
    const auto sizes = output && output.has_rank() ? static_sizes(output.shape()) : std::nullopt;
    if (const std::size_t bytes = sizes ? byte_count(output.dtype(), element_count(*sizes)) : 0; bytes > budget)
      return too_large(bytes);
  }
  Caps caps = caps_of(node);
  caps.max_memory = std::min(as_size(caps.max_memory),
                             (8 * budget) + (std::size_t{1} << 24U));  // room for kernels that compute in wider types
  caps.max_loop_trips /= 100;                                          // folding is optional, so it must be quick
  Values results;
  std::size_t bytes = 0;
  for (const Tensor& tensor : evaluate_constant_node(node, caps)) {
    bytes += tensor.byte_size();
    results.push_back(tensor ? b.constant(tensor) : none);
  }
  if (bytes > budget) return too_large(bytes);
  return results;
}

}  // namespace detail

namespace rules {

/// f(constants) = constant
struct FoldConstants {
  static constexpr auto pattern = any_node<"node">;
  static constexpr auto accuracy = Accuracy::exact;
  using emits = OpSet<>;

  static bool applies(const AnyNode& node) { return detail::may_fold(node); }

  static Replacement apply(Builder<emits>& b, const auto& match) { return replace(b, get<"node">(match)); }

  static Replacement replace(Builder<emits>& b, const AnyNode& node) {
    // By name, since it has variants with layouts.
    if (node.schema().name == ops::DequantizeLinear::schema.name || node.is<ops::DequantizePacked>())
      return refuse("folding it would undo the quantization of a weight");
    if (detail::unpacks_a_weight(node)) return refuse("folding it would unpack a weight");
    return detail::fold(b, node, detail::max_folding_growth(node));
  }
};

}  // namespace rules
}  // namespace opmap
