#pragma once

#include <algorithm>
#include <vector>

#include "opmap/rules/simplify/body_inliner.hpp"
#include "opmap/rules/simplify/fold_constants.hpp"

namespace opmap {
namespace detail {

inline bool is_constant_true(Value value) {
  return value.is_constant() && value.constant().size() == 1 && value.constant().at<bool>(0);
}

}  // namespace detail

namespace rules {

/// if(true, f, g) = f, and if(false, f, g) = g
struct InlineKnownBranch {
  static constexpr auto pattern = is<ops::If, "if">(constant<"condition">);
  static constexpr auto accuracy = Accuracy::exact;
  using emits = AnyOp;

  static Replacement apply(Builder<emits>& b, const auto& match) {
    const Value condition = get<"condition">(match);
    if (condition.constant().size() != 1) return refuse("the condition is not one element");
    return detail::BodyInliner(b, get<"if">(match), detail::is_constant_true(condition) ? 0 : 1).run({});
  }
};

/// loop(n, f, x) = f(n - 1, ... f(1, f(0, x))), for a small constant n
struct UnrollShortLoop {
  static constexpr auto pattern = is<ops::Loop, "loop">(constant<"trips">);
  static constexpr auto accuracy = Accuracy::exact;
  using emits = AnyOp;

  static constexpr std::int64_t max_trips = 8;
  static constexpr std::int64_t max_nodes = 128;

  static Replacement apply(Builder<emits>& b, const auto& match) { return unroll(b, get<"loop">(match)); }

  static Replacement unroll(Builder<emits>& b, Node<ops::Loop> loop) {
    const Graph<> body = loop.body(0);
    const Values parameters = body.inputs();
    const auto trips = loop.input(0).constant().at<std::int64_t>(0);
    std::int64_t nodes = 0;
    detail::for_each_store(detail::Access::store(body),
                           [&](const detail::Store& each) { nodes += std::ssize(each.node_ids()); });
    if (trips < 0 || trips > max_trips || trips * nodes > max_nodes) return refuse("it is too long");
    if (parameters.size() < 2 || body.outputs().size() != loop.output_count() + 1 ||
        loop.output_count() + 2 < parameters.size())
      return refuse("its subgraph does not fit it");
    const std::size_t carried_count = parameters.size() - 2;
    std::vector<Values> scanned(loop.output_count() - carried_count);
    if (trips == 0 && !scanned.empty()) return refuse("the shape of an empty scan output is not defined");
    const Value goes_on = body.outputs()[0].value;
    if ((loop.input(1) && !detail::is_constant_true(loop.input(1))) ||
        (trips > 1 && goes_on != parameters[1] && !detail::is_constant_true(goes_on))) {
      return refuse("it may stop early");
    }
    if (!detail::is_pure(loop)) return refuse("it holds a random or unknown op");

    const auto number = [&](Value like, std::int64_t value) {
      return b.constant(Tensor::of(like.dtype(), Ints(like.shape().size(), 1), Ints{value}));
    };
    detail::BodyInliner inliner(b, loop, 0);
    Values carried;
    for (std::size_t k = 2; k < loop.input_count(); ++k) carried.push_back(loop.input(k));
    for (std::int64_t trip = 0; trip < trips; ++trip) {
      carried.insert(carried.begin(), {number(parameters[0], trip), number(parameters[1], 1)});
      carried = inliner.run(carried);
      carried.erase(carried.begin());
      for (std::size_t k = 0; k < scanned.size(); ++k)
        scanned[k].push_back(b(ops::Unsqueeze{}, carried[carried_count + k], Ints{0}));
      carried.resize(carried_count);
    }
    for (const Values& steps : scanned) carried.push_back(trips == 1 ? steps[0] : b(ops::Concat{.axis = 0}, steps));
    return carried;
  }
};

/// concat_from_sequence([x, y, ...]) = concat(x, y, ...), for a sequence built by appending
struct ConcatKnownSequence {
  static constexpr auto pattern = is<ops::ConcatFromSequence, "concat">(var<"sequence">);
  static constexpr auto accuracy = Accuracy::exact;
  using emits = OpSet<ops::Concat, ops::Unsqueeze>;

  static Replacement apply(Builder<emits>& b, const auto& match) {
    const Node<ops::ConcatFromSequence> concat = get<"concat">(match);
    std::optional<AnyNode> maker = concat.input(0).producer();
    Values parts;
    for (; maker && maker->is<ops::SequenceInsert>() && !maker->input(2); maker = maker->input(0).producer()) {
      if (parts.size() >= 64 && maker->output().use_count() > 1)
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
    return pick(b, get<"sequence">(match), get<"position">(match).constant());
  }

  static Replacement pick(Builder<emits>& b, Value sequence, const Tensor& position) {
    const auto among = [&](std::int64_t length) {
      const auto index = position.at<std::int64_t>(0);
      if (index < -length || index >= length) detail::throw_unsupported("the position is outside the sequence");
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
    if (size < 0 || size > max_size) detail::throw_unsupported("the size ", size, " is out of range");
    return size;
  }
};

}  // namespace rules
}  // namespace opmap
