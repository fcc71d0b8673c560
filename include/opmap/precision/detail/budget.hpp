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

/// Whether there is a bound to keep layers in f32 for.
inline bool is_budget(const std::optional<double>& max_error) { return max_error && std::isfinite(*max_error); }

/// Dequantizing the weights would take most of each run.
inline void fold_dequantized_weights(Store& store) {
  for (const NodeId id : store.node_ids()) {
    const AnyNode node(store, id);
    if (!node.is<ops::DequantizeLinear>() ||
        !all_of(node.operands(), [](Value operand) { return !operand || operand.is_constant(); }))
      continue;
    store.replace_uses(node.output().id(), store.add_constant(standard_folding().compute(node)[0]));
    store.erase(id);
  }
}

class ErrorBudget {
 public:
  /// Lowers the precision of all layers but those that are kept.
  using Apply = std::function<void(Module& module, const std::vector<bool>& kept)>;

  ErrorBudget(const Samples& all, double bound) : samples_(all), bound_(bound), order_(all.size()) {
    std::iota(order_.begin(), order_.end(), std::size_t{0});
  }

  /// Says for each of the `layers` whether it is kept, and reports those that are. It takes one run for each layer, on
  /// the inputs that fare worst, and then bisects their ranking on all inputs. If nothing meets the bound, all are
  /// kept.
  std::vector<bool> meet(PassState& context, const Strings& layers, const Apply& apply) {
    const auto error_with = [&](const std::vector<bool>& kept, std::size_t sets, double enough) {
      const auto copy = trial_copy(context.module);
      apply(*copy, kept);
      return worst_error(copy->main, sets, enough);
    };
    const std::size_t total = layers.size();
    if (error_with(std::vector<bool>(total), samples_.size(), infinite_error) <= bound_)
      return std::vector<bool>(total);

    std::vector<double> sensitivities;
    std::vector<std::size_t> ranking;
    for (std::size_t k = 0; k < total; ++k) {
      std::vector<bool> others(total, true);
      others[k] = false;
      sensitivities.push_back(error_with(others, 1, infinite_error));
      ranking.push_back(k);
    }
    std::stable_sort(ranking.begin(), ranking.end(),
                     [&](std::size_t a, std::size_t b) { return sensitivities[a] > sensitivities[b]; });
    const auto first = [&](std::size_t count) {
      std::vector<bool> kept(total);
      for (std::size_t k = 0; k < count; ++k) kept[ranking[k]] = true;
      return kept;
    };
    std::size_t too_few = 0, enough = total;
    while (too_few + 1 < enough) {
      const std::size_t middle = std::midpoint(too_few, enough);
      (error_with(first(middle), samples_.size(), bound_) <= bound_ ? enough : too_few) = middle;
    }
    for (std::size_t k = 0; k < enough; ++k) {
      context.reporter.keep_wide({layers[ranking[k]],
                                  "it is among the most sensitive layers, by the bound on the error",
                                  sensitivities[ranking[k]]});
    }
    return first(enough);
  }

 private:
  /// Over the first so many sets, until it is more than `enough`. The worst set goes first from then on.
  double worst_error(Store& store, std::size_t sets, double enough) {
    fold_dequantized_weights(store);
    double worst = 0;
    std::size_t worst_place = 0;
    for (std::size_t place = 0; place < sets && worst <= enough; ++place) {
      if (const double error = worst_of(deviations_on(store, samples_[order_[place]])).error; error > worst)
        worst = error, worst_place = place;
    }
    std::swap(order_[0], order_[worst_place]);
    return worst;
  }

  const Samples& samples_;
  double bound_;
  std::vector<std::size_t> order_;
};

}  // namespace opmap::detail::precision
