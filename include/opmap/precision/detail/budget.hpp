#pragma once

// Finds the layers that must stay wide for the outputs' error to keep a bound.

#include <algorithm>
#include <cmath>
#include <functional>
#include <numeric>
#include <optional>
#include <vector>

#include "opmap/lower/convert.hpp"
#include "opmap/lower/detail/pass_state.hpp"
#include "opmap/precision/detail/output_error.hpp"

namespace opmap::detail::precision {

inline void check_budget(const std::optional<double>& max_error) {
  if (max_error && !(*max_error >= 0)) throw_invalid("a bound on the error must be 0 or more, not ", *max_error);
}

inline constexpr std::string_view kept_by_user = "it is to keep its precision";

/// Whether there is a bound to keep layers in f32 for.
inline bool is_budget(const std::optional<double>& max_error) { return max_error && std::isfinite(*max_error); }

class ErrorBudget {
 public:
  /// Lowers the precision of all layers but those that are kept.
  using Apply = std::function<void(Module& module, const std::vector<bool>& kept)>;

  ErrorBudget(const Samples& all, double bound, const ErrorMetric& metric)
      : samples_(all), bound_(bound), metric_(metric), order_(all.size()) {
    std::iota(order_.begin(), order_.end(), std::size_t{0});
  }

  /// Says for each of the `layers` whether it is kept, and reports those that are. If nothing meets the bound, all are.
  std::vector<bool> meet(PassState& context, const Strings& layers, const Apply& apply) {
    const Trial error_with = [&](const std::vector<bool>& kept, std::size_t sets, double enough) {
      const auto copy = trial_copy(context.module);
      apply(*copy, kept);
      return worst_error(copy->main, sets, enough);
    };
    std::vector<bool> kept(layers.size());
    if (error_with(kept, samples_.size(), infinite_error) <= bound_) return kept;

    // A layer may be harmless on the set that ranked it, and fatal on another. Bisection then ends at that layer. It is
    // pinned, and the others are tried again without it.
    const std::vector<double> sensitivities = sensitivities_of(layers.size(), error_with);
    std::vector<std::size_t> ranking(layers.size());
    std::iota(ranking.begin(), ranking.end(), std::size_t{0});
    std::ranges::stable_sort(ranking, std::greater(), [&](std::size_t layer) { return sensitivities[layer]; });
    const double aim = 0.9 * bound_;  // A runtime that sums in another order rounds other elements up.
    const auto holds_with_first = [&](std::size_t count) {
      std::vector<bool> trial = kept;
      for (std::size_t k = 0; k < count; ++k) trial[ranking[k]] = true;
      return error_with(trial, samples_.size(), aim) <= aim;
    };
    std::size_t enough = fewest(layers.size(), holds_with_first);
    while (enough > 0) {
      kept[ranking[--enough]] = true;
      if (enough == 0 || !holds_with_first(enough - 1)) continue;
      enough = fewest(enough - 1, holds_with_first);
    }
    for (const std::size_t layer : ranking) {
      if (kept[layer])
        context.reporter.keep_wide(
            {layers[layer], "it is among the most sensitive layers, by the bound on the error", sensitivities[layer]});
    }
    return kept;
  }

 private:
  using Trial = std::function<double(const std::vector<bool>& kept, std::size_t sets, double enough)>;

  /// The error with each layer alone narrow, on the set that has fared worst.
  static std::vector<double> sensitivities_of(std::size_t layers, const Trial& error_with) {
    std::vector<double> errors;
    for (std::size_t k = 0; k < layers; ++k) {
      std::vector<bool> others(layers, true);
      others[k] = false;
      errors.push_back(error_with(others, 1, infinite_error));
    }
    return errors;
  }

  /// The least count that `holds`, given that `enough` does.
  static std::size_t fewest(std::size_t enough, FunctionRef<bool(std::size_t)> holds) {
    for (std::size_t low = 0; low < enough;) {
      const std::size_t middle = std::midpoint(low, enough);
      if (holds(middle))
        enough = middle;
      else
        low = middle + 1;
    }
    return enough;
  }

  /// Over the first so many sets, until it is more than `enough`. The worst set goes first from then on.
  double worst_error(const Store& store, std::size_t sets, double enough) {
    double worst = 0;
    std::size_t worst_place = 0;
    for (std::size_t place = 0; place < sets && worst <= enough; ++place) {
      if (const double error = worst_of(deviations_on(store, samples_[order_[place]], metric_)).error; error > worst)
        worst = error, worst_place = place;
    }
    std::swap(order_[0], order_[worst_place]);
    return worst;
  }

  const Samples& samples_;
  double bound_;
  const ErrorMetric& metric_;
  std::vector<std::size_t> order_;
};

}  // namespace opmap::detail::precision
