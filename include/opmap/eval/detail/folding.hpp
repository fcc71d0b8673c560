#pragma once

// Decides which nodes on constants are worth computing.

#include <algorithm>
#include <set>

#include "opmap/eval/detail/folding_budget.hpp"
#include "opmap/graph/queries.hpp"
#include "opmap/ops/ops.hpp"

namespace opmap::detail {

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

/// Whether it is the Cast with which the decomposition of a custom op starts to take a packed weight apart, or that
/// of an integer product widens its weight.
inline bool unpacks_a_weight(const AnyNode& node) {
  constexpr std::size_t few_bytes = 1024;
  const auto cast = node.as<ops::Cast>();
  if (!cast || !node.input(0).is_constant()) return false;
  const Tensor& codes = node.input(0).constant();
  if (codes.byte_size() <= few_bytes) return false;
  const std::string source = node.source_op_name();
  const bool is_custom = source.find("::") != std::string::npos;
  if ((*cast)->to == i32 && DTypeSet{i8, u8}.contains(codes.dtype())) return is_custom || source == "MatMulInteger";
  return is_custom && DTypeSet{u8, DType::u4, DType::u2}.contains(codes.dtype());
}

/// Why folding would make a model worse, whatever the sizes.
inline const char* why_left_unfolded(const AnyNode& node) {
  // By name, since it has variants with layouts.
  if (node.schema().name == ops::DequantizeLinear::schema.name || node.is<ops::DequantizePacked>())
    return "folding it would undo the quantization of a weight";
  return unpacks_a_weight(node) ? "folding it would unpack a weight" : nullptr;
}

/// A node's results, or why there are none.
struct Folded {
  std::vector<Tensor> results{};
  std::string refusal{};
};

/// The results may be `max_growth` bytes larger than the operands.
inline Folded fold_within(const AnyNode& node, std::size_t max_growth,
                          std::vector<Tensor> (*evaluate_node)(const AnyNode&, const Caps&)) {
  if (!can_fold(node)) return {{}, "not all of its inputs are constants"};
  if (!is_pure(node)) return {{}, "it is random or unknown, or holds such an op"};
  if (Tensor known = known_result(node)) return {{std::move(known)}};
  const std::size_t budget = operand_bytes(node) + max_growth;
  const auto too_large = [&](std::size_t bytes) {
    return Folded{{}, cat("its result takes ", bytes, " bytes, over the budget of ", budget)};
  };
  for (const Value output : node.outputs()) {
    const auto sizes = output && output.has_rank() ? static_sizes(output.shape()) : std::nullopt;
    if (const std::size_t bytes = sizes ? byte_count(output.dtype(), element_count(*sizes)) : 0; bytes > budget)
      return too_large(bytes);
  }
  if (!pay_for_moving(node)) return {{}, WorkMeter::reason};
  Caps caps = caps_of(node);
  const std::size_t room_for_wider_types = (8 * budget) + (std::size_t{1} << 24U);
  caps.max_memory = std::min(as_size(caps.max_memory), room_for_wider_types);
  caps.max_loop_trips /= 100;  // folding is optional, so it must be quick
  Folded folded{evaluate_node(node, caps)};
  std::size_t bytes = 0;
  for (const Tensor& tensor : folded.results) bytes += tensor.byte_size();
  return bytes > budget ? too_large(bytes) : folded;
}

}  // namespace opmap::detail
