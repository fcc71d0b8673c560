#pragma once

#include <algorithm>
#include <unordered_map>

#include "opmap/eval/detail/evaluator.hpp"
#include "opmap/eval/evaluate.hpp"

namespace opmap::detail {

/// Computes the outputs of a graph one at a time, so that they need not all be alive at once.
class Evaluator::Stream {
 public:
  Stream(Graph<> graph, const std::vector<Tensor>& inputs)
      : graph_(std::move(graph)),
        evaluator_(&find_standard_kernel, standard_folding(), graph_.caps(), options_),
        frame_(evaluator_.enter(Access::store(graph_), main_inputs(graph_, inputs), {})),
        steps_(evaluator_.plan(frame_.store)) {
    for (std::size_t k = 0; k < steps_.size(); ++k) waiting_.emplace(steps_[k].node.id(), k);
  }
  Stream(const Stream&) = delete;
  Stream& operator=(const Stream&) = delete;
  ~Stream() = default;

  /// Runs what this output needs and has not run yet. Each output can be taken once.
  Tensor take(std::size_t output) {
    const ValueId id = frame_.store.output(output);
    for (const std::size_t k : claim_steps_for(id)) evaluator_.advance(frame_, steps_[k]);
    Datum datum = evaluator_.read(frame_, id);
    evaluator_.release(std::exchange(frame_.freed, 0));
    require_tensor(frame_.store, output, datum);
    return std::move(datum.tensor);
  }

 private:
  /// In the order of the schedule.
  std::vector<std::size_t> claim_steps_for(ValueId wanted) {
    std::vector<std::size_t> claimed;
    const auto claim = [&](ValueId id) {
      if (id == no_value) return;
      if (const auto step = waiting_.extract(frame_.store.value(id).producer)) claimed.push_back(step.mapped());
    };
    claim(wanted);
    for (std::size_t next = 0; next < claimed.size();) {
      for (const Operand operand : Access::data(steps_[claimed[next++]].node).operands) claim(operand.value);
    }
    std::sort(claimed.begin(), claimed.end());
    return claimed;
  }

  Graph<> graph_;
  EvalOptions options_;
  Evaluator evaluator_;
  Frame frame_;
  std::vector<Step> steps_;
  std::unordered_map<NodeId, std::size_t> waiting_;  ///< The places of the steps that have not run.
};

}  // namespace opmap::detail
