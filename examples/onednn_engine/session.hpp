#pragma once

// The engine's interface.

#include <functional>
#include <vector>

#include "opmap/lower/report.hpp"
#include "opmap/rewrite/rule.hpp"

namespace onednn {

/// A model, prepared for inputs of certain shapes. What oneDNN cannot run goes to opmap's reference evaluator.
/// One thread at a time may run it.
class Session {
 public:
  using Tensors = std::vector<opmap::Tensor>;

  struct Part {
    opmap::Graph<> graph;
    bool on_onednn = false;
    std::function<Tensors(const Tensors&)> run;
  };

  /// `example` fixes the model's dynamic sizes. Inputs go by position; one that is absent takes its default.
  Session(opmap::Graph<> model, const Tensors& example, const opmap::RuleOptions& rules = {});

  /// The inputs must have the example's types.
  Tensors run(const Tensors& inputs);

  [[nodiscard]] const std::vector<Part>& parts() const { return parts_; }
  [[nodiscard]] const opmap::Report& report() const { return report_; }

 private:
  opmap::Graph<> model_;
  std::vector<Part> parts_;
  opmap::Report report_;
};

}  // namespace onednn
