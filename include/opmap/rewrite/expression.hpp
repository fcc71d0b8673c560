#pragma once

// An expression is what an `arithmetic` pattern matched, multiplied out, so that equivalent forms compare equal.

#include <algorithm>
#include <cmath>
#include <map>

#include "opmap/core/lists.hpp"
#include "opmap/graph/queries.hpp"
#include "opmap/ops/ops.hpp"

namespace opmap {
namespace detail {

inline constexpr std::size_t max_arithmetic_nodes = 12;

/// Add, Sub, Mul, Div, Neg, Reciprocal, Sqrt, Pow by a number, or Cast, from floats to floats.
inline bool is_arithmetic_node(const AnyNode& node) {
  const bool is_listed = node.is<ops::Add>() || node.is<ops::Sub>() || node.is<ops::Mul>() || node.is<ops::Div>() ||
                         node.is<ops::Neg>() || node.is<ops::Reciprocal>() || node.is<ops::Sqrt>() ||
                         node.is<ops::Cast>() || (node.is<ops::Pow>() && is_lone_number(node.input(1)));
  return is_listed && is_float(node.input(0).dtype()) && is_float(node.output().dtype());
}

}  // namespace detail

/// A sum of terms, each a number times powers of values: `x / 2 * (1 + gate)`.
///
/// What has no such form throws, which in a rule is a refusal. So does what would hide a NaN, such as x / x.
/// Its values must be of one graph.
class Expression {
 public:
  Expression(double number) { terms_[{}] = number; }
  Expression(Value value) { terms_[Powers{{value.id(), 1.0}}] = 1; }

  /// How arithmetic computes `result` from `operands`, some of which may be omitted. Casts change nothing.
  static Expression of(Value result, const Values& operands) { return expand(result, operands, 0); }

  /// The factor with which `part` stands in it, judged by one of its terms. `coefficient(1)` is the constant term.
  [[nodiscard]] double coefficient(const Expression& part) const {
    const auto& [powers, unit] = *part.terms_.begin();
    const auto found = terms_.find(powers);
    return found != terms_.end() ? found->second / unit : 0;
  }

  /// The same terms, with numbers that differ by no more than this share.
  [[nodiscard]] bool equals(const Expression& other, double tolerance) const {
    return std::equal(terms_.begin(), terms_.end(), other.terms_.begin(), other.terms_.end(),
                      [&](const auto& a, const auto& b) {
                        return a.first == b.first && std::fabs(a.second / b.second - 1) <= tolerance;
                      });
  }

  friend Expression operator+(Expression a, const Expression& b) {
    for (const auto& [powers, number] : b.terms_) a.terms_[powers] += number;
    // Any other term stays although its number is 0, since 0 x is NaN where x is infinite.
    if (a.terms_.size() > 1 && a.coefficient(1) == 0) a.terms_.erase(Powers());
    return a;
  }

  friend Expression operator*(const Expression& a, const Expression& b) {
    if (a.terms_.size() * b.terms_.size() > max_terms) throw_unsupported("the formula has too many terms");
    Expression sum;
    for (const auto& [left, p] : a.terms_) {
      for (const auto& [right, q] : b.terms_) sum.terms_[multiplied(left, right)] += p * q;
    }
    return sum;
  }

  friend Expression operator-(const Expression& a, const Expression& b) { return a + (-1 * b); }
  friend Expression operator/(const Expression& a, const Expression& b) { return a * b.to_the(-1); }

  [[nodiscard]] Expression to_the(double exponent) const {
    if (exponent == 1) return *this;
    if (exponent == 2 || exponent == 3) return *this * to_the(exponent - 1);
    if (terms_.size() > 1) throw_unsupported("the formula takes a sum to the power of ", exponent);
    auto [powers, number] = std::pair<Powers, double>(*terms_.begin());
    for (auto& [id, power] : powers) {
      // sqrt(x^2) is not x, and sqrt(x) sqrt(y) is not always sqrt(x y).
      const bool is_plain = is_whole(exponent) ? is_whole(power) || exponent == -1
                                               : std::fabs(power) == 1 && powers.size() == 1 && number > 0;
      if (!is_plain || exponent == 0) throw_unsupported("the power of ", exponent, " cannot be multiplied out");
      power *= exponent;
    }
    Expression raised;
    raised.terms_[powers] = std::pow(number, exponent);
    return raised;
  }

 private:
  using Powers = std::map<detail::ValueId, double>;
  static constexpr std::size_t max_terms = 32;

  Expression() = default;

  static bool is_whole(double number) { return number == std::floor(number); }

  static Powers multiplied(Powers a, const Powers& b) {
    for (const auto& [id, power] : b) {
      double& sum = a[id];
      if (sum * power < 0 || (!is_whole(sum) && !is_whole(power)))
        throw_unsupported("powers of a value cancel in the formula");
      sum += power;
    }
    return a;
  }

  static Expression expand(Value value, const Values& operands, std::size_t depth) {
    if (detail::is_in(operands, value)) return value;
    if (detail::is_lone_number(value)) return number_in(value, operands);
    const std::optional<AnyNode> node = value.producer();
    if (!node || !detail::is_arithmetic_node(*node) || depth > 2 * detail::max_arithmetic_nodes)
      throw_unsupported(value.label(), " is no operand of the formula");
    Expression a = expand(node->input(0), operands, depth + 1);
    if (node->is<ops::Cast>()) return a;
    if (node->is<ops::Neg>()) return -1 * a;
    if (node->is<ops::Reciprocal>()) return a.to_the(-1);
    if (node->is<ops::Sqrt>()) return a.to_the(0.5);
    if (node->is<ops::Pow>()) return a.to_the(number_in(node->input(1), operands));
    const Expression b = expand(node->input(1), operands, depth + 1);
    if (node->is<ops::Mul>()) return a * b;
    if (node->is<ops::Div>()) return a / b;
    Expression sum = node->is<ops::Add>() ? a + b : a - b;
    if (std::fabs(a.coefficient(1)) > 64 * std::max(1.0, std::fabs(sum.coefficient(1))))
      throw_unsupported("large numbers cancel in the formula, which rounds");
    return sum;
  }

  static double number_in(Value number, const Values& operands) {
    const auto covers_it = [&](Value operand) {
      return operand && operand.has_rank() && operand.rank() >= number.rank();
    };
    if (number.rank() > 0 && !detail::any_of(operands, covers_it))
      throw_unsupported("the constant ", number.type(), " may raise the rank of the result");
    return number.constant().at(0);
  }

  std::map<Powers, double> terms_;  ///< Never empty.
};

}  // namespace opmap
