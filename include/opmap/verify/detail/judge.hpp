#pragma once

// Tells a fault from rounding.

#include <algorithm>
#include <cmath>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "opmap/verify/detail/tolerance.hpp"
#include "opmap/verify/verification.hpp"

namespace opmap::detail::checking {

inline Tensors run_on(const Engine& engine, const Graph<>& graph, const Tensors& inputs) {
  if (!engine.run) return evaluate(graph, inputs);
  Tensors outputs = engine.run(graph, inputs);
  const std::size_t count = Access::store(graph).output_count();
  if (outputs.size() != count) throw_unsupported("the engine gave ", outputs.size(), " outputs for ", count);
  return outputs;
}

/// Scales, bounds and the like, on which a result's shape may depend.
inline bool may_be_a_parameter(const Tensor& tensor) { return tensor.rank() <= 1 && tensor.size() <= 8; }

inline bool are_set(const Thresholds& bounds) {
  return bounds.max_absolute || bounds.max_relative || bounds.max_mean || bounds.min_cosine;
}

using Threshold = Verification::Threshold;

/// The first of the user's bounds that a finite difference passes.
inline std::optional<Threshold> first_passed(const Difference& difference, const Thresholds& bounds) {
  if (!std::isfinite(difference.relative)) return std::nullopt;
  if (const auto& bound = bounds.max_absolute; bound && !(difference.absolute <= *bound))
    return Threshold{"absolute error", difference.absolute, *bound, "--max-abs-error", false};
  if (const auto& bound = bounds.max_relative; bound && !(difference.relative <= *bound))
    return Threshold{"relative error", difference.relative, *bound, "--max-rel-error", false};
  if (const auto& bound = bounds.max_mean; bound && !(difference.mean <= *bound))
    return Threshold{"mean relative error", difference.mean, *bound, "--max-mean-error", false};
  if (const auto& bound = bounds.min_cosine; bound && !(difference.cosine >= *bound))
    return Threshold{"cosine", difference.cosine, *bound, "--min-cosine", false};
  return std::nullopt;
}

inline bool meets(const Difference& difference, const Thresholds& bounds) {
  return std::isfinite(difference.relative) && !first_passed(difference, bounds);
}

/// Unknowable is what is far off, but no further than rounding would take the reference itself.
enum class Ruling : std::uint8_t { right, unknowable, wrong };

struct Objection {
  std::string detail;
  std::optional<Threshold> threshold{};
  bool is_gross =
      false;  ///< No approximation explains it: the result fails, or has another shape, a NaN or an infinity.
};

inline Objection objection_to(const Difference& difference, const std::optional<Threshold>& threshold) {
  std::string detail = difference.where;
  if (std::isfinite(difference.relative)) detail += ": " + show_difference(difference);
  if (threshold) detail += "\n  " + show_threshold(*threshold);
  return {detail, threshold, !std::isfinite(difference.absolute)};
}

/// Judges what a result gives for a slice of the reference, on one set of inputs.
class Judge {
 public:
  /// Runs the slice, and throws if that fails.
  Judge(const Engine& engine, Graph<> slice, Tensors inputs, const Tolerance& tolerance)
      : engine_(engine), case_{std::move(slice), std::move(inputs)}, tolerance_(tolerance) {
    case_.outputs = run_on(engine, case_.graph, case_.inputs);
  }

  [[nodiscard]] const TestCase& test_case() const { return case_; }

  [[nodiscard]] Difference difference(std::size_t output, const Tensor& got) const {
    return measure(got, case_.outputs[output], tolerance_);
  }

  [[nodiscard]] Ruling rule_on(std::size_t output, const Tensor& got, const Difference& difference) const {
    const Tensor& expected = case_.outputs[output];
    const bool is_real = is_float(expected.dtype());
    if (difference.relative <= (is_real ? tolerance_.relative : 0)) return Ruling::right;
    if (!std::isfinite(difference.absolute)) return Ruling::wrong;
    const Elements elements(got, expected, tolerance_);
    if (!default_passed(elements, difference, is_real)) return Ruling::right;
    if (!is_noise(output, elements, is_real)) return Ruling::wrong;
    return is_real && difference.relative > std::max(1e-2, 10 * tolerance_.relative) ? Ruling::unknowable
                                                                                     : Ruling::right;
  }

  /// Of a result that is wrong.
  [[nodiscard]] Objection explain(std::size_t output, const Tensor& got, const Difference& difference,
                                  const Thresholds& own_bounds) const {
    const Tensor& expected = case_.outputs[output];
    const bool is_real = is_float(expected.dtype());
    if (!std::isfinite(difference.absolute)) return objection_to(difference, std::nullopt);
    if (is_real && are_set(own_bounds)) return objection_to(difference, first_passed(difference, own_bounds));
    return objection_to(difference, default_passed(Elements(got, expected, tolerance_), difference, is_real));
  }

  /// Why a graph with the same inputs does not give the slice's first outputs, if so.
  [[nodiscard]] std::optional<Objection> why_not(const Engine& engine, const Graph<>& result,
                                                 const Thresholds& also = {}) const {
    Tensors got;
    try {
      Tensors inputs = case_.inputs;
      const Values declared = result.inputs();
      for (std::size_t k = 0; k < inputs.size(); ++k) inputs[k] = as_float_dtype(inputs[k], declared[k].dtype());
      got = run_on(engine, result, inputs);
    } catch (const Error& error) {
      return Objection{cat("the result does not run: ", error.what()), std::nullopt, true};
    }
    for (std::size_t k = 0; k < got.size(); ++k) {
      const Difference found = difference(k, got[k]);
      if (!(are_set(also) && meets(found, also)) && rule_on(k, got[k], found) == Ruling::wrong)
        return explain(k, got[k], found, also);
    }
    return std::nullopt;
  }

 private:
  /// The default bound that is passed, if any, where the difference is more than `Tolerance::relative` allows.
  [[nodiscard]] std::optional<Threshold> default_passed(const Elements& elements, const Difference& difference,
                                                        bool is_real) const {
    if (!is_real) return passed_by_integers(elements, difference);
    if (tolerance_.is_lossy) return passed_by_approximation(elements, difference);
    return Threshold{"relative error", difference.relative, tolerance_.relative, "--max-rel-error"};
  }

  /// A cosine would say little of integers far from their zero point.
  [[nodiscard]] std::optional<Threshold> passed_by_integers(const Elements& elements,
                                                            const Difference& difference) const {
    const auto size = static_cast<double>(elements.got.size());
    double differing = 0;
    double steps = 0;
    for (std::size_t k = 0; k < elements.got.size(); ++k) {
      differing += elements.got[k] != elements.expected[k] ? 1 : 0;
      if (std::isfinite(elements.expected[k]) && elements.expected[k] > mask_level)
        steps += std::fabs(elements.got[k] - elements.expected[k]);
    }
    const auto if_over = [](const Threshold& threshold) {
      return threshold.measured <= threshold.bound ? std::nullopt : std::optional(threshold);
    };
    // Long integers may differ where their doubles do not.
    if (!tolerance_.is_lossy && !tolerance_.one_step)
      return Threshold{"number of wrong elements", std::max(differing, 1.0), 0};
    if (tolerance_.is_lossy && tolerance_.one_step) return if_over({"mean error in steps", steps / size, 1.5});
    if (tolerance_.one_step && difference.absolute > 1) return Threshold{"error in steps", difference.absolute, 1};
    return if_over({"number of wrong elements", differing, 1 + std::floor(size / 8)});
  }

  /// A cosine alone would overlook a factor.
  static std::optional<Threshold> passed_by_approximation(const Elements& elements, const Difference& difference) {
    constexpr double least_cosine = 0.99, most_mean = 0.1, most_of_factor = 0.07;
    if (!(difference.cosine >= least_cosine))
      return Threshold{"cosine", difference.cosine, least_cosine, "--min-cosine"};
    if (!(difference.mean <= most_mean))
      return Threshold{"mean relative error", difference.mean, most_mean, "--max-mean-error"};
    double product = 0;
    double squares = 0;
    for (std::size_t k = 0; k < elements.got.size(); ++k) {
      if (!std::isfinite(elements.expected[k]) || elements.expected[k] <= mask_level) continue;
      product += elements.got[k] * elements.expected[k];
      squares += elements.expected[k] * elements.expected[k];
    }
    if (std::fabs(product - squares) <= most_of_factor * squares) return std::nullopt;
    return Threshold{"error of the common factor", std::fabs(product - squares) / squares, most_of_factor,
                     "--max-mean-error"};
  }

  /// Whether each element is off by no more than a few roundings of the inputs would move it in the reference.
  [[nodiscard]] bool is_noise(std::size_t output, const Elements& elements, bool is_real) const {
    constexpr std::uint64_t trials = 8;
    const double scale = std::max(typical_magnitude(elements.expected), tolerance_.least_scale);
    const std::vector<double> steady = Elements::numbers_in(case_.outputs[output]);
    std::vector<double> moves(steady.size());
    for (std::uint64_t seed = 0; seed < trials; ++seed) {
      const std::vector<double> shaken = shaken_output(output, seed);
      for (std::size_t k = 0; k < shaken.size(); ++k) {
        if (std::isfinite(shaken[k] - steady[k])) moves[k] = std::max(moves[k], std::fabs(shaken[k] - steady[k]));
      }
      std::vector<double> sorted = moves;
      const auto middle = sorted.begin() + ((std::ssize(sorted) - 1) / 2);
      std::nth_element(sorted.begin(), middle, sorted.end());
      bool explains_all = true;
      for (std::size_t k = 0; k < moves.size() && explains_all; ++k) {
        const double error = std::fabs(elements.got[k] - elements.expected[k]);
        const double allowed =
            (tolerance_.relative * (std::fabs(elements.expected[k]) + scale)) + (8 * std::max(moves[k], *middle));
        explains_all = is_real ? !(error > allowed) : error == 0 || moves[k] > 0;
      }
      // Long integers may differ where their doubles do not.
      if (explains_all) return is_real || elements.got != elements.expected;
    }
    return false;
  }

  /// Empty if it does not run, or has another shape. A small whole number is exact, and so not shaken, except in a
  /// pattern.
  [[nodiscard]] std::vector<double> shaken_output(std::size_t output, std::uint64_t seed) const {
    const double amplitude = tolerance_.coarsest == f16 ? 0x1p-10 : tolerance_.coarsest == bf16 ? 0x1p-7 : 0x1p-22;
    const bool is_pattern =
        tolerance_.is_generated && (tolerance_.fill == Fill::ones || tolerance_.fill == Fill::identity);
    const Tensor& expected = case_.outputs[output];
    Draws draws(seed);
    Tensors inputs = case_.inputs;
    for (Tensor& input : inputs) {
      if (!is_float(input.dtype()) || (may_be_a_parameter(input) && input.rank() != expected.rank())) continue;
      std::vector<double> elements = input.to_vector();
      for (double& element : elements) {
        const bool is_exact = !is_pattern && element == std::floor(element) && std::fabs(element) * amplitude < 0.125;
        element *= is_exact ? 1 : 1 + (amplitude * ((2 * draws.unit()) - 1));
      }
      input = Tensor::of(input.dtype(), input.shape(), elements);
    }
    try {
      const Tensor shaken = run_on(engine_, case_.graph, inputs)[output];
      return shaken.shape() == expected.shape() ? Elements::numbers_in(shaken) : std::vector<double>();
    } catch (const Error&) {
      return {};
    }
  }

  const Engine& engine_;
  TestCase case_;
  Tolerance tolerance_;
};

}  // namespace opmap::detail::checking
