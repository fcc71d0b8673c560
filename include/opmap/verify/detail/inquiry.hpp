#pragma once

// What the levels of a verification share.

#include <optional>
#include <set>
#include <string>
#include <unordered_set>
#include <utility>
#include <vector>

#include "opmap/verify/convert_function.hpp"
#include "opmap/verify/detail/blame.hpp"
#include "opmap/verify/detail/exemptions.hpp"
#include "opmap/verify/detail/pairing.hpp"

namespace opmap::detail::checking {

/// How the result was made, if that is known.
struct Conversions {
  Graph<> source;
  const ConvertFunction& convert;
  const ConvertOptions& options;
};

struct Inquiry {
  Pairing pairing;
  const VerifyOptions& options;
  const Conversions* recipe;
  Strings approximate_rules = recipe != nullptr ? recipe->options.rules.allowed : Strings();

  Verification found{};
  std::set<std::string> unchecked{};
  std::set<std::string> warnings{};
  std::unordered_set<ValueId> namesakes{};  ///< Values of the reference whose partners turned out to be none.

  [[nodiscard]] std::optional<Culprit> audit(const Graph<>& source, ConvertOptions conversion,
                                             Auditor::Brief brief) const {
    ProgressScope::begin("blame");
    Auditor auditor(std::move(brief), options, approximate_rules);
    conversion.when_bound = [&](Module& module) { auditor.watch(module); };
    recipe->convert(source, conversion);
    return auditor.culprit();
  }

  /// Starts with the rewrites of the `sources`.
  [[nodiscard]] std::optional<Culprit> audit_whole(const Tensors& inputs, std::vector<RecordId> sources) const {
    const bool is_narrowed = !sources.empty();
    std::optional<Culprit> culprit = audit(recipe->source, recipe->options, {inputs, std::move(sources)});
    if (!culprit && is_narrowed) return audit(recipe->source, recipe->options, {inputs});
    return culprit;
  }

  /// Whether the culprit's assumptions excuse it on boundary inputs that break these. If so, it warns.
  bool excuses(const std::optional<Culprit>& culprit, const Assumptions& broken, const std::string& inputs) {
    if (!culprit || !culprit->claims.excuse(broken)) return false;
    warnings.insert(cat(printable(culprit->rule), " is off on ", inputs,
                        ", as it assumes: ", join(culprit->claims.statements(), "; ")));
    return true;
  }

  void accuse(std::optional<Culprit> culprit) {
    Verification::Fault& fault = *found.fault;
    if (!culprit) {
      fault.detail += options.result.run
                          ? "\n  by the reference evaluator every rewrite is right, so look at the engine"
                          : "\n  no single rewrite is off by more than rounding";
      return;
    }
    fault.rule = culprit->rule;
    if (culprit->detail != fault.detail) fault.detail += "\n  at the rewrite itself, " + culprit->detail;
    for (const std::string& assumption : culprit->claims.statements()) fault.detail += "\n  it assumes: " + assumption;
    fault.minimal = std::move(culprit->minimal);
    fault.rewritten = std::move(culprit->rewritten);
  }
};

}  // namespace opmap::detail::checking
