#pragma once

#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "opmap/graph/graph.hpp"

namespace opmap {

/// An op's reference kernel:
///
///     static void apply(const Op& op, KernelCall& call);
///
/// An op that has a reference decomposition needs none.
template <class Op>
struct Kernel {};

namespace detail {
/// What a value holds while a graph runs: a tensor, a sequence, or nothing (a gap or an empty optional).
struct Datum {
  Tensor tensor{};
  std::optional<std::vector<Tensor>> sequence{};
};

class Evaluator;
}  // namespace detail

/// What a kernel reads and writes. It reports bad input by throwing Error; the node is added to the message.
class KernelCall {
 public:
  KernelCall(const AnyNode& node, std::span<detail::Datum> operands, std::span<detail::Datum> outputs,
             std::size_t max_bytes, detail::WorkMeter& meter, detail::Evaluator& evaluator)
      : node_(node),
        operands_(operands),
        outputs_(outputs),
        max_bytes_(max_bytes),
        meter_(&meter),
        evaluator_(&evaluator) {}

  [[nodiscard]] const AnyNode& node() const { return node_; }
  [[nodiscard]] std::size_t input_count() const { return node_.input_count(); }
  [[nodiscard]] std::size_t output_count() const { return outputs_.size(); }
  [[nodiscard, gnu::noinline]] bool has_input(std::size_t index) const { return static_cast<bool>(node_.input(index)); }
  [[nodiscard]] bool has_output(std::size_t index) const { return static_cast<bool>(node_.output(index)); }

  [[nodiscard, gnu::noinline]] const Tensor& input(std::size_t index) const {
    if (!has_input(index) || !operands_[index].tensor) throw_invalid("input ", index, " is not a tensor");
    return operands_[index].tensor;
  }

  /// Setting an output that the node lacks does no harm.
  [[gnu::noinline]] void set_output(std::size_t index, Tensor tensor) {
    if (index < outputs_.size()) outputs_[index] = {.tensor = std::move(tensor)};
  }

  /// Call this before allocating anything larger than the inputs. It throws past the evaluator's memory limit.
  [[gnu::noinline]] void reserve(DType dtype, const Ints& shape) const {
    const std::size_t bytes = byte_count(dtype, element_count(shape));
    if (bytes > max_bytes_)
      throw_unsupported(dtype, shape, " takes ", bytes, " bytes, over the limit of ", max_bytes_, " (max_memory)");
    spend(element_count(shape), detail::WorkMeter::steps_per_element);
  }

  /// Call this before work that grows faster than the inputs and results: the product of the factors, in steps of
  /// about a nanosecond. It throws where constant folding would go past its limit.
  template <class... Numbers>
  void spend(Numbers... factors) const {
    meter_->spend((static_cast<double>(factors) * ...));
  }

  // For sequences and control flow. The operands are the inputs, then the captures.
  [[nodiscard]] std::span<detail::Datum> operands() const { return operands_; }
  [[nodiscard]] std::span<detail::Datum> outputs() const { return outputs_; }
  [[nodiscard]] detail::Evaluator& evaluator() const { return *evaluator_; }

 private:
  AnyNode node_;
  std::span<detail::Datum> operands_;
  std::span<detail::Datum> outputs_;
  std::size_t max_bytes_;
  detail::WorkMeter* meter_;
  detail::Evaluator* evaluator_;
};

}  // namespace opmap
