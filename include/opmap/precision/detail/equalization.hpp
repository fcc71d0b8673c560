#pragma once

// A tensor has one scale for all of its channels, so the weak ones get few steps. Where weights with a scale for each
// channel lie on both sides, those can be raised at no cost.

#include <algorithm>
#include <cmath>

#include "opmap/lower/detail/rule_names.hpp"
#include "opmap/precision/detail/integer_products.hpp"
#include "opmap/precision/detail/samples.hpp"
#include "opmap/rewrite/detail/attempt.hpp"

namespace opmap::detail::precision {

/// depthwise(relu(conv(x, w, b)), v) = depthwise(relu(conv(x, k w, k b)), v / k), for a k above 0 on each channel
class ChannelEqualizer {
 public:
  explicit ChannelEqualizer(Module& module) : module_(module) {}

  void run(const Samples& samples) {
    std::vector<std::vector<NodeId>> chains;
    Calibration calibration;
    std::vector<Extent>& extents = calibration.extents[&module_.main];
    extents.resize(module_.main.value_limit());
    for (const AnyNode& node : Graph<>(module_.main).nodes()) {
      std::vector<NodeId> chain = chain_to(node);
      if (chain.empty()) continue;
      chains.push_back(std::move(chain));
      extents[node.input(0).id()].channel_axis = 1;
    }
    if (chains.empty()) return;
    Samples used = samples;
    drop_if(used, [](const Sample& sample) { return sample.is_held_out; });
    run_samples(used, [&](const Sample& sample) { return calibration.run(module_, sample.inputs); });
    for (const std::vector<NodeId>& chain : chains) {
      if (!module_.main.node(chain.back()).erased)
        equalize(chain, extents[AnyNode(module_.main, chain[0]).input(0).id()]);
    }
  }

 private:
  /// From the depthwise convolution back to the one before. Empty if the node ends no such chain.
  static std::vector<NodeId> chain_to(const AnyNode& node) {
    const auto has_weights = [](const AnyNode& conv) {
      return conv.is<ops::Conv>() && conv.output().dtype() == f32 && conv.input(1).is_constant() &&
             (!conv.input(2) || conv.input(2).is_constant());
    };
    if (!has_weights(node) || node.input(1).dim(1) != 1 || node.input(1).dim(0) != Node<ops::Conv>(node)->group)
      return {};
    std::vector<NodeId> chain{node.id()};
    for (Value x = node.input(0); x.producer() && has_one_reader(x); x = x.producer()->input(0)) {
      chain.push_back(x.producer()->id());
      if (has_weights(*x.producer())) return chain;
      if (!is_any<ops::LeakyRelu, ops::Relu>(*x.producer())) break;
    }
    return {};
  }

  /// Half of the way on a logarithmic scale, since a weak channel may be strong on other inputs.
  static Floats gains_for(const Extent& extent) {
    constexpr float most_gain = 16;
    Floats gains;
    for (const float reach : extent.reaches)
      gains.push_back(reach > 0 ? std::min(std::sqrt(static_cast<float>(extent.reach()) / reach), most_gain) : 1);
    return gains;
  }

  void equalize(const std::vector<NodeId>& chain, const Extent& extent) {
    if (!extent.is_finite || extent.reaches.empty()) return;
    const Floats gains = gains_for(extent);
    Store& store = module_.main;
    Attempt attempt(store, chain, {std::string(equalize_channels), Accuracy::rounding, Step::simplified});
    const auto refusal = attempt.build([&](BuilderBase& base) {
      Builder<AnyOp> b(base);
      const auto scaled = [&](const auto& op, Value w) {
        Ints shape(w.shape().size(), 1);
        shape[0] = std::ssize(gains);
        return b.compute(op, w, Tensor::of(f32, shape, gains));
      };
      const AnyNode first(store, chain.back()), last(store, chain[0]);
      Values inputs = first.inputs();
      for (std::size_t k = 1; k < inputs.size(); ++k) inputs[k] = scaled(ops::Mul{}, inputs[k]);
      Value y = b.like(first, inputs)[0];
      for (std::size_t k = chain.size() - 1; --k > 0;) y = integers::like_on(b, {store, chain[k]}, y);
      inputs = last.inputs();
      inputs[0] = y;
      inputs[1] = scaled(ops::Div{}, inputs[1]);
      return b.like(last, inputs);
    });
    if (!refusal) attempt.commit();
  }

  Module& module_;
};

}  // namespace opmap::detail::precision
