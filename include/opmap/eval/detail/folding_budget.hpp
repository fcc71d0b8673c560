#pragma once

// Bounds the work of constant folding by the size of the model. Steps are counted, so no clock decides a result.

#include <algorithm>
#include <unordered_set>

#include "opmap/graph/detail/work_meter.hpp"
#include "opmap/graph/kernel.hpp"
#include "opmap/graph/queries.hpp"
#include "opmap/ops/detail/file/file_model.hpp"

namespace opmap::detail {

/// So many steps cost about as much as a node does anyway. Sizes and indices thus always fold.
inline constexpr double free_folding_steps = 1 << 14;

/// `max_folding_work`, and more for each byte that the model has of its own.
inline double folding_allowance(const Caps& caps, double bytes) {
  constexpr double steps_per_byte = 256;
  return static_cast<double>(caps.max_folding_work) + (steps_per_byte * bytes);
}

/// What a small file can multiply does not count: inlined nodes, copies of a constant, the zeros of sparse tensors.
inline double own_bytes_of(const Module& module) {
  constexpr double bytes_per_node = 256;
  double bytes = module.file ? -static_cast<double>(module.file->sparse_bytes) : 0;
  std::unordered_set<const void*> seen;
  for_each_store(module.main, [&](const Store& store) {
    for (ValueId id = 0; id < store.value_limit(); ++id) {
      const Tensor& weight = store.value(id).constant;
      if (weight && seen.insert(TensorAccess::storage(weight).identity()).second)
        bytes += static_cast<double>(weight.byte_size());
    }
  });
  bytes = std::max(bytes, 0.0);
  for (const Record& record : module.context.history.records())
    bytes += record.step == Step::source ? bytes_per_node : 0;
  return bytes;
}

inline void open_folding_budget(Module& module) {
  const double steps = folding_allowance(module.context.caps, own_bytes_of(module));
  module.context.folding_budget = {steps, steps};
}

/// To read or write it once.
inline double steps_over(const Tensor& tensor) {
  double steps = WorkMeter::steps_per_element * static_cast<double>(tensor.size());
  for (const std::string& text : tensor.strings()) steps += static_cast<double>(sizeof(std::string) + text.size());
  return steps;
}

/// To read that operand of a node, and to compute it if it is a recipe. One that only picks some elements does not read
/// the others.
inline double steps_to_read(const AnyNode& node, std::size_t index, const Tensor& operand) {
  const bool skips_elements = work_of(node) == Work::selects && bit_width(operand.dtype()) >= 8;
  const bool reads_only_shape = only(Work::reshapes, node) || work_of(node) == Work::measures;
  const bool is_passed_on = node.body_count() > 0;
  if (!operand || is_passed_on || (index == 0 && (skips_elements || reads_only_shape))) return 0;
  const Recipe::Cost cost = TensorAccess::storage(operand).cost();
  return (1 + cost.per_stretch + cost.to_open) * steps_over(operand);
}

/// How often a node goes over its results.
inline double passes_over_results(const AnyNode& node) {
  if (only(Work::reshapes, node)) return 0;
  return node.schema().elementwise && node.input_count() > 2 ? static_cast<double>(node.input_count() - 1) : 1;
}

/// For a node on constants: to read them, and to write those results whose sizes are known.
inline double steps_to_move(const AnyNode& node) {
  double steps = 0;
  std::size_t longest_text = 0;
  for (std::size_t k = 0; const Value operand : node.inputs()) {
    const Tensor tensor = operand ? operand.constant() : Tensor();
    steps += steps_to_read(node, k++, tensor);
    for (const std::string& text : tensor.strings())
      longest_text = std::max(longest_text, sizeof(std::string) + text.size());
  }
  for (const Value output : node.outputs()) {
    const auto sizes = output && output.has_rank() ? static_sizes(output.shape()) : std::nullopt;
    if (!sizes) continue;
    const double each =
        WorkMeter::steps_per_element + static_cast<double>(output.dtype() == DType::string ? longest_text : 0);
    steps += passes_over_results(node) * each * static_cast<double>(element_count(*sizes));
  }
  return steps;
}

/// The report names the first few.
inline void note_unfolded(const AnyNode& node) {
  constexpr std::size_t most = 8;
  std::vector<RuleFailure>& failures = Access::store(node).context().rule_failures;
  const RuleFailure failure{"FoldConstants", node.label(), WorkMeter::reason};
  const auto is_same = [&](const RuleFailure& earlier) { return earlier.node == failure.node; };
  if (failures.size() < most && !any_of(failures, is_same)) failures.push_back(failure);
}

/// False if the budget does not allow a node's operands to be read and its results to be written.
inline bool pay_for_moving(const AnyNode& node) {
  std::optional<FoldingBudget>& budget = Access::store(node).context().folding_budget;
  const double steps = std::max(0.0, steps_to_move(node) - free_folding_steps);
  if (!budget) return true;
  const bool can_pay = steps <= budget->moving;
  if (can_pay)
    budget->moving -= steps;
  else
    note_unfolded(node);
  return can_pay;
}

/// The work that one node on constants may do. Outside a conversion, its operands are all that is known of the model.
class FoldingAccount {
 public:
  explicit FoldingAccount(const AnyNode& node)
      : node_(node),
        budget_(Access::store(node).context().folding_budget),
        free_(free_folding_steps + (8 * steps_to_move(node))) {}

  [[nodiscard]] WorkMeter meter() const {
    if (budget_) return WorkMeter(free_ + budget_->computing);
    double bytes = 0;
    for (const Value operand : node_.operands())
      bytes += operand ? static_cast<double>(operand.constant().byte_size()) : 0;
    return WorkMeter(free_ + folding_allowance(caps_of(node_), bytes));
  }

  /// Work counts whether or not it led to a result.
  void settle(const WorkMeter& meter) const {
    if (!budget_) return;
    budget_->computing -= std::max(0.0, meter.spent() - free_);
    if (meter.has_refused()) note_unfolded(node_);
  }

 private:
  AnyNode node_;
  std::optional<FoldingBudget>& budget_;
  double free_;  ///< Kernels make a few copies in wider types, which is part of moving.
};

}  // namespace opmap::detail
