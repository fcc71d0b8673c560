#pragma once

// What happens to attention scores between q k^T and the Softmax, and how Attention expresses that.

#include <algorithm>
#include <cmath>
#include <optional>
#include <utility>
#include <vector>

#include "opmap/rewrite/language.hpp"
#include "opmap/rules/fuse/attention/stacks.hpp"

namespace opmap::rules::attention_rules {

using FusionOps = OpSet<ops::Attention, ops::Add, ops::Sub, ops::Mul, ops::Max, ops::Where, ops::IsNaN, ops::ReduceSum,
                        ops::Gather, ops::Expand, ops::Reshape, ops::Squeeze, ops::Transpose, ops::Shape, ops::Concat,
                        ops::Equal, ops::Less, ops::ReduceMax, ops::Unsqueeze>;

using FusionTerm = Term<FusionOps>;

struct Scaled {
  Value value;
  double factor = 1;
};

/// x as a positive number times a value, if a Mul or Div made it so.
inline std::optional<Scaled> before_scaling(Value x) {
  const std::optional<AnyNode> node = x.producer();
  if (!node || !is_any<ops::Mul, ops::Div>(*node)) return std::nullopt;
  const std::size_t side = node->is<ops::Mul>() && node->input(0).is_constant() ? 1 : 0;
  const std::optional<double> number = algebra::scalar_beside(node->input(1 - side), node->input(side));
  if (!number || !std::isfinite(*number) || *number <= 0) return std::nullopt;
  return Scaled{node->input(side), node->is<ops::Mul>() ? *number : 1 / *number};
}

struct ScoreStep {
  enum class Kind : std::uint8_t { scale, add, subtract, keep_where, fill_where, at_least, tanh, restack, cast };

  [[nodiscard]] bool fills() const { return kind == Kind::keep_where || kind == Kind::fill_where; }
  [[nodiscard]] bool masks() const { return fills() || kind == Kind::add || kind == Kind::subtract; }

  Kind kind;
  Value input;
  Value result;
  Value operand{};    ///< An addend or a condition.
  double number = 0;  ///< A factor, a fill or a bound.
};

/// `kept`, with `fill` where the condition of a step that fills hides a key.
inline FusionTerm replaced_where(const ScoreStep& step, const FusionTerm& kept, double fill) {
  const FusionTerm condition = kept.beside(step.operand);
  return step.kind == ScoreStep::Kind::keep_where ? where(condition, kept, fill) : where(condition, fill, kept);
}

/// The steps that the producer of `scores` may be. Either operand of an Add may hold the scores.
inline std::vector<ScoreStep> last_score_steps(Value scores) {
  using enum ScoreStep::Kind;
  const std::optional<AnyNode> node = scores.producer();
  if (!node) return {};
  const Value x = node->input(0), y = node->input(1), z = node->input(2);
  if (const auto scaled = before_scaling(scores)) return {{scale, scaled->value, scores, none, scaled->factor}};
  if (before_restacking(scores)) return {{restack, x, scores}};
  if (node->is<ops::Add>()) return {{add, x, scores, y}, {add, y, scores, x}};
  if (node->is<ops::Sub>()) return {{subtract, x, scores, y}};
  if (node->is<ops::Tanh>()) return {{tanh, x, scores}};
  if (node->is<ops::Cast>()) return {{cast, x, scores}};
  if (node->is<ops::Where>()) {
    if (const auto fill = algebra::scalar_beside(z, y)) return {{keep_where, y, scores, x, *fill}};
    if (const auto fill = algebra::scalar_beside(y, z)) return {{fill_where, z, scores, x, *fill}};
  }
  if (!z && is_any<ops::Max, ops::Clip>(*node)) {
    if (const auto bound = algebra::scalar_beside(y, x)) return {{at_least, x, scores, none, *bound}};
  }
  return {};
}

/// Goes back from `scores` to a product of two stacks, and lists the steps from there on. No other node may need a
/// value on the way, or the product would be computed twice.
inline std::optional<Node<ops::MatMul>> trace_scores(Value scores, std::vector<ScoreStep>& steps, int depth = 12) {
  if (depth == 0 || scores.use_count() != 1 || !scores.has_rank()) return std::nullopt;
  if (const auto product = scores.produced_by<ops::MatMul>()) {
    const auto is_stack = [&](Value x) { return x.has_rank() && x.rank() == scores.rank() && x.rank() >= 3; };
    return is_stack(product->input(0)) && is_stack(product->input(1)) ? product : std::nullopt;
  }
  for (const ScoreStep& step : last_score_steps(scores)) {
    if (const auto product = trace_scores(step.input, steps, depth - 1)) {
      steps.push_back(step);
      return product;
    }
  }
  return std::nullopt;
}

/// Steps as `softcap(scale * q k^T) + mask`. The mask is what the steps make of scores that are all zero.
class ScoreFormula {
 public:
  /// `q` is stacked as the product is. The mask is made for scores that are stacked as `wanted`.
  ScoreFormula(Builder<FusionOps>& b, Value q, Shape wanted, const std::vector<ScoreStep>& steps)
      : b_(b), q_(q), stacking_(stacking_of(q)), wanted_(std::move(wanted)), dtype_(q.dtype()) {
    for (const ScoreStep& step : steps) {
      mask_count_ += step.masks() ? 1 : 0;
      if (step.kind == ScoreStep::Kind::scale) factors_to_come_ *= step.number;
    }
    if (dtype_ == f16 && mask_count_ > 1) throw_unsupported("the sum of the masks may overflow in f16");
    for (const ScoreStep& step : steps) take(step);
  }

  [[nodiscard]] double scale() const { return factor_inside_tanh_ * factor_; }
  [[nodiscard]] double softcap() const { return is_capped_ ? factor_ : 0; }
  [[nodiscard]] FusionTerm mask() const { return mask_; }
  /// The steps that replace scores, with their conditions stacked as the mask is.
  [[nodiscard]] const std::vector<ScoreStep>& replacements() const { return replacements_; }
  /// The stacking of the scores after the last step.
  [[nodiscard]] const Shape& stacking() const { return stacking_; }

 private:
  static constexpr double absorbing = -1e30;  ///< Adding a score to this, or to less, does not change it.
  static constexpr double vanishing = -1e9;   ///< Beside a visible key, this score gives the weight 0.

  void take(const ScoreStep& step) {
    using enum ScoreStep::Kind;
    if (step.kind != restack && step.kind != cast && step.input.dtype() != dtype_)
      throw_unsupported("the scores are changed in ", step.input.dtype(), ", but computed in ", dtype_);
    switch (step.kind) {
      case scale:
        factor_ *= step.number;
        factors_to_come_ /= step.number;
        if (mask_ && dtype_ == f16 && step.number > 1) throw_unsupported("the mask may overflow in f16");
        if (mask_) mask_ = mask_ * step.number;
        break;
      case add: mask_ = mask_ ? mask_ + fitted(step.operand) : b_.term(fitted(step.operand)); break;
      case subtract: mask_ = mask_or_zero() - fitted(step.operand); break;
      case keep_where:
      case fill_where:
        replacements_.push_back(step);
        replacements_.back().operand = fitted(step.operand);
        mask_ = replaced_where(replacements_.back(), mask_or_zero(), additive_fill(step));
        break;
      case at_least:
        if (!mask_ || !(step.number <= absorbing)) throw_unsupported("the scores are clipped at ", step.number);
        replacements_.push_back(step);
        mask_ = max(mask_, step.number);
        break;
      case tanh:
        if (mask_ || is_capped_) throw_unsupported("a Tanh follows a mask or another Tanh");
        is_capped_ = true;
        factor_inside_tanh_ = std::exchange(factor_, 1);
        break;
      case restack: stacking_ = stacking_of(step.result); break;
      case cast:
        if (!is_float(step.result.dtype()) || (step.result.dtype() != step.input.dtype() &&
                                               bit_width(step.result.dtype()) <= bit_width(step.input.dtype())))
          throw_unsupported("the scores are rounded to ", step.result.dtype());
        break;
    }
  }

  FusionTerm mask_or_zero() { return mask_ ? mask_ : b_.term(0, dtype_); }

  /// A fill replaces a score, but a mask is added to it. So that a row with every key hidden keeps its equal weights,
  /// the fill must absorb the score. A weaker one may be lowered, unless it competes with another mask.
  [[nodiscard]] double additive_fill(const ScoreStep& step) const {
    const double at_softmax = step.number * factors_to_come_;
    const bool absorbs = step.number <= absorbing && at_softmax <= absorbing * 1e-3;
    if (!absorbs && (!(at_softmax <= vanishing) || mask_count_ > 1 || dtype_ == f16))
      throw_unsupported("filling scores with ", step.number, " is not the same as adding a mask");
    return absorbs ? step.number : absorbing / factors_to_come_;
  }

  /// An operand of the scores as they are stacked now, for the wanted stacking.
  Value fitted(Value operand) {
    if (operand.rank() <= 2) return operand;
    const Shape own = stacking_of(operand);
    if (own.size() > stacking_.size() ||
        !std::equal(own.rbegin(), own.rend(), stacking_.rbegin(),
                    [&](const Dim& size, const Dim& of_scores) { return absorbs_size(q_, of_scores, size); })) {
      throw_unsupported("a mask of ", operand.type(), " may enlarge scores that are stacked as ", stacking_);
    }
    if (all_same_sizes(q_, stacking_, wanted_)) return operand;
    if (own == Shape(own.size(), 1)) return own.size() <= 2 ? operand : restacked(b_, operand, {1, 1});
    if (!is_stacked(operand, stacking_)) {
      const Value alike = restacked(b_, q_, stacking_);
      Operands sizes;
      for (std::int64_t axis = 0; axis < alike.rank() - 2; ++axis) sizes.emplace_back(listed_size(b_, alike, axis));
      operand = b_.term(operand).expand(terms::joined(sizes, {1, 1}));
    }
    return restacked(b_, operand, wanted_);
  }

  Builder<FusionOps>& b_;
  Value q_;
  Shape stacking_;
  Shape wanted_;
  DType dtype_;
  FusionTerm mask_;
  std::vector<ScoreStep> replacements_;
  int mask_count_ = 0;
  double factor_ = 1;
  double factors_to_come_ = 1;
  double factor_inside_tanh_ = 1;
  bool is_capped_ = false;
};

}  // namespace opmap::rules::attention_rules
