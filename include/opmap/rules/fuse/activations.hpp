#pragma once

// Activations of the form x gate(x), in any arithmetic. Further factors, as in a gated linear unit, stay.

#include <cmath>
#include <numbers>

#include "opmap/rewrite/language.hpp"
#include "opmap/rules/fuse/spelled_out.hpp"

namespace opmap::rules {
namespace spelled {

inline constexpr auto gate_argument = named<"argument">(arithmetic(layer_input));

template <class Gate>
constexpr auto gated_by(const Gate& gate) {
  return arithmetic(named<"gate">(gate), layer_input, maybe(var<"u">));
}

inline constexpr auto clipped_argument = either(
    is<ops::Clip>(gate_argument, constant<"low">, constant<"high">),
    is<ops::Min>(either(is<ops::Max>(gate_argument, constant<"low">), is<ops::Relu>(gate_argument)), constant<"high">),
    is<ops::Max>(is<ops::Min>(gate_argument, constant<"high">), constant<"low">));

/// A gate as clip(ramp, 0, 1).
struct UnitClip {
  Expression ramp;
  Expression clipped;
};

/// A match of gated_by. Its members throw, and so refuse, where the match computes another formula.
class Gated {
 public:
  template <class Captured>
  explicit Gated(const Match<Captured>& match)
      : x(get<"x">(match)),
        gate(get<"gate">(match)),
        u_(get<"u">(match)),
        result_(result_without_rounding(match.nodes(), {x, u_})),
        argument_(Expression::of(get<"argument">(match), {x})) {}

  [[nodiscard]] const Expression& argument() const { return argument_; }

  void require(const Expression& found, const Expression& expected) const {
    if (!found.equals(expected, few_digits_of(gate.dtype()))) throw_unsupported("the gate has another argument");
  }

  /// f(expected) for a gate with f(-t) = -f(t), whose argument may have either sign.
  [[nodiscard]] Expression odd_gate_of(const Expression& expected) const {
    const double sign = argument_.coefficient(expected) < 0 ? -1 : 1;
    require(argument_, sign * expected);
    return sign * Expression(gate);
  }

  /// For a gate that is clip(argument, low, high). An omitted `low` is 0.
  [[nodiscard]] UnitClip unit_clip(Value low, Value high) const {
    const auto number = [&](Value bound) {
      if (!is_lone_number(bound)) throw_unsupported("a bound is no single number");
      return Expression::of(bound, {x}).coefficient(1);
    };
    const double start = low ? number(low) : 0;
    const double width = number(high) - start;
    if (!(width > 0 && std::isfinite(width))) throw_unsupported("the bounds leave no finite range");
    return {(argument_ - start) / width, (Expression(gate) - start) / width};
  }

  /// The number c with which the result is c `formula` u.
  [[nodiscard]] double multiple_of(const Expression& formula) const {
    const Expression found = Expression::of(result_, {gate, x, u_});
    const Expression expected = formula * or_number(u_, 1);
    const double c = found.coefficient(expected);
    if (!found.equals(c * expected, rounding_of(result_.dtype()))) throw_unsupported("the gate is used in another way");
    if (std::fabs(c - 1) <= few_digits_of(result_.dtype())) return 1;
    if (std::fabs(c) < 0x1p-14 || std::fabs(c) > 0x1p14) throw_unsupported("the factor ", c, " is extreme");
    if (is_scaled_next()) throw_unsupported("a further constant factor follows");
    return c;
  }

  /// op(x), which is `formula`, times the other factors.
  template <class Op>
  Value replace(Builder<OpSet<Op, ops::Mul, ops::Cast>>& b, const Expression& formula, const Op& op) const {
    const double c = multiple_of(formula);
    const DType dtype = result_.dtype();
    const auto y = b.term(x).to(dtype).through(op) * c;
    return u_ ? y * b.term(u_).to(dtype) : y;
  }

  Value x;
  Value gate;

 private:
  /// If so, the next node is the better root, as it may bring the factor that is missing.
  [[nodiscard]] bool is_scaled_next() const {
    const std::optional<AnyNode> next = sole_user(result_);
    if (!next || !is_any<ops::Mul, ops::Div>(*next)) return false;
    return is_lone_number(next->input(1)) || (next->is<ops::Mul>() && is_lone_number(next->input(0)));
  }

  Value u_;
  Value result_;
  Expression argument_;
};

inline float as_slope(double number) {
  if (!std::isnormal(round_to(f32, number))) throw_unsupported("the slope ", number, " does not fit an attribute");
  return static_cast<float>(number);
}

}  // namespace spelled

/// x/2 (1 + erf(x / sqrt 2)) = gelu(x)
struct FuseGelu {
  static constexpr auto pattern = spelled::gated_by(is<ops::Erf>(spelled::gate_argument));
  using product = ops::Gelu;
  using emits = OpSet<ops::Gelu, ops::Mul, ops::Cast>;

  static Replacement apply(Builder<emits>& b, const auto& match) {
    const spelled::Gated found(match);
    const Expression x = found.x;
    return found.replace(b, x / 2 * (1 + found.odd_gate_of(x / std::numbers::sqrt2)), ops::Gelu{});
  }
};

/// x/2 (1 + tanh(t)) = x sigmoid(2 t) = gelu(x) in its tanh form, where t = sqrt(2/pi) (x + 0.044715 x^3)
struct FuseTanhGelu {
  static constexpr auto pattern =
      spelled::gated_by(either(is<ops::Tanh>(spelled::gate_argument), is<ops::Sigmoid>(spelled::gate_argument)));
  using product = ops::Gelu;
  using emits = OpSet<ops::Gelu, ops::Mul, ops::Cast>;

  static Replacement apply(Builder<emits>& b, const auto& match) {
    const spelled::Gated found(match);
    const Expression x = found.x;
    const Expression t = std::numbers::sqrt2 * std::numbers::inv_sqrtpi * (x + 0.044715 * x * x * x);
    const ops::Gelu gelu{.approximate = "tanh"};
    if (found.gate.produced_by<ops::Tanh>()) return found.replace(b, x / 2 * (1 + found.odd_gate_of(t)), gelu);
    found.require(found.argument(), 2 * t);
    return found.replace(b, x * found.gate, gelu);
  }
};

/// x sigmoid(alpha x) = x / (1 + exp(-alpha x)) = swish(x)
struct FuseSwish {
  static constexpr auto pattern = spelled::gated_by(
      either(is<ops::Sigmoid>(spelled::gate_argument), is<ops::Add>(is<ops::Exp>(spelled::gate_argument), scalar(1))));
  using product = ops::Swish;
  using emits = OpSet<ops::Swish, ops::Mul, ops::Cast>;

  static Replacement apply(Builder<emits>& b, const auto& match) {
    const spelled::Gated found(match);
    const Expression x = found.x;
    const double slope = found.argument().coefficient(x);
    found.require(found.argument(), slope * x);
    const float alpha = spelled::as_slope(slope);
    if (found.gate.produced_by<ops::Sigmoid>()) return found.replace(b, x * found.gate, ops::Swish{.alpha = alpha});
    return found.replace(b, x / found.gate, ops::Swish{.alpha = -alpha});
  }
};

/// x tanh(softplus(x)) = mish(x), where softplus(x) may be log(1 + exp(x)), or x above a threshold of 10 or more
struct FuseMish {
  static constexpr auto x = named<"argument">(spelled::layer_input);
  static constexpr auto softplus = either(is<ops::Softplus>(x), is<ops::Log>(is<ops::Add>(is<ops::Exp>(x), scalar(1))));
  static constexpr auto threshold =
      where(constant<"threshold">, "the threshold is a scalar at which tanh is 1",
            [](Value number) { return number.rank() == 0 && number.constant().at(0) >= 10; });
  static constexpr auto pattern =
      spelled::gated_by(is<ops::Tanh>(either(softplus, is<ops::Where>(is<ops::Greater>(x, threshold), x, softplus))));
  using product = ops::Mish;
  using emits = OpSet<ops::Mish, ops::Mul, ops::Cast>;

  static Replacement apply(Builder<emits>& b, const auto& match) {
    const spelled::Gated found(match);
    return found.replace(b, Expression(found.x) * found.gate, ops::Mish{});
  }
};

/// x clip(x/6 + 1/2, 0, 1) = x clip(x + 3, 0, 6) / 6 = hard_swish(x)
struct FuseHardSwish {
  static constexpr auto pattern =
      spelled::gated_by(either(is<ops::HardSigmoid, "hard">(spelled::gate_argument), spelled::clipped_argument));
  using product = ops::HardSwish;
  using emits = OpSet<ops::HardSwish, ops::Mul, ops::Cast>;

  static Replacement apply(Builder<emits>& b, const auto& match) {
    const spelled::Gated found(match);
    const Expression x = found.x;
    const std::optional<Node<ops::HardSigmoid>> hard = get_if<"hard">(match);
    const auto [ramp, clipped] =
        hard ? spelled::UnitClip{((*hard)->alpha * found.argument()) + (*hard)->beta, found.gate}
             : found.unit_clip(get<"low">(match), get<"high">(match));
    found.require(ramp, x / 6 + 0.5);
    return found.replace(b, x * clipped, ops::HardSwish{});
  }
};

/// clip(alpha x + beta, 0, 1) = hard_sigmoid(x), also if it is scaled as in clip(x + 3, 0, 6) / 6
struct FuseHardSigmoid {
  static constexpr auto gate = named<"gate">(spelled::clipped_argument);
  static constexpr auto pattern = either(arithmetic(gate, maybe(var<"u">)), gate);
  using product = ops::HardSigmoid;
  using emits = OpSet<ops::HardSigmoid, ops::Mul, ops::Cast>;

  static Replacement apply(Builder<emits>& b, const auto& match) {
    const spelled::Gated found(match);
    const Expression x = found.x;
    const auto [ramp, clipped] = found.unit_clip(get<"low">(match), get<"high">(match));
    const double alpha = ramp.coefficient(x);
    const double beta = ramp.coefficient(1);
    found.require(ramp, alpha * x + beta);
    // In (a x + c) gate(a x + c), the steps stay anyway, and the layer before them can take them only for both readers.
    const Value u = get<"u">(match);
    if (any_of(match.nodes(), [&](const AnyNode& step) { return step.output() == u; }))
      return refuse("a step of its argument is a factor too");
    if (ramp.equals(x, 0)) return refuse("it is a plain Clip");
    if (!(std::fabs(beta) <= 8)) return refuse("alpha x + beta would lose digits");
    if (found.multiple_of(clipped) != 1) return refuse("its range is not from 0 to 1");
    return found.replace(b, clipped,
                         ops::HardSigmoid{.alpha = spelled::as_slope(alpha), .beta = static_cast<float>(beta)});
  }
};

}  // namespace opmap::rules
