#pragma once

// Runs an op at other dtypes, between Casts that lose nothing.

#include <algorithm>
#include <optional>
#include <string_view>
#include <vector>

#include "opmap/core/lists.hpp"
#include "opmap/graph/queries.hpp"
#include "opmap/rewrite/value_range.hpp"

namespace opmap::detail {

/// The names of these rewrites. After the second, the wide result holds only values of the narrow dtype.
inline constexpr std::string_view cast_around = "CastAround";
inline constexpr std::string_view cast_around_move = "CastAroundMove";

/// A dtype for each input of a node.
using CastPlan = std::vector<DType>;

/// Whether the low bits of the result are the same in a wider integer.
inline bool wraps_alike(const AnyNode& node) {
  return is_any<ops::Abs, ops::Add, ops::BitwiseAnd, ops::BitwiseNot, ops::BitwiseOr, ops::BitwiseXor, ops::CumProd,
                ops::CumSum, ops::Div, ops::Einsum, ops::MatMul, ops::Mod, ops::Mul, ops::Neg, ops::Range,
                ops::ReduceProd, ops::ReduceSum, ops::Sub>(node);
}

/// False where the dtype is part of what the op means.
inline bool may_change_dtypes(const AnyNode& node) {
  if (node.opaque() != nullptr || node.body_count() > 0 || node.schema().random) return false;
  if (node.schema().standard_index < 0 && !has_reference(node)) return false;
  if (node.is<ops::Cast>() && !is_computable(node.output().dtype())) return false;
  if (node.is<ops::Attention>() && node.input(3) && node.input(3).dtype() == f16) return false;  // it rounds scores
  for (const Values& side : {node.inputs(), node.outputs()}) {
    for (const Value value : side) {
      if (value && (value.type().kind != Type::Kind::tensor || value.dtype() == DType::unknown)) return false;
    }
  }
  return !is_any<ops::BitCast, ops::CastLike, ops::DequantizeLinear, ops::QuantizeLinear, ops::QLinearConv,
                 ops::QLinearMatMul>(node);
}

/// Inputs that must change their dtype together.
struct DTypeGroup {
  const Port* port = nullptr;
  DType dtype = DType::unknown;
  std::vector<std::size_t> inputs{};
};

inline std::vector<DTypeGroup> dtype_groups(const AnyNode& node) {
  std::vector<DTypeGroup> groups;
  for (std::size_t k = 0; k < node.input_count(); ++k) {
    const Port* port = port_at(node.schema().inputs, k);
    if (!node.input(k) || port->types.tensors.only() != DType::unknown) continue;
    const DType dtype = node.input(k).dtype();
    auto group = std::find_if(groups.begin(), groups.end(), [&](const DTypeGroup& each) {
      return each.dtype == dtype && std::string_view(each.port->type_variable) == port->type_variable;
    });
    if (group == groups.end()) group = groups.insert(group, {port, dtype});
    group->inputs.push_back(k);
  }
  return groups;
}

/// Whether the node gives the same with a group of integers or bools, whose elements lie in `range`, as `to`.
inline bool keeps_integers(const AnyNode& node, const DTypeGroup& group, const ValueRange& range, DType to) {
  if (!holds_range(to, range)) return false;
  if (does_no_arithmetic(node)) return true;
  if (node.is<ops::Cast>()) {
    const DType result = node.output().dtype();
    return to != result && (is_integer(to) || !is_integer(result) || holds_range(result, range));
  }
  if (!wraps_alike(node)) return false;
  const bool is_axis = group.inputs[0] > 0 && is_any<ops::CumSum, ops::CumProd>(node);
  if (is_axis || (is_integer(to) && bit_width(to) > bit_width(group.dtype))) return true;
  if (node.is<ops::Range>() && is_float(to)) return false;  // its length would be rounded
  const auto result = RangeFinder().before_wrapping(node.output());
  return result && holds_range(to, *result) && holds_range(group.dtype, *result);
}

inline ValueRange range_of_group(const AnyNode& node, const DTypeGroup& group) {
  if (is_any<ops::Gather, ops::GatherElements, ops::ScatterElements>(node) && group.inputs[0] == 1) {
    const double size = greatest_extent(node.input(0), false);  // a valid index lies within its axis
    if (size < 0x1p31) return {-size, size - 1};
  }
  ValueRange range;
  for (const std::size_t k : group.inputs) range = range.with(RangeFinder().of(node.input(k)));
  return range;
}

/// Those that engines are likeliest to have come first.
inline std::vector<DType> other_dtypes(const AnyNode& node, const DTypeGroup& group) {
  std::vector<DType> dtypes;
  if (is_float(group.dtype)) {
    for (const DType to : {f32, f64}) {
      if (bit_width(to) > bit_width(group.dtype) && !(node.is<ops::Cast>() && to == node.output().dtype()))
        dtypes.push_back(to);
    }
  } else if (is_computable(group.dtype)) {
    const ValueRange range = range_of_group(node, group);
    for (const DType to : {i32, f32, i64, u8, f16, i8, i16, u16, u32, u64, bf16, f64}) {
      if (to != group.dtype && keeps_integers(node, group, range, to)) dtypes.push_back(to);
    }
  }
  drop_if(dtypes, [&](DType to) { return !group.port->types.tensors.contains(to); });
  return dtypes;
}

inline CastPlan input_dtypes(const AnyNode& node) {
  CastPlan dtypes;
  for (const Value input : node.inputs()) dtypes.push_back(input ? input.dtype() : DType::unknown);
  return dtypes;
}

/// Every way to change the node's dtypes without loss.
inline std::vector<CastPlan> lossless_plans(const AnyNode& node) {
  constexpr std::size_t most_plans = 64;
  std::vector<CastPlan> plans{input_dtypes(node)};
  for (const DTypeGroup& group : may_change_dtypes(node) ? dtype_groups(node) : std::vector<DTypeGroup>()) {
    const std::size_t earlier = plans.size();
    for (const DType to : other_dtypes(node, group)) {
      for (std::size_t k = 0; k < earlier && plans.size() < most_plans; ++k) {
        CastPlan plan = plans[k];
        for (const std::size_t input : group.inputs) plan[input] = to;
        plans.push_back(std::move(plan));
      }
    }
  }
  plans.erase(plans.begin());
  return plans;
}

/// The plan that takes 16-bit floats to f32, if the node has any.
inline std::optional<CastPlan> single_precision_plan(const AnyNode& node) {
  CastPlan plan = input_dtypes(node);
  std::replace(plan.begin(), plan.end(), f16, f32);
  std::replace(plan.begin(), plan.end(), bf16, f32);
  if (plan == input_dtypes(node) || node.is<ops::Cast>() || !may_change_dtypes(node)) return std::nullopt;
  return plan;
}

/// Moved values are not cast back and forth between two ops.
inline Value cast_input(Builder<AnyOp>& b, Value x, DType to) {
  if (!x || x.dtype() == to) return x;
  if (x.is_constant()) return b.compute(ops::Cast{.to = to}, x);
  if (const auto cast = x.produced_by<ops::Cast>(); cast && cast->input(0).dtype() == to) {
    const RecordId origin = Access::data(*cast).origin;
    const bool is_cast_back =
        origin != no_record && Access::store(x).context().history[origin].name == cast_around_move;
    const auto moved = cast->input(0).producer();
    if (is_cast_back && moved && Access::data(*moved).origin == origin) return cast->input(0);
  }
  return b(ops::Cast{.to = to}, x);
}

/// Sets `inner` to the node that does the work.
inline Replacement cast_around_node(BuilderBase& base, const AnyNode& node, const CastPlan& plan, NodeId& inner) {
  Builder<AnyOp> b(base);
  Values inputs;
  for (std::size_t k = 0; k < plan.size(); ++k) {
    const bool repeats = k > 0 && node.input(k) == node.input(k - 1) && plan[k] == plan[k - 1];
    inputs.push_back(repeats ? inputs.back() : cast_input(b, node.input(k), plan[k]));
  }
  Values results;
  try {
    results = b.like(node, inputs);
  } catch (const Error& error) {
    throw_unsupported(error.what());  // an op may take fewer dtypes than its ports say
  }
  inner = results[0].producer()->id();
  for (std::size_t k = 0; k < results.size(); ++k) {
    const Value old = node.output(k);
    if (old && results[k].dtype() != old.dtype()) results[k] = b(ops::Cast{.to = old.dtype()}, results[k]);
  }
  return results;
}

}  // namespace opmap::detail
