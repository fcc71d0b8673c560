#pragma once

// Sequences and optionals. A kernel owns its operands, so it may move from them.

#include <utility>
#include <vector>

#include "opmap/eval/detail/kernels/movement.hpp"

namespace opmap {
namespace detail::kernels {

inline std::vector<Tensor>& input_sequence(const KernelCall& call) {
  std::optional<std::vector<Tensor>>& sequence = call.operands()[0].sequence;
  if (!sequence) throw_invalid("input 0 is not a sequence");
  return *sequence;
}

inline void set_sequence(const KernelCall& call, std::vector<Tensor> sequence) {
  call.outputs()[0] = {.sequence = std::move(sequence)};
}

/// The element of the input sequence at the position in input 1, or else the last.
inline auto chosen_element(const KernelCall& call) {
  std::vector<Tensor>& sequence = input_sequence(call);
  const std::int64_t position = call.has_input(1) ? scalar_of(call.input(1), "position") : -1;
  return sequence.begin() + checked_index(position, std::ssize(sequence));
}

inline Tensor without_axis(const Tensor& x, std::size_t axis) {
  Ints shape = x.shape();
  shape.erase(shape.begin() + static_cast<std::ptrdiff_t>(axis));
  return x.reshaped(std::move(shape));
}

inline bool input_holds_something(const KernelCall& call) {
  return !call.operands().empty() && (call.operands()[0].tensor || call.operands()[0].sequence);
}

}  // namespace detail::kernels

template <>
struct Kernel<ops::SequenceEmpty> {
  static void apply(const ops::SequenceEmpty& /*op*/, KernelCall& call) { detail::kernels::set_sequence(call, {}); }
};

template <>
struct Kernel<ops::SequenceConstruct> {
  static void apply(const ops::SequenceConstruct& /*op*/, KernelCall& call) {
    detail::kernels::set_sequence(call, detail::kernels::all_inputs(call));
  }
};

template <>
struct Kernel<ops::SequenceLength> {
  static void apply(const ops::SequenceLength& /*op*/, KernelCall& call) {
    call.set_output(0, Tensor::of<std::size_t>(i64, {}, {detail::kernels::input_sequence(call).size()}));
  }
};

template <>
struct Kernel<ops::SequenceAt> {
  static void apply(const ops::SequenceAt& /*op*/, KernelCall& call) {
    call.set_output(0, *detail::kernels::chosen_element(call));
  }
};

template <>
struct Kernel<ops::SequenceErase> {
  static void apply(const ops::SequenceErase& /*op*/, KernelCall& call) {
    using namespace detail::kernels;
    input_sequence(call).erase(chosen_element(call));
    set_sequence(call, std::move(input_sequence(call)));
  }
};

template <>
struct Kernel<ops::SequenceInsert> {
  static void apply(const ops::SequenceInsert& /*op*/, KernelCall& call) {
    using namespace detail::kernels;
    std::vector<Tensor>& sequence = input_sequence(call);
    if (!sequence.empty()) require_same_dtype(sequence[0], call.input(1));
    const std::int64_t size = std::ssize(sequence);
    const std::int64_t position = call.has_input(2) ? scalar_of(call.input(2), "position") : size;
    sequence.insert(sequence.begin() + (position == size ? size : checked_index(position, size)), call.input(1));
    set_sequence(call, std::move(sequence));
  }
};

template <>
struct Kernel<ops::SplitToSequence> {
  static void apply(const ops::SplitToSequence& op, KernelCall& call) {
    using namespace detail::kernels;
    const Tensor& x = call.input(0);
    const std::size_t axis = checked_axis(op.axis, x.rank());
    Ints sizes = ints_or(call, 1, {1});
    if (!call.has_input(1) || call.input(1).rank() == 0) {
      const std::int64_t chunk = sizes[0];
      if (chunk <= 0) throw_invalid("it cannot split into parts of ", chunk);
      call.reserve(u8, {x.shape()[axis] / chunk, sizeof(Tensor)});
      sizes.assign(static_cast<std::size_t>(x.shape()[axis] / chunk), chunk);
      if (x.shape()[axis] % chunk != 0) sizes.push_back(x.shape()[axis] % chunk);
    }
    std::vector<Tensor> parts = split_into(x, axis, sizes);
    // ONNX's text ignores keepdims beside a split. PyTorch writes unbind with a scalar 1, and ONNX Runtime follows it.
    const bool unstacks = !call.has_input(1) || (call.input(1).rank() == 0 && call.input(1).at(0) == 1);
    if (unstacks && op.keepdims == 0) {
      for (Tensor& part : parts) part = without_axis(part, axis);
    }
    set_sequence(call, std::move(parts));
  }
};

template <>
struct Kernel<ops::ConcatFromSequence> {
  static void apply(const ops::ConcatFromSequence& op, KernelCall& call) {
    using namespace detail::kernels;
    const std::vector<Tensor>& parts = input_sequence(call);
    call.set_output(0, op.new_axis != 0 ? stacked(call, parts, op.axis) : joined(call, parts, op.axis));
  }
};

template <>
struct Kernel<ops::Optional> {
  static void apply(const ops::Optional& /*op*/, KernelCall& call) {
    if (call.has_input(0)) call.outputs()[0] = std::move(call.operands()[0]);
  }
};

template <>
struct Kernel<ops::OptionalHasElement> {
  static void apply(const ops::OptionalHasElement& /*op*/, KernelCall& call) {
    call.set_output(0, Tensor::scalar(boolean, detail::kernels::input_holds_something(call) ? 1 : 0));
  }
};

template <>
struct Kernel<ops::OptionalGetElement> {
  static void apply(const ops::OptionalGetElement& /*op*/, KernelCall& call) {
    if (!detail::kernels::input_holds_something(call)) throw_invalid("the optional is empty");
    call.outputs()[0] = std::move(call.operands()[0]);
  }
};

}  // namespace opmap
