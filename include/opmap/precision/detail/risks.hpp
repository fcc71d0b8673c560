#pragma once

// Which values a 16-bit float may not hold. One sweep from the inputs follows each up to the node that brings it back
// into range.

#include <cmath>
#include <cstdint>
#include <optional>
#include <string_view>
#include <unordered_map>
#include <utility>
#include <vector>

#include "opmap/core/lists.hpp"
#include "opmap/graph/queries.hpp"
#include "opmap/lower/integer_nodes.hpp"
#include "opmap/precision/detail/narrow_constants.hpp"
#include "opmap/precision/detail/needs.hpp"

namespace opmap::detail::precision {

/// Where a risk comes from.
enum class Cause : std::uint8_t {
  nothing,
  integers,
  quantization,
  large_constant,
  tiny_constant,
  fine_bound,
  powers,
  exponentials,
  long_sums
};

/// Why a node with such a risk stays in f32.
constexpr std::string_view reason_for(Cause cause) {
  switch (cause) {
    case Cause::integers: return "it works with integers, which may be large";
    case Cause::quantization: return "it is part of a quantized group";
    case Cause::large_constant: return "it works with a mask or a large constant";
    case Cause::tiny_constant: return "it works with a tiny constant, such as an epsilon";
    case Cause::fine_bound: return "it works with a bound next to a whole number, such as 0.9999";
    case Cause::powers: return "it works with squares or powers, which may overflow";
    case Cause::exponentials: return "it works with exponentials or long products, which may overflow";
    case Cause::long_sums: return "it works with long sums, which may overflow";
    default: return {};
  }
}

/// How a value may be out of range. The later kinds last longer.
struct Risk {
  enum Kind : std::uint8_t {
    safe,
    sum,    ///< Until it is scaled.
    whole,  ///< Made of integers, until it meets ordinary data.
    small,  ///< An epsilon, a fine bound, or a divisor or its inverse, until it meets ordinary data and is no divisor.
    large,  ///< Until a root, a quotient or a bounded function.
  };

  Kind kind = safe;
  Cause cause = Cause::nothing;

  [[nodiscard]] Risk as(Kind other) const { return {other, cause}; }
  [[nodiscard]] Risk with(const Risk& other) const { return is_less_than(other) ? other : *this; }

  /// Whether only the kind of an op suggests it, so that a measurement can refute it.
  [[nodiscard]] bool is_a_guess() const {
    return kind == large && (cause == Cause::powers || cause == Cause::exponentials);
  }
  [[nodiscard]] bool is_less_than(const Risk& other) const {
    return kind == other.kind ? is_a_guess() && !other.is_a_guess() : kind < other.kind;
  }
};

/// A bound that no narrow number reaches, as in clip(x, 0, FLT_MAX).
inline bool is_idle_bound(const AnyNode& node, std::size_t input, const Format& format) {
  const bool is_upper = node.is<ops::Min>() || (node.is<ops::Clip>() && input == 2);
  const bool is_lower = node.is<ops::Max>() || (node.is<ops::Clip>() && input == 1);
  const Value bound = node.input(input);
  if ((!is_upper && !is_lower) || !bound.is_constant() || bound.constant().size() != 1) return false;
  return (is_upper ? bound.constant().at(0) : -bound.constant().at(0)) > format.roomy;
}

/// A bound that keeps a value just off a whole number, and so off a pole, as in clip(x, 0, 0.9999).
inline bool is_fine_bound(const AnyNode& node, std::size_t input, const Format& format) {
  const Value bound = node.input(input);
  const bool bounds =
      is_any<ops::Clip, ops::Greater, ops::GreaterOrEqual, ops::Less, ops::LessOrEqual, ops::Max, ops::Min, ops::Where>(
          node);
  return bounds && is_f32_tensor(bound) && bound.is_constant() && bound.constant().size() == 1 &&
         std::fabs(bound.constant().at(0)) <= format.roomy && format.blurs_gap_of(bound.constant().at(0));
}

/// The f32 element with which a ConstantOfShape fills its result. Absent for any other node.
inline Tensor filling_of(const AnyNode& node) {
  const auto fill = node.as<ops::ConstantOfShape>();
  return fill && node.output().dtype() == f32 ? (*fill)->value.value_or(Tensor::of<double>(f32, {1}, {0})) : Tensor();
}

/// x - max(x), or the negative of a magnitude.
inline bool is_never_positive(Value value) {
  if (const auto negated = value.produced_by<ops::Neg>()) return negated->input(0).produced_by<ops::Abs>().has_value();
  const auto difference = value.produced_by<ops::Sub>();
  const auto most = difference ? difference->input(1).produced_by<ops::ReduceMax>() : std::nullopt;
  return most && (*most)->keepdims != 0 && most->input(0) == difference->input(0);
}

/// Of a ReduceSum, ReduceL1 or CumSum. Absent if it is dynamic.
inline std::optional<double> term_count(const AnyNode& sum) {
  const Value x = sum.input(0), given = sum.input(1);
  if (!x.has_rank() || (given && !given.is_constant())) return std::nullopt;
  const Ints axes = given ? constant_ints(given) : Ints();
  double terms = 1;
  for (std::int64_t axis = 0; axis < x.rank(); ++axis) {
    const auto is_it = [&](std::int64_t each) { return each == axis || each == axis - x.rank(); };
    if (!axes.empty() && !any_of(axes, is_it)) continue;
    if (!x.dim(axis).is_constant()) return std::nullopt;
    terms *= static_cast<double>(*x.dim(axis).constant());
  }
  return terms;
}

class Risks {
 public:
  Risks(const Store& main, const Needs& needs, NarrowConstants& constants, const Calibration& calibration)
      : calibration_(calibration), needs_(needs), constants_(constants), format_(constants.format) {
    for (const ValueId input : main.inputs()) {
      if (may_be_a_mask({main, input})) at({main, input}) = {Risk::large, Cause::large_constant};
    }
    sweep(main);
  }

  /// Sequences carry a risk too.
  Risk risk_of(Value value) {
    return !value || value.dtype() != f32 ? Risk() : value.is_constant() ? risk_of(value.constant()) : at(value);
  }

  Risk risk_at(const AnyNode& node, std::size_t input) {
    const Role role = needs_.role(node);
    const Value x = node.input(input);
    if (holds_coordinates(role, input) || is_idle_bound(node, input, format_)) return {};
    if (is_fine_bound(node, input, format_)) return {Risk::small, Cause::fine_bound};
    const bool divides = (role.is<ops::Div>() && input == 1) || (role.is<ops::BatchNormalization>() && input == 4);
    const auto is_sizable = [&](double each) { return !format_.is_too_small(std::fabs(each)); };
    if (divides && is_f32_tensor(x) && x.is_constant() && !constant_where(x, is_sizable))
      return {Risk::small, Cause::tiny_constant};
    return risk_of(x);
  }

  Risk risk_of_inputs(const AnyNode& node) {
    const Tensor filling = filling_of(node);
    Risk worst = filling ? risk_of(filling) : Risk();
    for (std::size_t k = 0; k < node.input_count(); ++k) worst = worst.with(risk_at(node, k));
    return worst;
  }

  /// What the op adds of its own.
  [[nodiscard]] Risk risk_by_op(const AnyNode& node, Role role) const {
    const Value x = node.input(0);
    const bool is_long_integer =
        node.is<ops::Cast>() && is_integer(x.dtype()) && !holds_range(format_.dtype, RangeFinder().of(x));
    if (is_long_integer || role.is<ops::Range>()) return {Risk::whole, Cause::integers};
    if (role.is<ops::DequantizeLinear>() && node.made_by() != quantize_to_int8)
      return {Risk::small, Cause::quantization};
    if (format_.dtype == bf16) return {};
    if ((is_power(node, role) && needs_.of_results(node).finite) || role.is<ops::ReduceSumSquare>())
      return {Risk::large, Cause::powers};
    if (role.is<ops::Cosh, ops::CumProd, ops::Det, ops::ReduceProd, ops::Sinh>() ||
        (role.is<ops::Exp, ops::Expm1>() && !is_never_positive(x)))
      return {Risk::large, Cause::exponentials};
    const bool is_sum = role.is<ops::CumSum, ops::ReduceL1, ops::ReduceSum>();
    if (role.is<ops::DFT, ops::STFT>() || (is_sum && is_long(node)) || is_long_product(node))
      return {Risk::sum, Cause::long_sums};
    return {};
  }

 private:
  Risk& at(Value value) {
    std::vector<Risk>& risks = risks_[&Access::store(value)];
    risks.resize(Access::store(value).value_limit());
    return risks[value.id()];
  }

  /// Whether an input of the model only ends in softmaxes, and is combined with something on its way.
  [[nodiscard]] bool may_be_a_mask(Value input) const {
    const std::vector<AnyNode> users = input.users();
    const auto is_the_end = [&](const AnyNode& user) {
      return needs_.role(user).is<ops::Exp, ops::LogSoftmax, ops::Softmax>();
    };
    return is_f32_tensor(input) && !needs_.of(input).data && !any_of(users, is_the_end);
  }

  Risk risk_of(const Tensor& constant) {
    const double reach = constants_.reach(constant);
    if (reach > format_.roomy) return {Risk::large, Cause::large_constant};
    return format_.is_too_small(reach) ? Risk{Risk::small, Cause::tiny_constant} : Risk();
  }

  /// Calibration refutes a guess, but not for a divisor: it does not tell how small the squares in that get.
  [[nodiscard]] Risk unless_refuted(const Risk& risk, Value value) const {
    const Extent* extent = calibration_.of(value);
    if (!risk.is_a_guess() || extent == nullptr || !extent->is_seen || calibration_.is_generated) return risk;
    return extent->is_finite && extent->reach() < format_.highest / 2 && !needs_.of(value).nonzero ? Risk() : risk;
  }

  /// An epsilon lasts up to the division that it protects.
  Risk epsilon_passed_on(const AnyNode& node, Role role) {
    if (role.is_bounded() || !needs_.of_results(node).nonzero) return {};
    const Risk worst = risk_of_inputs(node);
    return worst.kind == Risk::small && worst.cause != Cause::quantization ? worst : Risk();
  }

  /// The terms of a softmax are at most 1.
  static bool is_long(const AnyNode& sum) {
    const std::optional<double> terms = term_count(sum);
    return sum.input(0).produced_by<ops::Exp>() ? terms > 0x1p15 : !terms || terms > 0x1p10;
  }

  /// A product over an axis that grows with the input. A factor within 1, such as a softmax, only takes a mean.
  [[nodiscard]] bool is_long_product(const AnyNode& node) const {
    const auto grows = [&](Value x, std::int64_t axis) {
      const Extent* extent = calibration_.of(x);
      return extent != nullptr && extent->reach() > 1 && x.has_rank() && x.rank() > 1 && !x.dim(axis).is_constant();
    };
    if (const auto gemm = node.as<ops::Gemm>())
      return grows(node.input(0), (*gemm)->transA != 0 ? 0 : 1) && grows(node.input(1), (*gemm)->transB != 0 ? 1 : 0);
    return node.is<ops::MatMul>() && grows(node.input(0), -1) && grows(node.input(1), -2);
  }

  Risk risk_of_quotient(const AnyNode& node) {
    const Risk above = risk_at(node, 0), below = risk_at(node, 1);
    if (node.input(1).is_constant() && below.kind != Risk::safe)
      return below.as(below.kind == Risk::small ? Risk::large : Risk::small);
    const bool is_ratio = above.kind == Risk::large && below.kind == Risk::large && !node.input(0).is_constant();
    if (above.kind == Risk::sum || is_ratio) return {};
    if (below.kind == Risk::safe) return above;
    if (above.kind == Risk::large)
      return below.kind >= Risk::small && !node.input(0).is_constant() ? above.as(Risk::small) : above;
    if (node.input(0).is_constant() || above.kind == Risk::whole)
      return below.kind == Risk::large ? below.as(Risk::small) : below;
    return {};
  }

  /// What is left of the risks of its inputs.
  Risk risk_passed_on(const AnyNode& node, Role role) {
    Risk worst = risk_of_inputs(node);
    if (node.is<ops::BatchNormalization>() && !node.output(1) && !node.output(2)) {
      // A large variance only shrinks the result.
      worst = risk_at(node, 0).with(risk_at(node, 1)).with(risk_at(node, 2)).with(risk_at(node, 3));
    }
    if (role.is<ops::Attention>() && node.output(3)) return worst;
    if (worst.kind == Risk::safe || role.is_bounded() || (role.is<ops::Exp>() && is_never_positive(node.input(0))))
      return {};
    if (role.is<ops::Div>()) return risk_of_quotient(node);
    const auto any_input = [&](Risk::Kind kind, bool is_constant) {
      for (std::size_t k = 0; k < node.input_count(); ++k) {
        if (node.input(k).is_constant() == is_constant && risk_at(node, k).kind == kind) return true;
      }
      return false;
    };
    if (worst.kind == Risk::large) {
      const bool shrinks = role.is<ops::Reciprocal, ops::Sqrt>() || (role.is<ops::Pow>() && is_root(node)) ||
                           (role.is<ops::Mul>() && any_input(Risk::small, true));
      return shrinks ? worst.as(Risk::small) : worst;
    }
    if (role.is_layer() || role.is<ops::BatchNormalization>())
      return worst.kind == Risk::whole && needs_.of_results(node).digits != Digits::few ? worst : Risk();
    if (worst.kind == Risk::sum) return role.is<ops::Mul, ops::Sqrt>() ? Risk() : worst;
    return role.is<ops::Add, ops::Mul, ops::Sub>() && any_input(Risk::safe, false) ? Risk() : worst;
  }

  void sweep(const Store& store) {
    for (const NodeId id : store.node_ids()) {
      const AnyNode node(store, id);
      const Role role = needs_.role(node);
      if (node.body_count() > 0) {
        for (std::size_t k = 0; k < node.body_count(); ++k) sweep_body(node, k);
        continue;
      }
      const Values results = node.outputs();
      const auto is_real = [](Value y) { return y && y.dtype() == f32; };
      if (!any_of(results, is_real)) continue;
      const Risk passed = risk_passed_on(node, role).with(epsilon_passed_on(node, role));
      const Risk own = risk_by_op(node, role);
      for (const Value y : results) {
        if (is_real(y)) at(y) = unless_refuted(passed, y).with(unless_refuted(own, y));
      }
    }
  }

  /// True if that is news.
  bool raise(Value value, const Risk& risk) {
    if (!value || !at(value).is_less_than(risk)) return false;
    at(value) = risk;
    return true;
  }

  void sweep_body(const AnyNode& node, std::size_t index) {
    const Store& body = *Access::data(node).bodies[index].store;
    const Values captured = node.captured_by(index);
    const std::size_t offset = body_offset(node);
    for (std::size_t k = 0; k < captured.size(); ++k) raise({body, body.captures()[k]}, risk_of(captured[k]));
    for (std::size_t k = 0; k < body.inputs().size(); ++k) raise({body, body.inputs()[k]}, risk_of(node.input(k)));
    for (bool grows = true; std::exchange(grows, false);) {
      sweep(body);
      for (std::size_t k = offset; k < body.output_count(); ++k) {
        const Risk risk = risk_of(Value(body, body.output(k)));
        raise(node.output(k - offset), risk);
        if (k + offset < body.inputs().size() && raise({body, body.inputs()[k + offset]}, risk)) grows = true;
      }
    }
    for (std::size_t k = offset; k < body.output_count(); ++k)
      raise(node.output(k - offset), risk_of(node.input(k + offset)));
  }

  const Calibration& calibration_;
  const Needs& needs_;
  NarrowConstants& constants_;
  Format format_;
  std::unordered_map<const Store*, std::vector<Risk>> risks_;
};

}  // namespace opmap::detail::precision
