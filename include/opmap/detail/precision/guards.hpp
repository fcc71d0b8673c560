#pragma once

// Which nodes must stay in f32: by what later nodes need, by the risks of their values, and by calibration.

#include <algorithm>
#include <string_view>
#include <vector>

#include "opmap/detail/core/lists.hpp"
#include "opmap/detail/graph/queries.hpp"
#include "opmap/detail/precision/risks.hpp"

namespace opmap::detail::precision {

struct Guard {
  std::string_view why{};   ///< Empty if the node may be narrow.
  bool is_binding = false;  ///< It would be wrong, not only at risk, so a refusal is better.
};

class Guards {
 public:
  /// `extents` are those of a calibration, or empty.
  Guards(const Store& main, NarrowConstants& constants, const std::vector<Extent>& extents)
      : main_(main),
        constants_(constants),
        format_(constants.format),
        extents_(extents),
        needs_(main),
        risks_(main, needs_, constants, extents) {}

  [[nodiscard]] const Needs& needs() const { return needs_; }

  [[nodiscard]] Guard of(const AnyNode& node) {
    if (reads_only_sizes(node)) return {};
    const Role role = needs_.role(node);
    if (role.is<ops::QuantizeLinear, ops::DequantizeLinear>()) return {for_quantized};
    const Risk given = risks_.risk_of_inputs(node);
    Digits digits = needs_.rounds_anyway(node) ? Digits::few : needs_.of_results(node).digits;
    for (std::size_t k = 0; k < node.input_count(); ++k) {
      if (!holds_coordinates(role, k)) digits = std::max(digits, digits_at(node, role, k));
    }
    Risk risk = given;
    for (const Value y : node.outputs()) risk = is_f32_tensor(y) ? risk.with(risks_.risk_of(y)) : risk;

    const bool compares = node.output() && node.output().dtype() == boolean && !node.is<ops::Cast>();
    if ((digits == Digits::exact && (risk.kind != Risk::safe || !is_neutral(node))) ||
        (given.kind == Risk::whole && compares))
      return {for_indices, true};
    if (const Guard guard = by_constants(node); guard.is_binding) return guard;
    if (const Guard guard = by_calibration(node); !guard.why.empty()) return guard;
    if (risk.kind != Risk::safe) return {risk.why};
    if (digits == Digits::exact) return {for_indices};
    if (digits == Digits::all) return {"an angle, a position, a logarithm or a rounding needs all of its digits"};
    return {accumulates(node) ? "it sums over the trips of a loop" : ""};
  }

 private:
  /// Where a node has to be narrow, a mask can shrink and an epsilon can grow. Other constants must fit.
  Guard by_constants(const AnyNode& node) {
    const Role role = needs_.role(node);
    const Tensor filling = filling_of(node);
    if (filling && constants_.reach(filling) > format_.highest && needs_.of_results(node).size)
      return {for_large_constant, true};
    for (std::size_t k = 0; k < node.input_count(); ++k) {
      const Value x = node.input(k);
      const Risk::Kind kind = x.is_constant() ? risks_.risk_at(node, k).kind : Risk::safe;
      if (kind == Risk::large && constants_.reach(x.constant()) > format_.highest && needs_.of(x).size)
        return {for_large_constant, true};
      if (kind == Risk::small && role.is<ops::Div, ops::Mul>() && constants_.reach(x.constant()) < 32 * format_.least)
        return {for_tiny_constant, true};
    }
    return {};
  }

  /// Other inputs may reach further, so half of the range is left to them.
  Guard by_calibration(const AnyNode& node) {
    Guard guard;
    if (extents_.empty() || &Access::store(node) != &main_) return guard;
    for (const Values& side : {node.inputs(), node.outputs()}) {
      for (const Value value : side) {
        const double reach = is_f32_tensor(value) ? extents_[value.id()].reach() : 0;
        const bool is_mask = reach > 0 && !needs_.of(value).size && risks_.risk_of(value).why == for_large_constant;
        if (reach > format_.highest && !is_mask && needs_.of(value).finite)
          return {"it overflows on the calibration data", true};
        if (reach > format_.highest / 2 && !is_mask) guard.why = "it comes near an overflow on the calibration data";
        if (format_.is_too_small(reach) && guard.why.empty()) guard.why = "it underflows on the calibration data";
      }
    }
    return guard;
  }

  /// Adding 1 changes no f16 from 2048 on.
  static bool accumulates(const AnyNode& node) {
    const auto is_carried = [](Value x) { return x && Access::data(x).role == ValueData::Role::input; };
    const Values terms = is_any<ops::Add, ops::Sub, ops::Sum>(node)
                             ? node.inputs()
                             : Values{node.is<ops::Gemm>() ? node.input(2) : none};
    return Access::store(node).is_body() && any_of(terms, is_carried) &&
           node.output().users().size() < node.output().use_count();
  }

  const Store& main_;
  NarrowConstants& constants_;
  Format format_;
  const std::vector<Extent>& extents_;
  Needs needs_;
  Risks risks_;
};

}  // namespace opmap::detail::precision
