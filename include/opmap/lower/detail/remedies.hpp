#pragma once

// Finds the ways out of a refusal, by converting the refused graph again under other options.

#include <algorithm>
#include <set>

#include "opmap/core/lists.hpp"
#include "opmap/lower/detail/candidate_options.hpp"
#include "opmap/lower/detail/pipeline.hpp"

namespace opmap::detail {

/// Tries all candidate options at once, since some help only together, and then drops each that makes no difference.
/// The nodes that are refused without an option have it as their cause.
class RemedySearch {
 public:
  /// `refused` is the module as the refused conversion has left it.
  RemedySearch(const Module& refused, TargetTable target, const ShippedRules& shipped, ConvertOptions options,
               bool falls_back)
      : graph_(std::make_shared<Module>(refused)),
        target_(std::move(target)),
        shipped_(shipped),
        options_(std::move(options)),
        falls_back_(falls_back) {}

  /// Sets the remedies, and the causes if options remove some.
  void explain(Report& report) && {
    const bool offers_int8 = !options_.precision.request.start;
    const bool needs_int8 = offers_int8 && lacks_floats(target_);
    list_candidates(report.opset);
    make_trials_dry();
    std::vector<Report::Cause> causes = keep_those_that_help(report);
    std::vector<Report::Obstacle> rest = chosen_.empty() ? report.obstacles : best_->obstacles;
    if (offers_int8) offer_int8(needs_int8 ? report.obstacles : rest, needs_int8, causes, rest);
    report.causes = joined(causes, by_cause(rest));

    // The general advice moves among the remedies, unless it would only repeat one.
    const std::optional<std::string> advice = advice_on_dynamic_inputs(target_, Access::store(graph_));
    const bool has_warned = advice && std::erase(report.warnings, *advice) > 0;
    report.remedies = remedies_for(rest, has_warned && !has_example_sizes() ? *advice : "");
  }

 private:
  using Trial = std::optional<Report>;  ///< Absent if the model contradicts an option.

  /// Of options that help alike, the later one stays.
  void list_candidates(int opset) {
    for (const CandidateOptions& some :
         {approximations(target_, options_.rules), static_shapes_option(graph_, target_),
          assumptions_beyond(module_of(graph_).context.assumed), frozen_initializers_option(Access::store(graph_)),
          int32_io_options(graph_, target_), half_precision_option(target_, options_.precision.request)})
      chosen_ = joined(chosen_, some);
    const bool may_choose_opset = opset > 0 && (options_.opset || target_.opset == source_opset);
    if (may_choose_opset && opset < newest_opset()) chosen_.push_back(opset_option(newest_opset(), opset));
  }

  [[nodiscard]] int newest_opset() const { return target_.newest_opset > 0 ? target_.newest_opset : ops::newest_opset; }

  /// A trial calibrates nothing, and runs no pass of an embedder.
  void make_trials_dry() {
    options_.when_bound = nullptr;
    options_.precision.request.start = nullptr;
    options_.explained.clear();
    options_.passes.clear();
    target_.passes.clear();
    if (target_.quantization) target_.quantization->has_floats = true;
  }

  [[nodiscard]] Trial convert_with(const CandidateOptions& options) const {
    try {
      TrialInput input{graph_, options_};
      for (const CandidateOption& option : options) option.apply(input);
      const std::shared_ptr<Module> module = take_module(std::move(input.graph));
      std::vector<PartModule> parts;
      return Pipeline(*module, target_, shipped_, input.options, falls_back_ ? &parts : nullptr).run();
    } catch (const Error&) {
      return std::nullopt;
    }
  }

  static std::set<std::string> refused_sources(const Report& report) {
    std::set<std::string> sources;
    for (const Report::Obstacle& obstacle : report.obstacles) sources.insert(obstacle.source);
    return sources;
  }

  /// A conversion that gets as far as the last pass is better than one that does not, whatever that pass refuses.
  static bool is_as_good(const Trial& trial, const Trial& other) {
    const auto badness = [](const Report& report) {
      return std::pair(!is_in(report.passes, "check"), refused_sources(report).size());
    };
    return !other || (trial && badness(*trial) <= badness(*other));
  }

  /// Returns a cause for each option that stays.
  std::vector<Report::Cause> keep_those_that_help(const Report& refusal) {
    best_ = convert_with(chosen_);
    if (best_ && is_as_good(refusal, best_)) chosen_.clear();
    std::vector<Report::Cause> causes;
    while (causes.size() < chosen_.size()) {
      const CandidateOption option = chosen_[causes.size()];
      CandidateOptions others = chosen_;
      others.erase(others.begin() + std::ssize(causes));
      const bool is_idle = best_ && option.is_used && !option.is_used(*best_);
      // A search that must fail at every node is the slowest of all, so what the target demands is not left out.
      const bool is_demanded = best_ && option.has_example_sizes && demands(target_, Limit::Kind::static_shape);
      Trial without = is_idle ? best_ : Trial();
      if (!is_idle && !is_demanded) without = convert_with(others);
      if (is_as_good(without, best_)) {
        chosen_ = std::move(others);
        best_ = std::move(without);
      } else {
        causes.push_back(cause_for(option, cured_nodes(refusal, without ? *without : refusal)));
      }
    }
    if (!chosen_.empty() && chosen_.back().name == "--opset") choose_oldest_opset(refusal.opset);
    return causes;
  }

  static Report::Cause cause_for(const CandidateOption& option, std::vector<Report::Obstacle> nodes) {
    for (Report::Obstacle& node : nodes) node.detail = option.is_indirect ? node.cause : "";
    return {option.cause, std::move(nodes), option.name};
  }

  /// One for each source node that is refused both at first and `without` an option, but not in the best trial.
  [[nodiscard]] std::vector<Report::Obstacle> cured_nodes(const Report& refusal, const Report& without) const {
    std::set<std::string> uncited = refused_sources(refusal);
    for (const Report::Obstacle& lasting : best_->obstacles) uncited.erase(lasting.source);
    std::vector<Report::Obstacle> cured;
    for (const Report::Obstacle& obstacle : without.obstacles) {
      if (uncited.erase(obstacle.source) > 0) cured.push_back(obstacle);
    }
    return cured.empty() ? without.obstacles : cured;
  }

  /// Bisects, as whoever asks for an old opset wants the oldest that will do.
  void choose_oldest_opset(int refused_opset) {
    for (int too_old = refused_opset, enough = newest_opset(); enough - too_old > 1;) {
      const int middle = (too_old + enough) / 2;
      CandidateOptions older = chosen_;
      older.back() = opset_option(middle, refused_opset);
      const bool will_do = is_as_good(convert_with(older), best_);
      if (will_do) chosen_ = std::move(older);
      (will_do ? enough : too_old) = middle;
    }
  }

  /// No trial can show this without data. A target without floats needs it for all ops, and others for their layers.
  void offer_int8(std::vector<Report::Obstacle> nodes, bool for_all_ops, std::vector<Report::Cause>& causes,
                  std::vector<Report::Obstacle>& rest) {
    const bool has_precision = any_of(chosen_, [](const CandidateOption& each) { return each.name == "--precision"; });
    const auto only_in_integers = [&](OpId layer, OpId quantized, OpId widening) {
      return !has_precision && !target_.has_or_maps(layer) &&
             (target_.has_or_maps(quantized) || target_.has_or_maps(widening));
    };
    const bool for_conv = only_in_integers(op_id<ops::Conv>, op_id<ops::QLinearConv>, op_id<ops::ConvInteger>);
    const bool for_product = only_in_integers(op_id<ops::MatMul>, op_id<ops::QLinearMatMul>, op_id<ops::MatMulInteger>);
    const auto is_helped = [&](const Report::Obstacle& obstacle) {
      if (for_all_ops) return !obstacle.is_unknown_op;
      return obstacle.op == "Conv" ? for_conv : for_product && (obstacle.op == "MatMul" || obstacle.op == "Gemm");
    };
    drop_if(nodes, [&](const Report::Obstacle& obstacle) { return !is_helped(obstacle); });
    if (nodes.empty()) return;
    drop_if(rest, is_helped);
    const std::string cause = for_all_ops ? "the target has no floats" : "the target has these layers only in integers";
    const bool has_own_ranges = target_.quantization && any_of(graph_.nodes(), [](const AnyNode& node) {
                                  return node.is<ops::QuantizeLinear>();
                                });
    if (has_own_ranges)
      chosen_.push_back({"--precision", "--precision int8", cause});
    else
      chosen_.push_back(
          {"--precision", "--precision int8 --calibration DIR", cause + "; DIR is a folder of sample inputs"});
    causes.push_back(cause_for(chosen_.back(), std::move(nodes)));
  }

  [[nodiscard]] bool has_example_sizes() const {
    return any_of(chosen_, [](const CandidateOption& option) { return option.has_example_sizes; });
  }

  /// `rest` are the nodes that no option helps.
  [[nodiscard]] std::vector<Report::Remedy> remedies_for(const std::vector<Report::Obstacle>& rest,
                                                         const std::string& advice) const {
    std::vector<Report::Remedy> remedies;
    Strings words;
    for (const CandidateOption& option : chosen_) words.push_back(option.words);
    if (!words.empty())
      remedies.push_back({cat("Convert it with", has_example_sizes() ? " your own sizes in place of these" : "", ':'),
                          join(words, " ")});
    if (any_of(rest, [](const Report::Obstacle& obstacle) { return obstacle.is_unknown_op; }))
      remedies.push_back({std::string(how_to_describe_an_op)});
    if (!advice.empty()) remedies.push_back({"Note that " + advice});
    const auto suits_a_host = [](const Report::Obstacle& obstacle) {
      return any_of(obstacle.ways_out, [](const Report::WayOut& way_out) { return way_out.way == "fall back"; });
    };
    const auto count = static_cast<std::size_t>(std::count_if(rest.begin(), rest.end(), suits_a_host));
    if (count > 0 && !falls_back_)
      remedies.push_back(
          {cat("To leave ", counted(count, words.empty() ? "node" : "other node"), " to a host, add:"), "--fallback"});
    return remedies;
  }

  Graph<> graph_;
  TargetTable target_;
  const ShippedRules& shipped_;
  ConvertOptions options_;
  bool falls_back_;
  CandidateOptions chosen_;
  Trial best_;  ///< With all that are chosen.
};

}  // namespace opmap::detail
