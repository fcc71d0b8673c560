#pragma once

#include "opmap/layout/detail/site.hpp"
#include "opmap/lower/detail/fallback.hpp"
#include "opmap/lower/detail/optimizer.hpp"
#include "opmap/lower/options.hpp"

namespace opmap::detail {

/// What a step over the whole graph works with. It changes the graph only by Attempts.
struct PassState {
  Module& module;
  const TargetTable& target;
  const ConvertOptions& options;
  int opset;
  Legalizer& legalizer;
  Optimizer& optimizer;
  Reporter& reporter;

  /// Lets the choice of layouts ask what the target takes.
  [[nodiscard]] layouts::Device device() const {
    const auto why_illegal = [this](const AnyNode& node) -> std::optional<std::string> {
      if (node.body_count() > 0 && place_of(legalizer, node) == Place::host) return "it runs on the host";
      return legalizer.why_unsupported(node);
    };
    return {why_illegal, {}, RuleInfo{std::string(layouts::choose_layout_rule)}.is_enabled(options.rules)};
  }
};

/// Lowers the precision of one model.
class PrecisionPass {
 public:
  virtual ~PrecisionPass() = default;

  /// On the simplified and fused graph.
  virtual void before_lowering(PassState& context) = 0;
  /// Ahead of the target's own rules, which thus see the dtypes that their ops would get.
  virtual void after_lowering(PassState& context) = 0;
  /// When no other rewrite is to come.
  virtual void finish(PassState& context) = 0;
  /// On the finished graph, if all of its nodes are legal. Reports the error of the outputs, and may refuse the result.
  virtual void measure(PassState& context) = 0;
};

}  // namespace opmap::detail
