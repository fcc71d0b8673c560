#pragma once

// Finds the layers that must stay wide for the outputs' error to keep a bound.

#include <algorithm>
#include <cmath>
#include <functional>
#include <memory>
#include <numeric>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "opmap/detail/lower/pass.hpp"
#include "opmap/detail/precision/calibration.hpp"
#include "opmap/lower/convert.hpp"

namespace opmap::detail::precision {

/// |got - expected| / |expected| in the Euclidean norm, or the share of integers that differ.
inline double output_error(const Tensor& got, const Tensor& expected) {
  constexpr double infinite = Limit::unbounded, mask = -8192;
  if (got == expected) return 0;
  if (got.shape() != expected.shape() || !is_computable(got.dtype())) return infinite;
  const std::vector<double> a = got.to_vector(), b = expected.to_vector();
  double off = 0, length = 0, off_in_masks = 0;
  for (std::size_t k = 0; k < a.size(); ++k) {
    if (!is_float(got.dtype())) {
      off += a[k] != b[k] ? 1 : 0;
    } else if (!std::isfinite(a[k]) || !std::isfinite(b[k])) {
      if (a[k] != b[k] && !(std::isnan(a[k]) && std::isnan(b[k]))) return infinite;
    } else if (b[k] < mask) {  // in the norm, it would excuse any error of the others
      off_in_masks = std::max(off_in_masks, std::fabs((a[k] / b[k]) - 1));
    } else {
      off += (a[k] - b[k]) * (a[k] - b[k]);
      length += b[k] * b[k];
    }
  }
  if (!is_float(got.dtype())) return off / static_cast<double>(a.size());
  return std::max(off_in_masks, off == 0 ? 0 : length == 0 ? infinite : std::sqrt(off / length));
}

inline std::string show_error(double error) {
  const double unit = std::isnormal(error) ? std::pow(10, std::floor(std::log10(error)) - 2) : 0;
  return cat(static_cast<float>(unit > 0 ? std::round(error / unit) * unit : error));
}

inline void check_budget(const std::optional<double>& max_error, const TensorSets& inputs) {
  if (max_error && !(*max_error >= 0)) throw_invalid("a bound on the error must be 0 or more, not ", *max_error);
  if (max_error && inputs.empty()) throw_invalid("a bound on the error needs calibration data (--calibration)");
}

/// A copy to try things on, which no observer of the conversion sees.
inline std::unique_ptr<Module> trial_copy(const Module& module) {
  auto copy = std::make_unique<Module>(module);
  copy->context.observer = nullptr;
  return copy;
}

/// Dequantizing the weights would take most of each run.
inline void fold_dequantized_weights(Store& store) {
  for (const NodeId id : store.node_ids()) {
    const AnyNode node(store, id);
    if (!node.is<ops::DequantizeLinear>() || !has_constant_operands(node)) continue;
    store.replace_uses(node.output().id(), store.add_constant(compute_now(node)[0]));
    store.erase(id);
  }
}

class ErrorBudget {
 public:
  /// Lowers the precision of all layers but those that are kept.
  using Apply = std::function<void(Module& module, const std::vector<bool>& kept)>;

  ErrorBudget(const TensorSets& inputs, TensorSets outputs, double bound)
      : inputs_(inputs), outputs_(std::move(outputs)), bound_(bound), order_(inputs.size()) {
    std::iota(order_.begin(), order_.end(), std::size_t{0});
  }

  /// Says for each of the `layers` whether it is kept, and reports those that are. It takes one run for each layer, on
  /// the inputs that fare worst, and then bisects their ranking on all inputs.
  std::vector<bool> meet(PassContext& context, const Strings& layers, const Apply& apply) {
    const auto error_with = [&](const std::vector<bool>& kept, std::size_t sets, double enough) {
      const auto copy = trial_copy(context.module);
      apply(*copy, kept);
      return worst_error(copy->main, sets, enough);
    };
    const std::size_t total = layers.size();
    if (error_with(std::vector<bool>(total), inputs_.size(), Limit::unbounded) <= bound_)
      return std::vector<bool>(total);

    std::vector<double> sensitivities;
    std::vector<std::size_t> ranking;
    for (std::size_t k = 0; k < total; ++k) {
      std::vector<bool> others(total, true);
      others[k] = false;
      sensitivities.push_back(error_with(others, 1, Limit::unbounded));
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
      (error_with(first(middle), inputs_.size(), bound_) <= bound_ ? enough : too_few) = middle;
    }
    if (const double least = enough == total ? error_with(first(total), inputs_.size(), bound_) : 0; least > bound_) {
      throw_unsupported("the error is ", show_error(least), ", over the bound of ", bound_,
                        ", even with every layer in f32 that the target takes so");
    }
    for (std::size_t k = 0; k < enough; ++k) {
      context.reporter.keep_wide({layers[ranking[k]],
                                  "it is among the most sensitive layers, by the bound on the error",
                                  sensitivities[ranking[k]]});
    }
    return first(enough);
  }

  /// Measures the finished graph, which later rewrites may have changed by a rounding.
  void confirm(PassContext& context) {
    const double error = worst_error(trial_copy(context.module)->main, inputs_.size(), Limit::unbounded);
    context.reporter.assume(
        cat("other inputs are like the calibration data, on which the error is at most ", show_error(error)),
        "the outputs");
    if (error > bound_)
      context.reporter.warn(
          cat("later rewrites have raised the error to ", show_error(error), ", over the bound of ", bound_));
  }

 private:
  /// Over the first so many sets, until it is more than `enough`. The worst set goes first from then on.
  double worst_error(Store& store, std::size_t sets, double enough) {
    fold_dequantized_weights(store);
    double worst = 0;
    std::size_t worst_place = 0;
    for (std::size_t place = 0; place < sets && worst <= enough; ++place) {
      const std::vector<Tensor> got = evaluate(Graph<>(store), inputs_[order_[place]]);
      for (std::size_t k = 0; k < got.size(); ++k) {
        if (const double error = output_error(got[k], outputs_[order_[place]][k]); error > worst)
          worst = error, worst_place = place;
      }
    }
    std::swap(order_[0], order_[worst_place]);
    return worst;
  }

  const TensorSets& inputs_;
  TensorSets outputs_;
  double bound_;
  std::vector<std::size_t> order_;
};

}  // namespace opmap::detail::precision
