#pragma once

// Follows sizes that an exporter casts to float and back, as in ceil(size / stride). Every step must be exact, so
// numbers are fractions over a power of two whose numerators fit a float's significand.

#include <algorithm>
#include <cmath>
#include <numeric>
#include <optional>
#include <vector>

#include "opmap/core/lists.hpp"
#include "opmap/graph/queries.hpp"
#include "opmap/ops/detail/infer/contents.hpp"

namespace opmap::detail::shape_rules {

class FloatSizes {
 public:
  /// The elements of a float value, rounded towards zero.
  std::optional<Dims> truncated(Value value, const Symbols& symbols) {
    const Fractions fractions = follow(value);
    if (fractions.empty()) return std::nullopt;
    Dims elements;
    for (const auto& [top, bottom] : fractions) elements.push_back(truncating_div(symbols, top, bottom));
    return elements;
  }

 private:
  struct Fraction {
    Dim top;
    std::int64_t bottom = 1;
  };
  using Fractions = std::vector<Fraction>;  ///< Empty where they are not known.

  static constexpr std::int64_t exact_limit = std::int64_t{1} << 24U;
  static constexpr std::int64_t size_limit = exact_limit / 2;  ///< Sizes that pass through floats are taken to be less.
  static constexpr std::int64_t max_bottom = 1024;

  static bool is_exact(const Fraction& number) {
    if (number.top.is_unknown() || number.bottom > max_bottom) return false;
    Dim odd = number.top;  // a factor of 2 takes no digit
    while (!odd.is_constant() && floor_div(odd, 2) * 2 == odd) odd = floor_div(odd, 2);
    DimBindings bounded;
    for (const Dim& symbol : symbols_in(odd)) bounded.emplace_back(symbol, min(symbol, size_limit));
    const DimBounds range = bounds_of(substitute(odd, bounded));
    return range.low >= -exact_limit && range.high <= exact_limit;
  }

  static Fractions from_constant(const Tensor& tensor) {
    Fractions numbers;
    for (const double element : tensor.size() <= max_contents ? tensor.to_vector() : std::vector<double>()) {
      const double scaled = element * max_bottom;
      if (!(std::fabs(element) <= exact_limit) || scaled != std::floor(scaled)) return {};
      const auto top = static_cast<std::int64_t>(scaled);
      const std::int64_t common = std::gcd(top, max_bottom);
      numbers.push_back({top / common, max_bottom / common});
    }
    return numbers;
  }

  Fractions follow(Value value) {
    if (!value || --steps_left_ < 0 || !value.has_rank() || value.rank() > 1) return {};
    Fractions numbers;
    if (value.is_constant() && is_computable(value.dtype())) {
      numbers = from_constant(value.constant());
    } else if (is_integer(value.dtype())) {
      for (const Dim& element : value.type().contents.value_or(Dims())) numbers.push_back({element});
    } else if (const auto node = value.producer(); node && (value.dtype() == f32 || value.dtype() == f64)) {
      numbers = follow(*node);
    }
    return all_of(numbers, is_exact) ? numbers : Fractions();
  }

  Fractions follow(const AnyNode& node) {
    if (is_any<ops::Cast, ops::Identity, ops::Unsqueeze, ops::Squeeze, ops::Reshape>(node)) {
      return follow(node.input(0));
    }
    if (node.is<ops::Concat>()) return concatenated(node);
    if (node.is<ops::Floor>() || node.is<ops::Ceil>()) {
      Fractions numbers = follow(node.input(0));
      for (auto& [top, bottom] : numbers) {
        top = floor_div(node.is<ops::Ceil>() ? top + (bottom - 1) : top, bottom);
        bottom = 1;
      }
      return numbers;
    }
    const bool combines = is_any<ops::Add, ops::Sub, ops::Mul, ops::Div, ops::Max, ops::Min, ops::Clip>(node);
    Fractions numbers = combines ? follow(node.input(0)) : Fractions();
    for (std::size_t k = 1; k < node.input_count() && !numbers.empty(); ++k) {
      if (!node.input(k)) continue;
      const Fractions others = follow(node.input(k));
      if (others.empty()) return {};
      numbers.resize(std::max(numbers.size(), others.size()), Fraction(numbers[0]));
      for (std::size_t at = 0; at < numbers.size(); ++at)
        numbers[at] = combined(node, k, numbers[at], others[at % others.size()]);
    }
    return numbers;
  }

  Fractions concatenated(const AnyNode& node) {
    Fractions numbers;
    for (const Value input : node.inputs()) {
      const Fractions part = follow(input);
      if (part.empty() || numbers.size() + part.size() > max_contents) return {};
      numbers.insert(numbers.end(), part.begin(), part.end());
    }
    return numbers;
  }

  /// `b` is from the node's input `position`.
  static Fraction combined(const AnyNode& node, std::size_t position, const Fraction& a, const Fraction& b) {
    if (node.is<ops::Mul>()) return {a.top * b.top, a.bottom * b.bottom};
    if (node.is<ops::Div>()) {
      const std::int64_t divisor = b.top.constant().value_or(0);
      if (divisor <= 0 || (divisor & (divisor - 1)) != 0) return {Dim::unknown()};
      return {a.top * b.bottom, a.bottom * divisor};
    }
    const std::int64_t bottom = std::max(a.bottom, b.bottom);
    const Dim x = a.top * (bottom / a.bottom);
    const Dim y = b.top * (bottom / b.bottom);
    if (node.is<ops::Add>() || node.is<ops::Sub>()) return {node.is<ops::Add>() ? x + y : x - y, bottom};
    return {node.is<ops::Max>() || (node.is<ops::Clip>() && position == 1) ? max(x, y) : min(x, y), bottom};
  }

  int steps_left_ = 512;
};

/// For a Cast of floats to integers.
inline void set_contents_from_floats(Inference& node) {
  const Value input = node.node().input(0);
  if (input.is_constant() || !is_integer(node.output().dtype) || !wants_contents(node)) return;
  set_contents(node, FloatSizes().truncated(input, node.symbols()));
}

}  // namespace opmap::detail::shape_rules
