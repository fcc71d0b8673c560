#pragma once

// A typed graph as a list of oneDNN calls.

#include <stdexcept>
#include <vector>

#include "kernels.hpp"
#include "target.hpp"

namespace onednn {

class Program {
 public:
  explicit Program(const opmap::Graph<Cpu::op_set>& graph)
      : graph_(graph), buffers_({dnnl::engine::kind::cpu, 0}, graph.value_limit()), stream_(buffers_.engine()) {
    for (const Value input : graph.inputs()) {
      const bool is_read = !input.users().empty();
      if (is_read) buffers_.allocate(input);
      inputs_.push_back(is_read ? buffers_.view(input) : memory());
    }
    for (const auto& node : graph.nodes()) {
      node.visit(  // an op without a kernel does not compile
          [&](Node<ops::Reshape>) { buffers_.share(node.output(), node.input(0)); },
          [&]<class Op>(Node<Op> typed) {
            place_result(node);
            calls_.push_back(call_for(typed, buffers_));
          });
      for (const Value input : node.inputs()) {
        if (input && input.last_use() == node) buffers_.release(input);
      }
    }
  }

  /// Inputs go by position, and must have the graph's types.
  std::vector<Tensor> run(const std::vector<Tensor>& inputs) {
    const Values declared = graph_.inputs();
    for (std::size_t k = 0; k < declared.size(); ++k) {
      if (!inputs_[k]) continue;
      if (k >= inputs.size() || inputs[k].dtype() != f32 || inputs[k].shape() != sizes_of(declared[k]))
        throw std::invalid_argument("the input " + declared[k].label() + " must be " + to_string(declared[k].type()));
      Buffers::write(inputs[k], inputs_[k]);
    }
    for (const Call& call : calls_) call.primitive.execute(stream_, call.arguments);
    stream_.wait();

    std::vector<Tensor> outputs;
    for (const auto& [name, value] : graph_.outputs()) {
      // One that no node computes may have any type.
      const auto input =
          static_cast<std::size_t>(std::find(declared.begin(), declared.end(), value) - declared.begin());
      outputs.push_back(value.producer() ? read(value) : value.is_constant() ? value.constant() : inputs.at(input));
    }
    return outputs;
  }

  [[nodiscard]] std::size_t working_bytes() const { return buffers_.pooled_bytes(); }

 private:
  /// A layer adds to its residual in place, if it can.
  void place_result(const AnyNode& node) {
    const Value residual = node.is<Convolution>() || node.is<Product>() ? node.input(3) : none;
    if (buffers_.is_spent(residual, node))
      buffers_.share(node.output(), residual);
    else
      buffers_.allocate(node.output());
  }

  Tensor read(Value value) {
    return Tensor::make_bytes(f32, sizes_of(value), [&](std::span<std::byte> bytes) {
      std::memcpy(bytes.data(), buffers_.view(value).get_data_handle(), bytes.size());
    });
  }

  opmap::Graph<Cpu::op_set> graph_;
  Buffers buffers_;
  dnnl::stream stream_;
  std::vector<memory> inputs_;  ///< Empty for one that no node reads.
  std::vector<Call> calls_;
};

}  // namespace onednn
