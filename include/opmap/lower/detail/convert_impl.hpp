#pragma once

#include "opmap/core/detail/dim_memo.hpp"
#include "opmap/lower/detail/pipeline.hpp"
#include "opmap/lower/detail/remedies.hpp"

namespace opmap::detail {

/// Converts `source` again with each of the `denied` assumptions, and with all of them, since some help only together.
inline std::vector<Report::Gain> weigh_assumptions(const Module& source, AssumptionSet denied,
                                                   const TargetTable& target, const ShippedRules& shipped,
                                                   ConvertOptions options, bool falls_back) {
  options.when_bound = nullptr;
  options.precision.request.start = nullptr;  // calibrating takes long, and no assumption bears on it
  const auto convert_with = [&](const Strings& names) {
    ConvertOptions bolder = options;
    bolder.rules.assumed = joined(bolder.rules.assumed, names);
    Module copy(source);
    std::vector<PartModule> parts;
    return Pipeline(copy, target, shipped, bolder, falls_back ? &parts : nullptr).run();
  };
  std::vector<Report::Gain> gains;
  for (const Assumption assumption : all_assumptions) {
    if (denied.contains(assumption)) gains.push_back({cat(assumption), std::string(statement_of(assumption))});
  }
  if (gains.empty()) return gains;
  gains.push_back({"all", ""});
  const Report plain = convert_with({});
  for (Report::Gain& gain : gains) {
    Report bolder;
    try {
      bolder = convert_with({gain.assumption});
    } catch (const Error&) {
      continue;  // The model contradicts the assumption, which then gains nothing.
    }
    gain.converts = !plain.refusals.empty() && bolder.refusals.empty();
    if (plain.refusals.empty() == bolder.refusals.empty())
      gain.nodes = static_cast<std::int64_t>(total_of(plain.ops_after) - total_of(bolder.ops_after));
  }
  drop_if(gains, [](const Report::Gain& gain) { return gain.nodes <= 0 && !gain.converts; });
  if (gains.size() == 2 && gains[0].nodes == gains[1].nodes && gains[0].converts == gains[1].converts) gains.pop_back();
  return gains;
}

OPMAP_COMPILED_ONCE Report convert_module(Module& module, TargetTable target, const ConvertOptions& options,
                                          std::vector<PartModule>* parts) {
  const ProgressScope scope(options.progress);
  const DimMemo memo;
  if (options.layout.add_to) options.layout.add_to(target);
  if (options.on_host && parts == nullptr) throw_invalid("only a partition can keep nodes on the host");
  target.on_host = options.on_host;
  const ShippedRules shipped = shipped_rules();
  add_shipped_patterns(target, shipped);
  const std::unique_ptr<Module> source = options.weighs_assumptions ? std::make_unique<Module>(module) : nullptr;
  Report report = Pipeline(module, target, shipped, options, parts).run();
  if (!report.causes.empty()) RemedySearch(module, target, shipped, options, parts != nullptr).explain(report);
  if (source)
    report.gains = weigh_assumptions(*source, module.context.denied, target, shipped, options, parts != nullptr);
  return report;
}

}  // namespace opmap::detail
