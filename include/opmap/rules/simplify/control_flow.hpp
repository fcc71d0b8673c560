#pragma once

#include <algorithm>

#include "opmap/rewrite/language.hpp"
#include "opmap/rules/simplify/unrolling.hpp"

namespace opmap::rules {

/// if(true, f, g) = f, and if(false, f, g) = g
struct InlineKnownBranch {
  static constexpr auto pattern = is<ops::If, "if">(constant<"condition">);
  static constexpr auto accuracy = Accuracy::exact;
  using emits = AnyOp;

  static Replacement apply(Builder<emits>& b, const auto& match) {
    const Value condition = get<"condition">(match);
    if (condition.constant().size() != 1) return refuse("the condition is not one element");
    return BodyInliner(b, get<"if">(match), is_constant_true(condition) ? 0 : 1).run({});
  }
};

/// loop(n, f, x) = f(n - 1, ... f(1, f(0, x))), for a small constant n
struct UnrollShortLoop {
  static constexpr auto pattern = is<ops::Loop, "loop">(constant<"trips">);
  static constexpr auto accuracy = Accuracy::exact;
  using emits = AnyOp;

  static constexpr std::int64_t max_trips = 8;
  static constexpr std::int64_t max_nodes = 128;

  static Replacement apply(Builder<emits>& b, const auto& match) {
    return unrolled_loop(b, get<"loop">(match), max_trips, max_nodes);
  }
};

/// concat_from_sequence([x, y, ...]) = concat(x, y, ...), for a sequence built by appending
struct ConcatKnownSequence {
  static constexpr auto pattern = is<ops::ConcatFromSequence, "concat">(var<"sequence">);
  static constexpr auto accuracy = Accuracy::exact;
  using emits = OpSet<ops::Concat, ops::Unsqueeze>;

  static constexpr std::size_t max_shared_length = 64;

  static Replacement apply(Builder<emits>& b, const auto& match) {
    const Node<ops::ConcatFromSequence> concat = get<"concat">(match);
    std::optional<AnyNode> maker = concat.input(0).producer();
    Values parts;
    for (; maker && maker->is<ops::SequenceInsert>() && !maker->input(2); maker = maker->input(0).producer()) {
      if (parts.size() >= max_shared_length && maker->output().use_count() > 1)
        return refuse("a long sequence is also read elsewhere");
      parts.push_back(maker->input(1));
    }
    if (!maker || !(maker->is<ops::SequenceConstruct>() || (maker->is<ops::SequenceEmpty>() && !parts.empty())))
      return refuse("the sequence is not built by appending");
    for (std::size_t k = maker->input_count(); k-- > 0;) parts.push_back(maker->input(k));
    std::reverse(parts.begin(), parts.end());
    for (Value& part : parts) part = concat->new_axis != 0 ? b(ops::Unsqueeze{}, part, Ints{concat->axis}) : part;
    return b(ops::Concat{.axis = concat->axis}, parts);
  }
};

/// [x, y, ...][1] = y, and split_to_sequence(x, sizes)[k] = x[start:end]
struct PickFromKnownSequence {
  static constexpr auto pattern = is<ops::SequenceAt>(var<"sequence">, constant<"position">);
  static constexpr auto accuracy = Accuracy::exact;
  using emits = OpSet<ops::Slice, ops::Gather>;

  static Replacement apply(Builder<emits>& b, const auto& match) {
    const Value sequence = get<"sequence">(match);
    const Tensor position = get<"position">(match).constant();
    const auto among = [&](std::int64_t length) {
      const auto index = position.at<std::int64_t>(0);
      if (index < -length || index >= length) throw_unsupported("the position is outside the sequence");
      return index < 0 ? index + length : index;
    };
    if (const auto list = sequence.produced_by<ops::SequenceConstruct>())
      return list->input(static_cast<std::size_t>(among(static_cast<std::int64_t>(list->input_count()))));
    const auto split = sequence.produced_by<ops::SplitToSequence>();
    if (!split) return refuse("the sequence is neither listed nor split from a tensor");
    const Value x = split->input(0);
    const std::int64_t axis = (*split)->axis;
    const Tensor sizes = split->input(1) ? split->input(1).constant() : Tensor::scalar(i64, 1);
    if (sizes.rank() == 1) {
      const auto index = static_cast<std::size_t>(among(sizes.shape()[0]));
      std::int64_t start = 0;
      for (std::size_t k = 0; k < index; ++k) start += bounded_size(sizes, k);
      return b(ops::Slice{}, x, Ints{start}, Ints{start + bounded_size(sizes, index)}, Ints{axis});
    }
    if (split->input(1) && (*split)->keepdims == 0)
      return refuse("runtimes differ on keepdims=0 beside a scalar split");
    const std::int64_t step = bounded_size(sizes, 0);
    const std::optional<std::int64_t> length = floor_div(x.dim(axis) + (step - 1), step).constant();
    if (!length && position.at(0) < 0) return refuse("the length of the sequence is unknown");
    const std::int64_t index = among(length.value_or(max_size));
    if (!split->input(1) && (*split)->keepdims == 0) return b(ops::Gather{.axis = axis}, x, index);
    return b(ops::Slice{}, x, Ints{index * step}, Ints{(index + 1) * step}, Ints{axis});
  }

  static constexpr std::int64_t max_size = std::int64_t{1} << 30U;  ///< So that no position overflows.

  static std::int64_t bounded_size(const Tensor& sizes, std::size_t index) {
    const auto size = sizes.at<std::int64_t>(index);
    if (size < 0 || size > max_size) throw_unsupported("the size ", size, " is out of range");
    return size;
  }
};

}  // namespace opmap::rules
