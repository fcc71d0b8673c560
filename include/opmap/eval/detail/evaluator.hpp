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
#include "opmap/eval/detail/folding_budget.hpp"
#include "opmap/eval/detail/inputs.hpp"
#include "opmap/eval/detail/schedule.hpp"
#include "opmap/eval/options.hpp"
#include "opmap/graph/detail/reference.hpp"

namespace opmap::detail {

/// Gives the kernel of a standard op, or null.
using KernelLookup = KernelFn (*)(OpId id);

/// One run of a graph or of a node. After an error it is spent.
class Evaluator {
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

  /// A graph while it runs.
  struct Frame {
    const Store& store;
    std::vector<Slot> slots = std::vector<Slot>(store.value_limit());
    std::size_t freed = 0;  ///< The bytes that are released once the current node is done.
  };

 public:
  class Stream;
  Evaluator(KernelLookup lookup, const Folding& folding, const Caps& caps, const EvalOptions& options)
      : lookup_(lookup),
        folding_(&folding),
        max_bytes_(as_size(caps.max_memory)),
        max_trips_(caps.max_loop_trips),
        max_nesting_(caps.max_nesting),
        options_(options) {}

  std::vector<Tensor> run_graph(const Graph<>& graph, const std::vector<Tensor>& inputs) {
    const Store& store = Access::store(graph);
    const std::vector<Datum> outputs = run(store, main_inputs(graph, inputs), {});
    for (std::size_t k = 0; k < outputs.size(); ++k) require_tensor(store, k, outputs[k]);
    return tensors_of(outputs);
  }

  std::vector<Tensor> run_constant_node(const AnyNode& node) {
    std::vector<Datum> operands;
    for (const Value value : node.operands()) {
      const Tensor operand = value ? value.constant() : Tensor();
      const bool is_kept = operand && only(Work::selects, node) && TensorAccess::storage(operand).count_selection();
      operands.push_back({is_kept ? operand : operand.transient()});
    }
    std::vector<Datum> outputs(node.output_count());
    Step step = plan_step(node);
    depth_ = 1;
    is_folding_ = true;
    const FoldingAccount account(node);
    meter_ = account.meter();
    try {
      run_step(step, operands, outputs);
    } catch (const Error&) {
      account.settle(meter_);
      throw;
    }
    account.settle(meter_);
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
    is_looping_ = true;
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

  /// Finds every kernel before any runs.
  [[nodiscard]] std::vector<Step> plan(const Store& store) const {
    std::vector<Step> steps;
    for (const NodeId id : schedule_of(store)) steps.push_back(plan_step({store, id}));
    return steps;
  }

  std::vector<Step>& plan_in_loop(const Store& store) {
    const auto [entry, is_new] = loop_plans_.try_emplace(&store);
    if (is_new) entry->second = plan(store);
    return entry->second;
  }

  static std::vector<Datum> main_inputs(const Graph<>& graph, const std::vector<Tensor>& given) {
    if (!Access::store(graph).captures().empty()) throw_invalid("a subgraph that captures values cannot run alone");
    std::vector<Datum> inputs = checked_inputs(graph, given);
    for (Datum& input : inputs) input.tensor = input.tensor.transient();
    return inputs;
  }

  static void require_tensor(const Store& store, std::size_t output, const Datum& datum) {
    if (!datum.tensor) throw_unsupported("output ", quote(store.output_terminals[output].name), " is not a tensor");
  }

  /// What is computed or copied to read a weight goes after its last use, or else at the end of the loop.
  Tensor borrow(const ValueData& constant) {
    if (!is_looping_) return constant.constant.transient();
    const auto [entry, is_new] = loop_weights_.try_emplace(&constant);
    if (is_new) entry->second = constant.constant.transient();
    return entry->second;
  }

  static void write(Frame& frame, ValueId id, Datum datum, std::size_t bytes = 0) {
    const std::size_t uses = frame.store.value(id).uses.size();
    if (uses > 0) frame.slots[id] = {std::move(datum), uses, bytes};
  }

  Datum read(Frame& frame, ValueId id) {
    if (id == no_value) return {};
    Slot& slot = frame.slots[id];
    const ValueData& value = frame.store.value(id);
    if (value.role == ValueData::Role::constant && slot.uses_left == 0) write(frame, id, {borrow(value)});
    if (--slot.uses_left > 0) return slot.datum;
    frame.freed += slot.bytes;
    return std::exchange(slot.datum, {});
  }

  std::vector<Datum> read_operands(Frame& frame, const NodeData& node) {
    std::vector<Datum> operands;
    operands.reserve(node.operands.size());
    for (const Operand operand : node.operands) operands.push_back(read(frame, operand.value));
    return operands;
  }

  Frame enter(const Store& store, std::vector<Datum> inputs, std::span<const Datum> captures) {
    if (inputs.size() != store.inputs().size()) {
      throw_invalid("its subgraph has ", store.inputs().size(), " inputs, not ", inputs.size());
    }
    constexpr int room_for_references = 100;
    if (++depth_ > max_nesting_ + room_for_references)
      throw_unsupported("subgraphs and decompositions nest too deeply (max_nesting)");
    Frame frame{store};
    for (std::size_t k = 0; k < inputs.size(); ++k) write(frame, store.inputs()[k], std::move(inputs[k]));
    for (std::size_t k = 0; k < store.captures().size(); ++k) {
      Datum captured = captures[k];
      if (!is_looping_) captured.tensor = captured.tensor.transient();
      write(frame, store.captures()[k], std::move(captured));
    }
    return frame;
  }

  void advance(Frame& frame, Step& step) {
    const NodeData& node = Access::data(step.node);
    std::vector<Datum> operands = read_operands(frame, node);
    std::vector<Datum> outputs(node.outputs.size());
    const bool will_run_again = is_looping_;
    run_observed(step, operands, outputs);
    if (!will_run_again) step.references.clear();
    if (!will_run_again && is_looping_) leave_loop();
    release(std::exchange(frame.freed, 0));
    for (std::size_t k = 0; k < outputs.size(); ++k) {
      const ValueId id = node.outputs[k];
      if (id == no_value || frame.store.value(id).uses.empty()) continue;
      const std::size_t bytes = bytes_of(outputs[k]);
      blaming(step.node, [&] { hold(bytes); });
      write(frame, id, std::move(outputs[k]), bytes);
    }
  }

  void leave_loop() {
    is_looping_ = false;
    loop_weights_.clear();
    loop_plans_.clear();
  }

  std::vector<Datum> run(const Store& store, std::vector<Datum> inputs, std::span<const Datum> captures) {
    constexpr double steps_per_slot = 32;
    meter_.spend(steps_per_slot * store.value_limit());
    Frame frame = enter(store, std::move(inputs), captures);
    std::vector<Step> own_plan = is_looping_ ? std::vector<Step>() : plan(store);
    for (Step& step : is_looping_ ? plan_in_loop(store) : own_plan) advance(frame, step);
    std::vector<Datum> outputs = read_operands(frame, store.node(boundary));
    release(frame.freed);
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
      if (is_folding_) count_reading(step.node, operands);
      if (step.kernel == nullptr) {
        const Store& reference = reference_for(step, operands);
        outputs = run(reference, std::move(operands), {});
        return;
      }
      KernelCall call(step.node, operands, outputs, max_bytes_ - live_bytes_, meter_, *this);
      step.kernel(Access::data(step.node).op.get(), call);
      if (is_folding_) count_writing(step.node, outputs);
      for (std::size_t k = 0; k < outputs.size(); ++k) {
        const Value value = step.node.output(k);
        if (value && value.type().kind == Type::Kind::tensor && !outputs[k].tensor) {
          throw_unsupported("it gave no tensor for output ", k);
        }
      }
    });
  }

  void count_reading(const AnyNode& node, const std::vector<Datum>& operands) {
    constexpr double steps_per_node = 1000, steps_per_entry = 8;
    meter_.spend(steps_per_node);
    for (std::size_t k = 0; const Datum& operand : operands) {
      meter_.spend(steps_to_read(node, k++, operand.tensor));
      if (operand.sequence) meter_.spend(steps_per_entry * static_cast<double>(operand.sequence->size()));
    }
  }

  void count_writing(const AnyNode& node, const std::vector<Datum>& outputs) {
    for (const Datum& output : outputs) meter_.spend(passes_over_results(node) * steps_over(output.tensor));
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
  WorkMeter meter_;
  bool is_looping_ = false;  ///< The two below last until the outermost loop ends.
  std::unordered_map<const Store*, std::vector<Step>> loop_plans_;
  std::unordered_map<const ValueData*, Tensor> loop_weights_;
  std::size_t live_bytes_ = 0;
  std::uint64_t trips_ = 0;
  std::uint64_t random_calls_ = 0;
  int depth_ = 0;
  bool is_folding_ = false;
};

}  // namespace opmap::detail
