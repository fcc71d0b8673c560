#pragma once

// Sequences and optionals whose structure the graph shows. What made them is left without users, and goes.

#include <optional>
#include <vector>

#include "opmap/rewrite/language.hpp"
#include "opmap/rules/decompose/indices.hpp"

namespace opmap::rules {

using SequenceUnpacking = JoinOps<IndexArithmetic, ops::Slice, ops::Squeeze, ops::Unsqueeze, ops::CumSum>;

/// What Optional wrapped, or else the value itself.
inline Value without_optional(Value value) {
  const auto maker = value.produced_by<ops::Optional>();
  return maker && maker->input(0) ? maker->input(0) : value;
}

/// Follows a sequence back to the tensors that went into it.
class KnownSequence {
 public:
  KnownSequence(Builder<SequenceUnpacking>& b, Value sequence) : b_(b), elements_(trace(sequence)) {}

  [[nodiscard]] std::int64_t length() const { return std::ssize(elements_); }
  Term<SequenceUnpacking> at(std::int64_t position) {
    return b_.term(build(nth(elements_, checked(position, length(), length() - 1))));
  }

 private:
  /// A tensor, or with a position one of those that SplitToSequence or SequenceMap makes. Only those asked for are
  /// built.
  struct Element {
    Value value;
    std::optional<std::int64_t> position{};
  };

  static std::int64_t checked(std::int64_t position, std::int64_t length, std::int64_t last) {
    if (position < -length || position > last) throw_invalid("position ", position, " is outside the sequence");
    return position < 0 ? position + length : position;
  }

  void spend(std::int64_t steps) {
    steps_left_ -= steps;
    if (steps_left_ < 0) throw_unsupported("the sequence is too long to follow");
  }

  std::vector<Element> trace(Value sequence) {
    std::vector<AnyNode> edits;
    std::optional<AnyNode> maker = sequence.producer();
    for (; maker && (maker->is<ops::SequenceInsert>() || maker->is<ops::SequenceErase>());
         maker = sequence.producer()) {
      spend(1);
      edits.push_back(*maker);
      sequence = maker->input(0);
    }
    std::vector<Element> elements = first_elements(sequence);
    for (auto edit = edits.rbegin(); edit != edits.rend(); ++edit) {
      const bool inserts = edit->is<ops::SequenceInsert>();
      const std::int64_t length = std::ssize(elements);
      const std::int64_t last = inserts ? length : length - 1;
      const Value given = edit->input(inserts ? 2 : 1);
      const auto place = elements.begin() + checked(given ? given.constant().at<std::int64_t>(0) : last, length, last);
      if (inserts)
        elements.insert(place, {edit->input(1)});
      else
        elements.erase(place);
    }
    return elements;
  }

  std::vector<Element> first_elements(Value sequence) {
    std::vector<Element> elements;
    std::int64_t count = 0;
    if (const auto construct = sequence.produced_by<ops::SequenceConstruct>()) {
      for (const Value tensor : construct->inputs()) elements.push_back({tensor});
    } else if (const auto split = sequence.produced_by<ops::SplitToSequence>()) {
      count = piece_count(*split);
    } else if (const auto map = sequence.produced_by<ops::SequenceMap>()) {
      spend(map_steps);
      count = std::ssize(trace(map->input(0)));
    } else if (!sequence.produced_by<ops::SequenceEmpty>()) {
      throw_unsupported("the tensors in ", sequence.label(), " are not known");
    }
    spend(count);
    for (const std::int64_t position : axis_range(0, count)) elements.push_back({sequence, position});
    return elements;
  }

  static std::int64_t piece_count(Node<ops::SplitToSequence> split) {
    const Value sizes = split.input(1);
    if (sizes && sizes.rank() == 1) return static_size(sizes, 0);
    if (sizes && split->keepdims == 0) throw_unsupported("runtimes differ on keepdims=0 beside a scalar 'split'");
    const std::int64_t size = static_size(split.input(0), split->axis);
    const std::int64_t piece = sizes ? sizes.constant().at<std::int64_t>(0) : 1;
    if (piece < 1) throw_invalid("it cannot split into parts of ", piece);
    return (size / piece) + (size % piece != 0 ? 1 : 0);
  }

  Value build(const Element& element) {
    if (!element.position) return element.value;
    if (const auto split = element.value.produced_by<ops::SplitToSequence>()) return piece(*split, *element.position);
    const AnyNode map = *element.value.producer();
    if (!is_pure(map)) throw_unsupported(map.label(), " holds a random or unknown op");
    Values arguments;
    for (const Value input : map.inputs()) {
      if (input.type().kind == Type::Kind::tensor) {
        arguments.push_back(input);
        continue;
      }
      const std::vector<Element> elements = trace(input);
      arguments.push_back(build(nth(elements, checked(*element.position, 0, std::ssize(elements) - 1))));
    }
    std::size_t index = 0;
    while (map.output(index) != element.value) ++index;
    return BodyInliner(b_, map, 0).run(arguments).at(index);
  }

  Value piece(Node<ops::SplitToSequence> split, std::int64_t position) {
    const auto x = b_.term(split.input(0));
    const Value given = split.input(1);
    if (!given && split->keepdims == 0) return x.gather(split->axis, position);
    if (!given || given.rank() == 0) {
      const auto size = b_.integer(given ? given.constant().at<std::int64_t>(0) : 1);
      return x.slice(split->axis, size * position, size * (position + 1));
    }
    const auto sizes = integers_in(b_, given, static_size(given, 0));
    auto start = b_.integer(0);
    for (const std::int64_t k : axis_range(0, position)) start = start + b_.list({nth(sizes, k)});
    return x.slice(split->axis, start, start + b_.list({nth(sizes, position)}));
  }

  static constexpr std::int64_t map_steps = 2048;  ///< Maps are followed by recursion, so they must stay few.

  Builder<SequenceUnpacking>& b_;
  std::int64_t steps_left_ = std::int64_t{1} << 20;
  std::vector<Element> elements_;
};

/// The SplitToSequence that made a sequence, if it cut into single slices.
inline std::optional<Node<ops::SplitToSequence>> unstacker_of(Value sequence) {
  const auto split = sequence.produced_by<ops::SplitToSequence>();
  return split && !split->input(1) ? split : std::nullopt;
}

inline Term<SequenceUnpacking> piece_count_of(Builder<SequenceUnpacking>& b, Node<ops::SplitToSequence> split) {
  const auto sizes = b.term(split.input(1)).to(i64);
  if (sizes && sizes.rank() == 1) return sizes.size(0);
  const auto size = b.term(split.input(0)).size(split->axis);
  return sizes ? (size + (sizes - 1)) / sizes : size;
}

/// The piece at a computed position, where the split is given.
inline Value piece_at(Builder<SequenceUnpacking>& b, Node<ops::SplitToSequence> split,
                      const Term<SequenceUnpacking>& at) {
  const auto x = b.term(split.input(0));
  const auto sizes = b.term(split.input(1)).to(i64);
  if (sizes.rank() == 0 && split->keepdims == 0)
    throw_unsupported("runtimes differ on keepdims=0 beside a scalar 'split'");
  const auto position = counted_from_front(at, piece_count_of(b, split));
  if (sizes.rank() == 0) return x.slice(split->axis, position * sizes, (position + 1) * sizes);
  const auto start = sizes.through(ops::CumSum{.exclusive = 1}, 0).gather(0, position);
  return x.slice(split->axis, start, start + sizes.gather(0, position));
}

/// The tensor at a position of a sequence, from those that went into it.
inline Value tensor_at(Builder<SequenceUnpacking>& b, Value sequence, Value at) {
  const auto position = b.term(at);
  if (const auto split = unstacker_of(sequence)) {
    const auto index = (*split)->keepdims != 0 ? position.reshape({1}) : position.reshape({});
    return b.term(split->input(0)).gather((*split)->axis, index);
  }
  if (const auto split = sequence.produced_by<ops::SplitToSequence>(); split && !at.is_constant())
    return piece_at(b, *split, position.reshape({}));
  KnownSequence known(b, sequence);
  if (position.is_constant()) return known.at(position.constant().at<std::int64_t>(0));
  if (known.length() == 0) throw_unsupported("the sequence is empty");
  Terms<SequenceUnpacking> stack;
  for (const std::int64_t k : axis_range(0, known.length())) {
    stack.push_back(known.at(k).unsqueeze({0}));
    if (!same_shape(stack.front(), stack.back()))
      throw_unsupported("its position is computed, and the shapes may differ");
  }
  const auto index = position.reshape({});
  return concat(0, stack).gather(0, index);
}

inline Value length_of(Builder<SequenceUnpacking>& b, Value sequence) {
  const auto split = sequence.produced_by<ops::SplitToSequence>();
  return split ? piece_count_of(b, *split) : b.integer(KnownSequence(b, sequence).length());
}

/// [x, y, ...][k] = the tensor itself, and split_to_sequence(x)[i] = gather(x, i) or a slice of x
struct SequenceAtAsTensor {
  static constexpr auto accuracy = Accuracy::exact;
  using emits = SequenceUnpacking;
  static Replacement apply(Builder<emits>& b, Node<ops::SequenceAt> node) {
    return tensor_at(b, node.input(0), node.input(1));
  }
};

/// length([x, y, ...]) = their number, and length(split_to_sequence(x)) = shape(x)[axis]
struct SequenceLengthAsNumber {
  static constexpr auto accuracy = Accuracy::exact;
  using emits = SequenceUnpacking;
  static Replacement apply(Builder<emits>& b, Node<ops::SequenceLength> node) { return length_of(b, node.input(0)); }
};

/// concat_from_sequence([x, y, ...]) = concat(x, y, ...)
struct ConcatFromSequenceAsConcat {
  static constexpr auto accuracy = Accuracy::exact;
  using emits = SequenceUnpacking;
  static Replacement apply(Builder<emits>& b, Node<ops::ConcatFromSequence> node) {
    KnownSequence sequence(b, node.input(0));
    if (sequence.length() == 0) return refuse("the sequence is empty");
    const Ints new_axes = node->new_axis != 0 ? Ints{node->axis} : Ints();
    Terms<emits> parts;
    for (const std::int64_t k : axis_range(0, sequence.length())) parts.push_back(sequence.at(k).unsqueeze(new_axes));
    return concat(node->axis, parts);
  }
};

/// has_element(x) = has_element(optional(x)) = true, and has_element() = has_element(optional()) = false
struct OptionalHasElementAsConstant {
  static constexpr auto accuracy = Accuracy::exact;
  using emits = OpSet<>;
  static Replacement apply(Builder<emits>& b, Node<ops::OptionalHasElement> node) {
    const Value x = without_optional(node.input(0));
    if (!x || x.produced_by<ops::Optional>()) return b.constant(Tensor::scalar(boolean, 0));
    if (x.type().kind != Type::Kind::tensor && x.type().kind != Type::Kind::sequence)
      return refuse("only the run tells whether it is empty");
    return b.constant(Tensor::scalar(boolean, 1));
  }
};

/// get_element(x) = get_element(optional(x)) = x
struct OptionalGetElementAsNothing {
  static constexpr auto accuracy = Accuracy::exact;
  using emits = OpSet<>;
  static Replacement apply(Builder<emits>&, Node<ops::OptionalGetElement> node) {
    const Value x = without_optional(node.input(0));
    if (x.type().kind != Type::Kind::tensor && x.type().kind != Type::Kind::sequence)
      return refuse("what it holds is not known");
    return x;
  }
};

}  // namespace opmap::rules
