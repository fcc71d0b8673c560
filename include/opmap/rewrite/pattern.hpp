#pragma once

// Patterns are small constant values. Their types only remember what they capture.

#include <array>
#include <cstdint>
#include <string_view>
#include <type_traits>

#include "opmap/core/fixed.hpp"
#include "opmap/core/op_set.hpp"

namespace opmap {
namespace detail {

inline constexpr std::size_t max_regrouped_operands = 6;

/// One node of a pattern's tree. Its children follow it, each with its own subtree.
struct PatternStep {
  enum class Kind : std::uint8_t { op, any_op, value, constant, scalar, maybe };

  Kind kind = Kind::value;
  std::string_view capture{};
  OpId op = 0;
  std::string_view op_name{};
  double number = 0;
  std::size_t children = 0;
  std::size_t size = 1;  ///< Of its subtree.
  bool may_be_shared = false;
  bool regroups = false;
};

/// `Op` is void for a value, and AnyOp for a node of any op.
template <Name Label, class Op>
struct Capture {};

template <class... Each>
struct Captures {
  template <class... More>
  constexpr Captures<Each..., More...> operator+(Captures<More...>) const {
    return {};
  }
};

template <class CaptureList, std::size_t Capacity>
struct Pattern {
  using captures = CaptureList;
  static constexpr std::size_t capacity = Capacity;

  std::array<PatternStep, Capacity> steps{};
};

/// `root` above `children`. A sum or product takes in the operands of a child that is the same op.
template <class Own, class... Children>
constexpr auto join_patterns(PatternStep root, bool associative, const Children&... children) {
  Pattern<decltype((Own() + ... + typename Children::captures())), (1 + ... + Children::capacity)> pattern;
  [[maybe_unused]] const auto adopt = [&](const auto& steps) {
    const PatternStep& top = steps[0];
    const bool merges = associative && top.kind == root.kind && top.op == root.op && top.capture.empty() &&
                        top.children > 0 && !top.may_be_shared;
    root.children += merges ? top.children : 1;
    for (std::size_t k = merges ? 1 : 0; k < top.size; ++k) pattern.steps[root.size++] = steps[k];
  };
  (adopt(children.steps), ...);
  root.regroups = associative && root.children > 2;
  if (root.regroups && root.children > max_regrouped_operands) {
    throw std::length_error("opmap: a sum or product in a pattern has at most 6 operands");
  }
  pattern.steps[0] = root;
  return pattern;
}

template <Name Label, class Op>
constexpr Pattern<Captures<Capture<Label, Op>>, 1> capturing(PatternStep::Kind kind) {
  return {{PatternStep{.kind = kind, .capture = Label.view()}}};
}

}  // namespace detail

inline namespace patterns {

/// Any value. A name that stands twice matches the same value twice.
template <detail::Name Label>
inline constexpr auto var = detail::capturing<Label, void>(detail::PatternStep::Kind::value);

template <detail::Name Label>
inline constexpr auto constant = detail::capturing<Label, void>(detail::PatternStep::Kind::constant);

/// A node of any op, unknown ones included.
template <detail::Name Label>
inline constexpr auto any_node = detail::capturing<Label, AnyOp>(detail::PatternStep::Kind::any_op);

/// One element that equals `number` at the precision of its dtype, and that cannot raise the result's rank.
constexpr detail::Pattern<detail::Captures<>, 1> scalar(double number) {
  return {{detail::PatternStep{.kind = detail::PatternStep::Kind::scalar, .number = number}}};
}

/// The first result of an `Op` on these inputs, in any order and grouping that the op allows.
///
/// Without a label the match is closed: default attributes, and no further inputs or outputs.
/// `is<Op, "name">` captures the node, and leaves those to the rule.
template <class Op, detail::Name Label = "", class... Inputs>
constexpr auto is(const Inputs&... inputs) {
  using Own =
      std::conditional_t<Label.view().empty(), detail::Captures<>, detail::Captures<detail::Capture<Label, Op>>>;
  constexpr bool has_room = sizeof...(Inputs) == 0 || Op::schema.associative ||
                            sizeof...(Inputs) <= Op::schema.inputs.size() || Op::schema.inputs.back().repeats();
  static_assert(has_room, "opmap: this pattern has more inputs than its op");
  return detail::join_patterns<Own>({.kind = detail::PatternStep::Kind::op,
                                     .capture = Label.view(),
                                     .op = detail::op_id<Op>,
                                     .op_name = Op::schema.name},
                                    Op::schema.associative, inputs...);
}

/// An optional input. If it is omitted, so are the values that it captures.
template <class Input>
constexpr auto maybe(const Input& input) {
  return detail::join_patterns<detail::Captures<>>({.kind = detail::PatternStep::Kind::maybe}, false, input);
}

/// Matches although other nodes use its results too. They keep it alive, so the rule may add work.
template <class CaptureList, std::size_t Capacity>
constexpr auto shared(detail::Pattern<CaptureList, Capacity> pattern) {
  for (detail::PatternStep& step : pattern.steps) step.may_be_shared = true;
  return pattern;
}

}  // namespace patterns
}  // namespace opmap
