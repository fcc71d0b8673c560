#pragma once

#include <chrono>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <unordered_map>
#include <utility>
#include <vector>

#include "opmap/core/progress.hpp"
#include "opmap/eval/detail/inputs.hpp"
#include "opmap/eval/options.hpp"
#include "opmap/graph/detail/reference.hpp"

namespace opmap::detail {

/// Gives the kernel of a standard op, or null.
using KernelLookup = KernelFn (*)(OpId id);

/// One run of a graph or of a node. After an error it is spent.
class Evaluator {
 public:
  Evaluator(KernelLookup lookup, const Folding& folding, const Caps& caps, const EvalOptions& options)
      : lookup_(lookup),
        folding_(&folding),
        max_bytes_(as_size(caps.max_memory)),
        max_trips_(caps.max_loop_trips),
        max_nesting_(caps.max_nesting),
        options_(options) {}

  std::vector<Tensor> run_graph(const Graph<>& graph, const std::vector<Tensor>& inputs) {
    const Store& store = Access::store(graph);
    if (!store.captures().empty()) throw_invalid("a subgraph that captures values cannot run alone");
    std::vector<Datum> outputs = run(store, checked_inputs(graph, inputs), {});
    for (std::size_t k = 0; k < outputs.size(); ++k) {
      if (!outputs[k].tensor) throw_unsupported("output ", quote(store.output_terminals[k].name), " is not a tensor");
    }
    return tensors_of(outputs);
  }

  std::vector<Tensor> run_constant_node(const AnyNode& node) {
    const NodeData& data = Access::data(node);
    std::vector<Datum> operands(data.operands.size());
    for (std::size_t k = 0; k < operands.size(); ++k) {
      if (const Value value{Access::store(node), data.operands[k].value}) operands[k].tensor = value.constant();
    }
    std::vector<Datum> outputs(data.outputs.size());
    Step step = plan_step(node);
    depth_ = 1;
    is_folding_ = true;
    run_step(step, operands, outputs);
    for (std::size_t k = 0; k < outputs.size(); ++k) {
      if (!node.output(k)) outputs[k] = {};
      if (node.output(k) && !outputs[k].tensor) throw_unsupported(node.label(), ": result ", k, " is not a tensor");
    }
    return tensors_of(outputs);
  }

  /// Runs a subgraph of the node that `call` is for.
  std::vector<Datum> run_body(const KernelCall& call, std::size_t index, std::vector<Datum> inputs) {
    const BodyData& body = Access::data(call.node()).bodies.at(index);
    return run(*body.store, std::move(inputs), call.operands().subspan(body.first_capture));
  }

  /// A kernel calls this before each trip of a loop.
  void count_trip() {
    if (++trips_ > max_trips_) {
      throw_unsupported("the loops take more than the limit of ", max_trips_, " trips (max_loop_trips)");
    }
  }

  /// Counts memory that a kernel keeps across trips, until it is released.
  void hold(std::size_t bytes) {
    live_bytes_ += bytes;
    if (live_bytes_ > max_bytes_) {
      throw_unsupported("the results alive take ", live_bytes_, " bytes, over the limit of ", max_bytes_,
                        " (max_memory)");
    }
  }
  void release(std::size_t bytes) { live_bytes_ -= bytes; }

  /// Whether the results will be stored in a model, and so must be what any runtime would give.
  [[nodiscard]] bool is_folding() const { return is_folding_; }

  /// Differs on every call.
  std::uint64_t next_seed() {
    if (is_folding_) throw_unsupported("its result is random, so it is no constant");
    return hash_text(cat(options_.seed, ' ', ++random_calls_));
  }

  /// The kernel that a node runs by, or null.
  static KernelFn kernel_of(const AnyNode& node, KernelLookup lookup) {
    const OpDescriptor& descriptor = *Access::data(node).descriptor;
    return descriptor.schema->standard_index >= 0 ? lookup(descriptor.id) : descriptor.kernel;
  }

 private:
  struct Step {
    AnyNode node;
    KernelFn kernel;
    std::map<std::string, std::shared_ptr<const Module>> references{};  ///< Without a kernel: by the operands' types.
  };

  /// A value while its graph runs.
  struct Slot {
    Datum datum{};
    std::size_t uses_left = 0;
    std::size_t bytes = 0;
  };

  static std::vector<Tensor> tensors_of(std::span<const Datum> data) {
    std::vector<Tensor> tensors;
    tensors.reserve(data.size());
    for (const Datum& datum : data) tensors.push_back(datum.tensor);
    return tensors;
  }

  static std::size_t bytes_of(const Datum& datum) {
    const auto of_tensor = [](const Tensor& tensor) { return tensor.byte_size() + tensor.strings().size_bytes(); };
    std::size_t bytes = of_tensor(datum.tensor);
    if (datum.sequence) {
      for (const Tensor& tensor : *datum.sequence) bytes += sizeof(Tensor) + of_tensor(tensor);
    }
    return bytes;
  }

  [[nodiscard]] Step plan_step(const AnyNode& node) const {
    const KernelFn kernel = kernel_of(node, lookup_);
    if (kernel != nullptr || has_reference(node)) return {node, kernel};
    if (const OpaqueOp* opaque = node.opaque()) {
      throw_unsupported(node.label(), ": it has no kernel: ", opaque->why.empty() ? "the op is unknown" : opaque->why);
    }
    throw_unsupported(node.label(), ": it has no kernel",
                      node.schema().standard_index >= 0 ? "" : " and no reference decomposition");
  }

  /// Finds every kernel before any runs, and only once for a loop's body.
  std::vector<Step>& plan(const Store& store) {
    const auto [entry, is_new] = plans_.try_emplace(&store);
    if (is_new) {
      for (const NodeId id : store.node_ids()) entry->second.push_back(plan_step({store, id}));
    }
    return entry->second;
  }

  std::vector<Datum> run(const Store& store, std::vector<Datum> inputs, std::span<const Datum> captures) {
    if (inputs.size() != store.inputs().size()) {
      throw_invalid("its subgraph has ", store.inputs().size(), " inputs, not ", inputs.size());
    }
    constexpr int room_for_references = 100;
    if (++depth_ > max_nesting_ + room_for_references)
      throw_unsupported("subgraphs and decompositions nest too deeply (max_nesting)");
    std::vector<Slot> slots(store.value_limit());
    const auto write = [&](ValueId id, Datum datum, std::size_t bytes) {
      if (id == no_value || store.value(id).uses.empty()) return;
      slots[id] = {std::move(datum), store.value(id).uses.size(), bytes};
    };
    std::size_t freed = 0;
    const auto read = [&](const NodeData& node) {
      std::vector<Datum> operands(node.operands.size());
      for (std::size_t k = 0; k < operands.size(); ++k) {
        const ValueId id = node.operands[k].value;
        if (id == no_value) continue;
        if (store.value(id).role == ValueData::Role::constant) {
          operands[k].tensor = store.value(id).constant;
        } else if (--slots[id].uses_left > 0) {
          operands[k] = slots[id].datum;
        } else {
          operands[k] = std::exchange(slots[id].datum, {});
          freed += slots[id].bytes;
        }
      }
      return operands;
    };
    for (std::size_t k = 0; k < inputs.size(); ++k) write(store.inputs()[k], std::move(inputs[k]), 0);
    for (std::size_t k = 0; k < store.captures().size(); ++k) write(store.captures()[k], captures[k], 0);

    for (Step& step : plan(store)) {
      const NodeData& node = Access::data(step.node);
      std::vector<Datum> operands = read(node);
      std::vector<Datum> outputs(node.outputs.size());
      run_observed(step, operands, outputs);
      release(std::exchange(freed, 0));
      for (std::size_t k = 0; k < outputs.size(); ++k) {
        const ValueId id = node.outputs[k];
        if (id == no_value || store.value(id).uses.empty()) continue;
        const std::size_t bytes = bytes_of(outputs[k]);
        blaming(step.node, [&] { hold(bytes); });
        write(id, std::move(outputs[k]), bytes);
      }
    }
    std::vector<Datum> outputs = read(store.node(boundary));
    release(freed);
    --depth_;
    return outputs;
  }

  /// A reference decomposition may need a rank or a size that was open before the run, so it is built for these
  /// operands.
  const Store& reference_for(Step& step, const std::vector<Datum>& operands) const {
    const Values inputs = step.node.operands();
    std::vector<Type> types;
    for (std::size_t k = 0; k < inputs.size(); ++k) {
      types.push_back(operands[k].tensor ? Type(operands[k].tensor) : inputs[k] ? inputs[k].type() : Type());
    }
    std::shared_ptr<const Module>& reference = step.references[cat(types)];
    if (reference) return reference->main;

    Module alone;
    alone.context = Access::store(step.node).context().for_excerpt();
    alone.context.folding = folding_;
    reference = reference_as_module({alone.main, add_stand_in(step.node, alone.main, types)});
    return reference->main;
  }

  void run_observed(Step& step, std::vector<Datum>& operands, std::vector<Datum>& outputs) {
    ProgressScope::go_on();
    if (!options_.observer || depth_ > 1) return run_step(step, operands, outputs);
    const auto start = std::chrono::steady_clock::now();
    run_step(step, operands, outputs);
    const std::chrono::duration<double> taken = std::chrono::steady_clock::now() - start;
    std::vector<Tensor> results = tensors_of(outputs);
    for (std::size_t k = 0; k < results.size(); ++k) {
      if (!step.node.output(k)) results[k] = {};
    }
    options_.observer(step.node, results, taken.count());
  }

  void run_step(Step& step, std::vector<Datum>& operands, std::vector<Datum>& outputs) {
    blaming(step.node, [&] {
      if (step.kernel == nullptr) {
        const Store& reference = reference_for(step, operands);
        outputs = run(reference, std::move(operands), {});
        return;
      }
      KernelCall call(step.node, operands, outputs, max_bytes_ - live_bytes_, *this);
      step.kernel(Access::data(step.node).op.get(), call);
      for (std::size_t k = 0; k < outputs.size(); ++k) {
        const Value value = step.node.output(k);
        if (value && value.type().kind == Type::Kind::tensor && !outputs[k].tensor) {
          throw_unsupported("it gave no tensor for output ", k);
        }
      }
    });
  }

  /// The graph and its inputs were accepted, so any Error now is `unsupported`. A lack of memory stays
  /// std::bad_alloc, so that no caller takes it for a reason to do something else.
  template <class Action>
  static void blaming(const AnyNode& node, const Action& action) {
    try {
      action();
    } catch (const Error& error) {
      throw_unsupported(node.label(), ": ", error.what());
    }
  }

  KernelLookup lookup_;
  const Folding* folding_;
  std::size_t max_bytes_;
  std::uint64_t max_trips_;
  int max_nesting_;
  const EvalOptions& options_;
  std::unordered_map<const Store*, std::vector<Step>> plans_;
  std::size_t live_bytes_ = 0;
  std::uint64_t trips_ = 0;
  std::uint64_t random_calls_ = 0;
  int depth_ = 0;
  bool is_folding_ = false;
};

}  // namespace opmap::detail
