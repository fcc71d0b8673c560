#pragma once

// The values of a run, layer by layer. Each is alive only from its own layer to the last one that reads it.

#include <algorithm>
#include <functional>
#include <unordered_map>

#include "opmap/eval/detail/stream.hpp"
#include "opmap/verify/detail/slice.hpp"

namespace opmap::detail::checking {

/// Gives one side's value of the pair with this index, or throws if the side does not run that far.
/// Ask for each pair once, in order.
using PairedValues = std::function<Tensor(std::size_t)>;

/// The evaluator computes each output of the graph only when it is asked for.
inline PairedValues streamed(const Graph<>& graph, const Tensors& inputs) {
  return [graph, inputs, stream = std::shared_ptr<Evaluator::Stream>()](std::size_t pair) mutable {
    if (!stream) stream = std::make_shared<Evaluator::Stream>(graph, inputs);
    return stream->take(pair);
  };
}

/// Holds the values that layers still have to read.
class LayerInputs {
 public:
  LayerInputs(const Store& store, const Tensors& inputs) {
    for (std::size_t k = 0; k < inputs.size(); ++k) held_[store.inputs()[k]] = inputs[k];
  }

  /// Call this for every layer before the run. Values that it is told of during the run must still be held.
  void will_read(std::size_t layer, const Cone& cone) {
    for (const ValueId id : cone.inputs) last_reader_[id] = std::max(last_reader_[id], layer);
  }

  /// Tells whether it has taken the value: one that is new, and that a layer will read.
  bool offer(ValueId id, const Tensor& tensor) {
    return last_reader_.contains(id) && held_.try_emplace(id, tensor).second;
  }

  /// The inputs of the layer, which it then holds only if a later layer reads them.
  Tensors take(std::size_t layer, const Cone& cone) {
    Tensors inputs;
    for (const ValueId id : cone.inputs) {
      inputs.push_back(held_.at(id));
      if (last_reader_.at(id) == layer) held_.erase(id);
    }
    return inputs;
  }

 private:
  std::unordered_map<ValueId, std::size_t> last_reader_;
  std::unordered_map<ValueId, Tensor> held_;
};

}  // namespace opmap::detail::checking
