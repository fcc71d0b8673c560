#pragma once

#include "opmap/lower/detail/optimizer.hpp"
#include "opmap/lower/options.hpp"

namespace opmap::detail {

/// What a step over the whole graph works with. It changes the graph only by Attempts.
struct PassContext {
  Module& module;
  const TargetTable& target;
  const ConvertOptions& options;
  int opset;
  Lowering& lowering;
  Optimizer& optimizer;
  Reporter& reporter;
};

/// Lowers the precision of one model.
class PrecisionPass {
 public:
  virtual ~PrecisionPass() = default;

  /// On the simplified and fused graph.
  virtual void before_lowering(PassContext& context) = 0;
  /// Ahead of the target's own rules, which thus see the dtypes that their ops would get.
  virtual void after_lowering(PassContext& context) = 0;
  /// When no other rewrite is to come.
  virtual void finish(PassContext& context) = 0;
  /// On the finished graph, if all of its nodes are legal. Reports the error of the outputs, and may refuse the result.
  virtual void measure(PassContext& context) = 0;
};

}  // namespace opmap::detail
