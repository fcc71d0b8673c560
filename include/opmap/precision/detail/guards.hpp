#pragma once

// Which nodes must stay in f32: by what later nodes need, by the risks of their values, and by calibration.

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <string_view>

#include "opmap/core/lists.hpp"
#include "opmap/graph/queries.hpp"
#include "opmap/precision/detail/intervals.hpp"

namespace opmap::detail::precision {

inline constexpr std::string_view for_indices = "it computes integers or indices";
inline constexpr std::string_view for_digits = "an angle, a position, a pole or a rounding needs all of its digits";
inline constexpr std::string_view for_trips = "it sums over the trips of a loop";

struct Guard {
  std::string_view why{};   ///< Empty if the node may be narrow.
  bool is_binding = false;  ///< It would be wrong, not only at risk, so a refusal is better.
  bool is_settled = false;  ///< `why_unproven` judges this risk where it arises.
};

/// Other inputs may reach further than the samples, and much further than generated ones.
inline double safe_reach(const Format& format, const Calibration& calibration) {
  return format.highest / (calibration.is_generated ? 16 : 2);
}

class Guards {
 public:
  Guards(const Store& main, NarrowConstants& constants, const Calibration& calibration)
      : constants_(constants),
        format_(constants.format),
        calibration_(calibration),
        needs_(main),
        risks_(main, needs_, constants, calibration) {}

  [[nodiscard]] const Needs& needs() const { return needs_; }

  [[nodiscard]] Guard of(const AnyNode& node) {
    if (work_of(node) == Work::measures) return {};
    const Role role = needs_.role(node);
    if (role.is<ops::QuantizeLinear, ops::DequantizeLinear>()) return {reason_for(Cause::quantization)};
    const Risk given = risks_.risk_of_inputs(node);
    Digits digits = needs_.rounds_anyway(node) ? Digits::few : needs_.of_results(node).digits;
    for (std::size_t k = 0; k < node.input_count(); ++k) {
      if (!holds_coordinates(role, k)) digits = std::max(digits, needs_.own_digits(node, k));
    }
    Risk risk = given;
    for (const Value y : node.outputs()) risk = is_f32_tensor(y) ? risk.with(risks_.risk_of(y)) : risk;

    const bool compares = node.output() && node.output().dtype() == boolean && !node.is<ops::Cast>();
    if ((digits == Digits::exact && (risk.kind != Risk::safe || !is_neutral(node))) ||
        (given.kind == Risk::whole && compares))
      return {for_indices, true};
    if (const Guard guard = by_constants(node); guard.is_binding) return guard;
    if (const Guard guard = by_calibration(node); !guard.why.empty()) return guard;
    if (inner_reach(node) > safe_reach(format_, calibration_)) return {"a product inside it may overflow"};
    if (risk.kind != Risk::safe) {
      constexpr std::array by_op{Cause::integers, Cause::powers, Cause::exponentials, Cause::long_sums};
      return {reason_for(risk.cause), false, is_in(by_op, risk.cause)};
    }
    if (digits == Digits::exact) return {for_indices};
    if (digits == Digits::all) return {for_digits};
    if (needs_.of_results(node).decides == Decides::length) return {for_lengths};
    if (has_not_run(node)) return {"no sample runs its subgraph"};
    return {accumulates(node) ? for_trips : ""};
  }

  /// For a node that the target takes only narrow. Empty if bounds or the user's samples show that it is right so.
  [[nodiscard]] std::string why_unproven(const AnyNode& node) {
    const Role role = needs_.role(node);
    const Need need = needs_.of_results(node);
    Values integers = node.inputs();
    drop_if(integers, [&](Value x) { return risks_.risk_of(x).cause != Cause::integers; });
    if (risks_.risk_by_op(node, role).cause == Cause::integers) integers.push_back(node.output());
    if (any_of(integers, [&](Value x) { return needs_.of(x).digits != Digits::few; }))
      return "its integers need all of their digits; with --input-range, Sin and Cos of positions become tables";
    if (has_not_run(node)) return "no sample runs its subgraph";
    if (!calibration_.is_generated && !calibration_.extents.empty()) return {};

    const auto unless_calibrated = [](std::string_view risk) {
      return cat(risk, "; --calibration can show that it is right");
    };
    const auto may_overflow = [&](Value x) {
      const ValueRange range = IntervalFinder().of(x);
      return std::max(-range.low, range.high) > format_.highest;
    };
    if (any_of(integers, [&](Value x) { return needs_.of(x).size && may_overflow(x); }))
      return unless_calibrated(reason_for(Cause::integers));
    const Risk own = risks_.risk_by_op(node, role);
    if ((own.kind == Risk::large || own.kind == Risk::sum) && need.finite && may_overflow(node.output()))
      return unless_calibrated(reason_for(own.cause));
    if (role.is<ops::Ceil, ops::Cos, ops::Floor, ops::GridSample, ops::Mod, ops::RoiAlign, ops::Round, ops::Sin,
                ops::Tan>())
      return unless_calibrated(for_digits);
    if (need.decides == Decides::length) return unless_calibrated(for_lengths);
    return accumulates(node) ? unless_calibrated(for_trips) : "";
  }

 private:
  /// Where a node has to be narrow, a mask can shrink and an epsilon can grow. Other constants must fit.
  Guard by_constants(const AnyNode& node) {
    const Role role = needs_.role(node);
    const Tensor filling = filling_of(node);
    if (filling && constants_.reach(filling) > format_.highest && needs_.of_results(node).size)
      return {reason_for(Cause::large_constant), true};
    for (std::size_t k = 0; k < node.input_count(); ++k) {
      const Value x = node.input(k);
      const Risk::Kind kind = x.is_constant() ? risks_.risk_at(node, k).kind : Risk::safe;
      if (kind == Risk::large && constants_.reach(x.constant()) > format_.highest && needs_.of(x).size)
        return {reason_for(Cause::large_constant), true};
      if (kind == Risk::small && role.is<ops::Div, ops::Mul>() && constants_.reach(x.constant()) < 32 * format_.least)
        return {reason_for(Cause::tiny_constant), true};
    }
    return {};
  }

  Guard by_calibration(const AnyNode& node) {
    const bool is_generated = calibration_.is_generated;
    Guard guard;
    for (const Value value : joined(node.inputs(), node.outputs())) {
      const double reach = seen_reach(value);
      if (reach == 0) continue;
      const bool is_mask = !needs_.of(value).size && risks_.risk_of(value).cause == Cause::large_constant;
      if (reach > format_.highest && !is_mask && needs_.of(value).finite)
        return {is_generated ? "it overflows on generated inputs" : "it overflows on the calibration data", true};
      if (reach > safe_reach(format_, calibration_) && !is_mask)
        guard.why = is_generated ? "it comes near an overflow on generated inputs"
                                 : "it comes near an overflow on the calibration data";
      if (format_.is_too_small(reach) && guard.why.empty())
        guard.why = is_generated ? "it underflows on generated inputs" : "it underflows on the calibration data";
    }
    return guard;
  }

  [[nodiscard]] double seen_reach(Value value) const {
    const Extent* extent = calibration_.of(value);
    return extent != nullptr ? extent->reach() : 0;
  }

  /// Of what calibration cannot see: an Attention's scores, at most q k d / sqrt(d), or a Gemm's product before alpha.
  [[nodiscard]] double inner_reach(const AnyNode& node) const {
    if (const auto gemm = node.as<ops::Gemm>(); gemm && (*gemm)->alpha != 0)
      return seen_reach(node.output()) / std::fabs(static_cast<double>((*gemm)->alpha));
    if (!needs_.role(node).is<ops::Attention>()) return 0;
    constexpr std::int64_t large_head = 256;
    const Value q = node.input(0), k = node.input(1) ? node.input(1) : q;
    const std::int64_t depth = q.has_rank() ? q.dim(-1).constant().value_or(large_head) : large_head;
    const double keys = k.is_constant() && k.dtype() == f32 ? constants_.reach(k.constant()) : seen_reach(k);
    return seen_reach(q) * keys * std::sqrt(static_cast<double>(std::min(depth, large_head)));
  }

  /// Nothing is known of its range then, and no error of it would be measured.
  [[nodiscard]] bool has_not_run(const AnyNode& node) const {
    const Extent* extent = calibration_.of(node.output());
    return extent != nullptr && !extent->is_seen;
  }

  /// Adding 1 changes no f16 from 2048 on.
  static bool accumulates(const AnyNode& node) {
    const auto is_carried = [](Value x) { return x && Access::data(x).role == ValueData::Role::input; };
    const Values terms = is_any<ops::Add, ops::Sub, ops::Sum>(node)
                             ? node.inputs()
                             : Values{node.is<ops::Gemm>() ? node.input(2) : none};
    return Access::store(node).is_body() && any_of(terms, is_carried) && !is_inner(node.output());
  }

  NarrowConstants& constants_;
  Format format_;
  const Calibration& calibration_;
  Needs needs_;
  Risks risks_;
};

}  // namespace opmap::detail::precision
