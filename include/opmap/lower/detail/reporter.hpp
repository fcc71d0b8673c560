#pragma once

#include <map>
#include <set>
#include <string>
#include <tuple>
#include <vector>

#include "opmap/core/lists.hpp"
#include "opmap/graph/queries.hpp"
#include "opmap/lower/detail/legality.hpp"
#include "opmap/lower/report.hpp"
#include "opmap/ops/detail/file/ml_types.hpp"

namespace opmap::detail {

/// Unknown ops come first, since they hide the types behind them. Then come the causes with the most nodes.
inline std::vector<Report::Cause> by_cause(const std::vector<Report::Obstacle>& obstacles) {
  std::vector<Report::Cause> causes;
  std::map<std::string_view, std::size_t> index;
  for (const Report::Obstacle& obstacle : obstacles) {
    const auto [entry, is_first] = index.try_emplace(obstacle.cause, causes.size());
    if (is_first) causes.push_back({obstacle.cause});
    causes[entry->second].nodes.push_back(obstacle);
  }
  const auto weight = [](const Report::Cause& cause) {
    return std::pair(cause.nodes[0].is_unknown_op, cause.nodes.size());
  };
  sort_by(causes, [&](const Report::Cause& a, const Report::Cause& b) { return weight(a) > weight(b); });
  return causes;
}

/// Writes a conversion's Report, mostly from the model's history.
class Reporter {
 public:
  /// Call this before anything is rewritten.
  Reporter(const Module& module, std::string target, int opset) : module_(module), first_record_(history().size()) {
    report_.target = std::move(target);
    report_.opset = opset;
    old_weight_bytes_ = weight_bytes(module_.main);
    for_each_node_in(module_.main, [&](const AnyNode& node) {
      ++report_.ops_before[node.op_name()];
      if (origin_of(node) != no_record) sources_.emplace_back(origin_of(node), node.op_name());
    });
  }

  void warn(std::string warning) { report_.warnings.push_back(std::move(warning)); }

  void note_pass(std::string_view name) { report_.passes.emplace_back(name); }
  void explain(Report::Miss miss) { report_.misses.push_back(std::move(miss)); }

  void keep_wide(Report::KeptWide kept) {
    why_wide_[kept.node] = kept.reason;
    report_.kept_wide.push_back(std::move(kept));
  }

  void assume(const std::string& text, std::string subject) {
    add_finding(report_.assumptions, assumption_index_, text, std::move(subject));
  }

  void refuse(const AnyNode& node, Report::Obstacle obstacle) {
    complete(obstacle, node);
    if (const auto wide = why_wide_.find(node.label()); wide != why_wide_.end()) {
      obstacle.detail = "it stays in f32, as " + wide->second;
      obstacle.reason += "; " + obstacle.detail;
    }
    add_finding(report_.refusals, refusal_index_, obstacle.reason, node.label());
    report_.obstacles.push_back(std::move(obstacle));
    refused_.insert(history().first_source(origin_of(node)));
  }

  void note_part(const Report::Part& part) { report_.parts.push_back(part); }

  void note_error(Report::OutputError measured) { report_.output_errors.push_back(std::move(measured)); }

  /// For a lower precision in which every node has its place, but whose outputs cannot be trusted.
  void refuse_result(const std::string& reason, const Strings& hints) {
    report_.refusals.push_back({join(joined({reason}, hints), "\n  "), {}});
    report_.obstacles.push_back(
        {"the result", "precision", "", "its error must be measured, and within the bound", reason, reason});
  }

  void fall_back(const AnyNode& node, Report::Obstacle obstacle) {
    complete(obstacle, node);
    add_finding(report_.fallbacks, fallback_index_, obstacle.reason, node.label());
    host_obstacles_.push_back(std::move(obstacle));
    on_host_.insert(history().first_source(origin_of(node)));
  }

  /// What the file claims, and no shape rule can confirm. Call this once the custom ops are bound.
  void note_what_is_trusted() {
    for_each_node_in(module_.main, [&](const AnyNode& node) {
      const bool is_unknown = node.opaque() != nullptr && node.opaque()->domain != ml::domain;
      const Values outputs = is_unknown ? node.outputs() : Values();
      if (any_of(outputs, [](Value output) { return output && output.type() != Type(); })) {
        assume("an unknown op's results have the dtypes and ranks that the file declares", node.label());
      }
    });
  }

  [[nodiscard]] bool has_refusals() const { return !report_.refusals.empty(); }

  Report finish(const Legality& target) && {
    std::vector<Fate> fates(history().size(), {"dead", {}});
    std::map<std::string, std::size_t> unknown;
    std::map<std::string, std::size_t> without_reference;
    for_each_node_in(module_.main, [&](const AnyNode& node) {
      ++report_.ops_after[node.op_name()];
      const std::string_view fate = target.is_plugin(node) ? "plugin" : node.opaque() != nullptr ? "unknown" : "direct";
      if (fate == "unknown") ++unknown[node.op_name()];
      if (fate == "plugin" && !is_in(report_.plugins, node.op_name())) report_.plugins.push_back(node.op_name());
      const bool is_described = Access::data(node).descriptor->defaults != nullptr;
      if (fate == "direct" && is_described && !has_reference(node)) ++without_reference[node.op_name()];
      if (origin_of(node) != no_record) fates[origin_of(node)] = {fate, {}};
    });
    add_rewrites(fates);
    add_assumptions();
    if (!refuses_whole_result(report_)) report_.causes = by_cause(report_.obstacles);
    report_.host_causes = by_cause(host_obstacles_);

    std::map<std::tuple<std::string, std::string_view, std::string_view>, std::size_t> counts;
    for (const auto& [record, op] : sources_) {
      const RecordId source = history().first_source(record);
      const Fate fate = refused_.contains(source)   ? Fate{"unsupported", {}}
                        : on_host_.contains(source) ? Fate{"host", {}}
                                                    : fates[record];
      ++counts[{op, fate.first, fate.second}];
      report_.nodes.push_back({history()[source == no_record ? record : source].name, op, std::string(fate.first),
                               std::string(fate.second)});
    }
    for (const auto& [key, count] : counts) {
      report_.fates.push_back({std::get<0>(key), std::string(std::get<1>(key)), std::string(std::get<2>(key)), count});
    }
    if (!has_refusals()) warn_if_weights_grow();
    warn_of_listed_weights();
    warn_of_rule_failures();
    if (has_refusals()) return std::move(report_);
    for (const auto& [op, count] : without_reference)
      warn(cat(quote(op), " has no decomposition and stays as it is (", counted(count, "node"), ")"));
    for (const auto& [op, count] : unknown)
      warn(cat(quote(op), " is unknown and stays as it is (", counted(count, "node"), ")"));
    return std::move(report_);
  }

 private:
  using Fate = std::pair<std::string_view, std::string_view>;
  using Index = std::map<std::string, std::size_t>;

  [[nodiscard]] const History& history() const { return module_.context.history; }
  static RecordId origin_of(const AnyNode& node) { return Access::data(node).origin; }

  /// Nodes come in execution order, so an unknown op is met before those that it leaves without types. An obstacle
  /// without a detail holds for the op as such, whatever the types.
  void complete(Report::Obstacle& obstacle, const AnyNode& node) {
    const RecordId source = history().first_source(origin_of(node));
    obstacle.source = source != no_record ? history()[source].name : node.name();
    if (obstacle.cause.empty()) obstacle.cause = obstacle.reason;
    const auto is_untyped = [](Value x) {
      return x && (x.dtype() == DType::unknown || (x.type().kind == Type::Kind::tensor && !x.has_rank()));
    };
    if (has_met_unknown_op_ && !obstacle.detail.empty() && any_of(node.inputs(), is_untyped)) {
      obstacle.cause = "the types behind an unknown op are unknown too";
      obstacle.detail.clear();
    }
    has_met_unknown_op_ = has_met_unknown_op_ || obstacle.is_unknown_op;
  }

  static void add_finding(std::vector<Report::Finding>& findings, Index& index, const std::string& text,
                          std::string node) {
    const auto [entry, is_first] = index.try_emplace(text, findings.size());
    if (is_first) findings.push_back({text, {}});
    findings[entry->second].nodes.push_back(std::move(node));
  }

  /// A default of one number is more likely an option than a weight.
  void warn_of_listed_weights() {
    std::size_t count = 0;
    for (const Terminal& input : module_.main.input_terminals) count += input.default_value.size() > 1 ? 1U : 0U;
    if (count == 0) return;
    warn(cat("the model lists ", counted(count, "weight"), " among its inputs, where rules cannot use the values; ",
             "--freeze-initializers makes constants of such inputs"));
  }

  void warn_if_weights_grow() {
    constexpr std::size_t slack = std::size_t{1} << 16U;  // This leaves room for the tables of patterns.
    if (const std::size_t bytes = weight_bytes(module_.main);
        bytes > old_weight_bytes_ + (old_weight_bytes_ / 4) + slack)
      warn(cat("the weights grow from ", old_weight_bytes_, " to ", bytes, " bytes"));
  }

  void warn_of_rule_failures() {
    for (const auto& [rule, node, reason] : std::vector(module_.context.rule_failures)) {
      if (!rule.empty())
        warn(cat("a rewrite by ", printable(rule), " was dropped at ", node, ": ", reason));
      else if (const auto lasting = why_reference_fails(node))
        warn(*lasting);
    }
  }

  /// For the first node of this op, if any, whose reference decomposition fails even on its final inputs.
  [[nodiscard]] std::optional<std::string> why_reference_fails(const std::string& op) const {
    std::optional<std::string> found;
    for_each_node_in(module_.main, [&](const AnyNode& node) {
      const auto is_typed = [](Value input) { return !input || input.has_rank(); };
      if (found || node.op_name() != op || !all_of(node.inputs(), is_typed)) return;
      try {
        reference_as_module(node);
      } catch (const Error& error) {
        found = cat("the reference decomposition of ", node.label(), " fails: ", error.what());
      }
    });
    return found;
  }

  /// Those of rules, and those of the source nodes' shape rules.
  void add_assumptions() {
    for (RecordId id = 0; id < history().size(); ++id) {
      const RecordId source = history().first_source(id);
      for (const std::string& assumption : joined(history()[id].claims.statements(), history()[id].trusted)) {
        assume(assumption, source == no_record ? printable(history()[id].op)
                                               : printable(history()[source].op) + " " + quote(history()[source].name));
      }
    }
  }

  void add_rewrites(std::vector<Fate>& fates) {
    std::map<std::pair<Step, std::string_view>, Report::Rewrite> rewrites;
    for (RecordId id = first_record_; id < history().size(); ++id) {
      const Record& record = history()[id];
      if (record.step == Step::source) continue;
      Report::Rewrite& rewrite =
          rewrites.try_emplace({record.step, record.name}, Report::Rewrite{record.step, record.name}).first->second;
      ++rewrite.count;
      rewrite.unchecked = rewrite.unchecked || record.unchecked;
      for (const RecordId parent : record.parents) {
        if (fates[parent].first == "dead") fates[parent] = {to_string(record.step), record.name};
      }
    }
    for (auto& [key, rewrite] : rewrites) report_.rewrites.push_back(std::move(rewrite));
  }

  const Module& module_;
  RecordId first_record_;
  std::size_t old_weight_bytes_ = 0;
  Report report_;
  std::vector<std::pair<RecordId, std::string>> sources_;
  std::set<RecordId> refused_;
  std::set<RecordId> on_host_;
  std::vector<Report::Obstacle> host_obstacles_;
  bool has_met_unknown_op_ = false;
  std::map<std::string, std::string> why_wide_;
  Index refusal_index_;
  Index fallback_index_;
  Index assumption_index_;
};

}  // namespace opmap::detail
