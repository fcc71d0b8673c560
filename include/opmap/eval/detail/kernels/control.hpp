#pragma once

// Ops with subgraphs.

#include <algorithm>
#include <iterator>
#include <limits>
#include <utility>
#include <vector>

#include "opmap/eval/detail/evaluator.hpp"
#include "opmap/eval/detail/kernels/sequence.hpp"

namespace opmap {
namespace detail::kernels {

/// Runs a body again and again. Its first outputs become the next trip's state, and the others are collected.
class Trips {
 public:
  /// The body returns `hidden` more outputs than the node, ahead of the others.
  Trips(KernelCall& call, std::vector<Datum> initial_state, std::size_t hidden)
      : state(std::move(initial_state)), call_(call), hidden_(hidden) {
    const std::size_t count = Access::data(call.node()).bodies.at(0).store->output_count();
    if (count < state.size() || count != hidden + call.output_count()) {
      throw_invalid("its subgraph has ", count, " outputs, which do not fit its own inputs and outputs");
    }
    collected.resize(count - state.size());
  }
  Trips(const Trips&) = delete;
  Trips& operator=(const Trips&) = delete;
  ~Trips() { call_.evaluator().release(held_); }

  /// The body's inputs are `before`, the state, and `after`.
  void run(std::vector<Datum> before, std::vector<Datum> after) {
    call_.evaluator().count_trip();
    std::ranges::move(state, std::back_inserter(before));
    std::ranges::move(after, std::back_inserter(before));
    std::vector<Datum> outputs = call_.evaluator().run_body(call_, 0, std::move(before));
    for (std::size_t k = 0; k < state.size(); ++k) state[k] = std::move(outputs[k]);
    for (std::size_t k = 0; k < collected.size(); ++k) {
      Tensor& tensor = outputs[state.size() + k].tensor;
      if (!tensor) throw_invalid("output ", state.size() + k, " of its subgraph is not a tensor");
      const std::size_t bytes = sizeof(Tensor) + tensor.byte_size();
      held_ += bytes;
      call_.evaluator().hold(bytes);
      collected[k].push_back(std::move(tensor));
    }
  }

  /// Sets the node's outputs: the state, and then each collection, stacked along its axis.
  void finish(const Ints& axes) {
    std::vector<Datum> outputs(std::make_move_iterator(state.begin() + static_cast<std::ptrdiff_t>(hidden_)),
                               std::make_move_iterator(state.end()));
    for (std::size_t k = 0; k < collected.size(); ++k) {
      outputs.push_back(
          {collected[k].empty() ? of_no_trips(k, axes[k]) : stacked(call_, std::move(collected[k]), axes[k])});
    }
    std::ranges::move(outputs, call_.outputs().begin());
  }

  std::vector<Datum> state;
  std::vector<std::vector<Tensor>> collected;

 private:
  [[nodiscard]] Tensor of_no_trips(std::size_t index, std::int64_t axis) const {
    const Store& body = *Access::data(call_.node()).bodies[0].store;
    Type type = body.value(body.output(state.size() + index)).type;
    refine(type, body.output_terminals[state.size() + index].declared);
    if (type.dtype == DType::unknown) throw_unsupported("it makes no trips, and the dtype of an output is unknown");
    if (!type.shape) return filled(type.dtype, {0});
    SymbolSizes sizes;
    for (std::size_t k = 0; const Operand& operand : Access::data(call_.node()).operands) {
      const Tensor& tensor = call_.operands()[k++].tensor;
      if (tensor) sizes.learn(Access::store(call_.node()).value(operand.value).type, tensor);
    }
    // A size that only running the body would tell is 0, as in ONNX Runtime.
    Ints shape;
    for (const Dim& dim : *type.shape) shape.push_back(sizes.size_of(dim).value_or(0));
    shape.insert(shape.begin() + static_cast<std::ptrdiff_t>(checked_axis(axis, shape.size() + 1)), 0);
    return filled(type.dtype, shape);
  }

  KernelCall& call_;
  std::size_t hidden_;
  std::size_t held_ = 0;
};

inline bool is_true(const Datum& condition) {
  if (!condition.tensor) throw_invalid("the condition is not a tensor");
  return scalar_of<bool>(condition.tensor, "the condition");
}

/// A Loop's body may declare its trip number or its condition as a list of one.
inline Tensor as_body_declares(const KernelCall& call, std::size_t input, const Tensor& scalar) {
  const std::vector<Terminal>& inputs = Access::data(call.node()).bodies.at(0).store->input_terminals;
  const bool is_list =
      input < inputs.size() && inputs[input].declared.shape && inputs[input].declared.shape->size() == 1;
  return scalar.reshaped(is_list ? Ints{1} : Ints{});
}

/// An attribute with one entry for each of `count` values; zeros by default.
inline Ints one_each(const std::optional<Ints>& list, std::size_t count, std::string_view name) {
  if (list && list->size() != count) throw_invalid(name, " needs ", count, " entries, not ", list->size());
  return list.value_or(Ints(count));
}

}  // namespace detail::kernels

template <>
struct Kernel<ops::If> {
  static void apply(const ops::If& /*op*/, KernelCall& call) {
    std::vector<detail::Datum> outputs =
        call.evaluator().run_body(call, detail::kernels::is_true(call.operands()[0]) ? 0 : 1, {});
    if (outputs.size() != call.output_count()) {
      throw_invalid("its branch has ", outputs.size(), " outputs, not ", call.output_count());
    }
    std::ranges::move(outputs, call.outputs().begin());
  }
};

template <>
struct Kernel<ops::Loop> {
  static void apply(const ops::Loop& /*op*/, KernelCall& call) {
    using namespace detail::kernels;
    const std::int64_t limit =
        call.has_input(0) ? scalar_of(call.input(0), "M") : std::numeric_limits<std::int64_t>::max();
    std::vector<detail::Datum> state{{call.has_input(1) ? call.input(1) : Tensor::scalar(boolean, 1)}};
    for (std::size_t k = 2; k < call.input_count(); ++k) state.push_back(call.operands()[k]);
    Trips trips(call, std::move(state), 1);
    std::int64_t trip = 0;
    for (; trip < limit && is_true(trips.state[0]); ++trip) {
      trips.state[0].tensor = as_body_declares(call, 1, trips.state[0].tensor);
      trips.run({{as_body_declares(call, 0, Tensor::list({trip}))}}, {});
    }
    if (trip < limit && !call.has_input(1)) {
      throw_unsupported("runtimes differ on whether the body can end a loop that has no condition input");
    }
    trips.finish(Ints(trips.collected.size()));
  }
};

template <>
struct Kernel<ops::Scan> {
  static void apply(const ops::Scan& op, KernelCall& call) {
    using namespace detail::kernels;
    const auto count = static_cast<std::size_t>(op.num_scan_inputs);
    if (count == 0 || count > call.input_count()) throw_invalid("it cannot scan ", op.num_scan_inputs, " inputs");
    const std::span<detail::Datum> state = call.operands().first(call.input_count() - count);
    Trips trips(call, {state.begin(), state.end()}, 0);
    const Ints axes = one_each(op.scan_input_axes, count, "scan_input_axes");
    const Ints backwards = one_each(op.scan_input_directions, count, "scan_input_directions");
    const auto input = [&](std::size_t k) -> const Tensor& { return call.input(state.size() + k); };
    const auto axis = [&](std::size_t k) { return checked_axis(axes[k], input(k).rank()); };
    const std::int64_t length = input(0).shape()[axis(0)];
    for (std::size_t k = 1; k < count; ++k) {
      if (input(k).shape()[axis(k)] != length) throw_invalid("its scanned inputs differ in length");
    }
    for (std::int64_t trip = 0; trip < length; ++trip) {
      std::vector<detail::Datum> slices;
      for (std::size_t k = 0; k < count; ++k) {
        const std::int64_t position = backwards[k] != 0 ? length - 1 - trip : trip;
        slices.push_back({without_axis(sliced(input(k), axis(k), position, 1), axis(k))});
      }
      trips.run({}, std::move(slices));
    }
    const Ints prepends = one_each(op.scan_output_directions, trips.collected.size(), "scan_output_directions");
    for (std::size_t k = 0; k < prepends.size(); ++k) {
      if (prepends[k] != 0) std::ranges::reverse(trips.collected[k]);
    }
    trips.finish(one_each(op.scan_output_axes, trips.collected.size(), "scan_output_axes"));
  }
};

template <>
struct Kernel<ops::SequenceMap> {
  static void apply(const ops::SequenceMap& /*op*/, KernelCall& call) {
    using namespace detail::kernels;
    const std::span<const detail::Datum> inputs = call.operands().first(call.input_count());
    const std::size_t length = input_sequence(call).size();
    for (const detail::Datum& input : inputs) {
      if (input.sequence && input.sequence->size() != length) throw_invalid("its sequences differ in length");
    }
    Trips trips(call, {}, 0);
    for (std::size_t trip = 0; trip < length; ++trip) {
      std::vector<detail::Datum> elements;
      for (const detail::Datum& input : inputs)
        elements.push_back({input.sequence ? (*input.sequence)[trip] : input.tensor});
      trips.run(std::move(elements), {});
    }
    for (std::size_t k = 0; k < call.output_count(); ++k)
      call.outputs()[k] = {.sequence = std::move(trips.collected[k])};
  }
};

}  // namespace opmap
