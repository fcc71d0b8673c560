#pragma once

// Patterns are small constant values. Their types only remember what they capture.

#include <array>
#include <cstdint>
#include <stdexcept>
#include <string_view>
#include <type_traits>

#include "opmap/graph/node.hpp"

namespace opmap {
namespace detail {

inline constexpr std::size_t max_regrouped_operands = 6;

/// One node of a pattern's tree. Its children follow it, each with its own subtree.
struct PatternStep {
  // clang-format off
  enum class Kind : std::uint8_t { op, any_op, value, constant, scalar, rest, maybe, either, named, casts, predicate, attribute, arithmetic };
  // clang-format on

  Kind kind = Kind::value;
  std::string_view capture{};
  OpId op = 0;
  std::string_view subject{};  ///< The name of an op or an attribute, or the wording of a predicate.
  double number = 0;
  std::string_view text{};
  FixedList<std::int32_t, 8> list{};
  bool (*holds)(Value value) = nullptr;
  bool (*has_attribute)(std::string_view name, std::string_view signature) = nullptr;  ///< Of its op.
  std::size_t result = 0;                                                              ///< Which output of its op.
  std::size_t tested_attributes = 0;  ///< The steps right before an op that test its attributes.
  std::size_t children = 0;
  std::size_t size = 1;  ///< Of its subtree.
  bool may_be_shared = false;
  bool exports = false;
  bool regroups = false;
};

/// `Op` is void for a value, Values for several, and AnyOp for a node of any op.
template <FixedString Label, class Op>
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
  bool is_open_ended = false;
  [[maybe_unused]] const auto adopt = [&](const auto& steps) {
    const PatternStep& top = steps[0];
    const bool merges = associative && top.kind == root.kind && top.op == root.op && top.capture.empty() &&
                        top.children > 0 && !top.may_be_shared && steps[top.size - 1].kind != PatternStep::Kind::rest;
    if (is_open_ended) throw std::invalid_argument("opmap: `rest` must be the last input of a pattern");
    is_open_ended = top.kind == PatternStep::Kind::rest;
    root.children += merges ? top.children : 1;
    for (std::size_t k = merges ? 1 : 0; k < top.size; ++k) pattern.steps[root.size++] = steps[k];
  };
  (adopt(children.steps), ...);
  root.regroups = associative && root.children > 2 && !is_open_ended;
  if (root.regroups && root.children > max_regrouped_operands) {
    throw std::length_error("opmap: a sum or product in a pattern has at most 6 operands");
  }
  pattern.steps[0] = root;
  return pattern;
}

template <FixedString Label, class Op>
constexpr Pattern<Captures<Capture<Label, Op>>, 1> capturing(PatternStep::Kind kind) {
  return {{PatternStep{.kind = kind, .capture = Label.view()}}};
}

template <class... Children>
constexpr auto wrap_patterns(PatternStep root, const Children&... children) {
  return join_patterns<Captures<>>(root, false, children...);
}

template <auto Member, class Inner>
constexpr auto testing_attribute(PatternStep test, Inner inner) {
  std::size_t op = 0;
  while (inner.steps[op].kind == PatternStep::Kind::attribute) ++op;
  if (inner.steps[op].kind != PatternStep::Kind::op ||
      !inner.steps[op].has_attribute(attribute_name<Member>(), signature_with<decltype(Member)>())) {
    throw std::invalid_argument("opmap: `with` needs an is<Op>(...) of the op that has the attribute");
  }
  ++inner.steps[op].tested_attributes;
  test.kind = PatternStep::Kind::attribute;
  test.subject = attribute_name<Member>();
  return wrap_patterns(test, inner);
}

template <auto Member>
using StoredMember = StoredAs<typename MemberTraits<decltype(Member)>::type>;

/// Lets a predicate take a Node<Op> or an AnyNode.
struct NodeArgument : AnyNode {
  template <class Op>
  operator Node<Op>() const {
    return Node<Op>(static_cast<const AnyNode&>(*this));
  }
};

template <class Predicate>
bool predicate_holds(Value value) {
  if constexpr (std::is_invocable_v<Predicate, Value>) {
    return Predicate()(value);
  } else {
    const std::optional<AnyNode> node = value.producer();
    return node && Predicate()(NodeArgument{*node});
  }
}

}  // namespace detail

inline namespace patterns {

/// Any value. A name that stands twice matches the same value twice.
template <FixedString Label>
inline constexpr auto var = detail::capturing<Label, void>(detail::PatternStep::Kind::value);

template <FixedString Label>
inline constexpr auto constant = detail::capturing<Label, void>(detail::PatternStep::Kind::constant);

/// The remaining inputs of a node, as Values. There may be none.
template <FixedString Label>
inline constexpr auto rest = detail::capturing<Label, Values>(detail::PatternStep::Kind::rest);

/// A node of any op, unknown ones included.
template <FixedString Label>
inline constexpr auto any_node = detail::capturing<Label, AnyOp>(detail::PatternStep::Kind::any_op);

/// One element that equals `number` at the precision of its dtype, and that cannot raise the result's rank.
constexpr detail::Pattern<detail::Captures<>, 1> scalar(double number) {
  return {{detail::PatternStep{.kind = detail::PatternStep::Kind::scalar, .number = number}}};
}

/// The first result of an `Op` on these inputs, in any order and grouping that the op allows.
///
/// Without a label the match is closed: default attributes, and no further inputs or outputs.
/// `is<Op, "name">` captures the node, and leaves those to the rule.
template <class Op, FixedString Label = "", class... Inputs>
constexpr auto is(const Inputs&... inputs) {
  using Own =
      std::conditional_t<Label.view().empty(), detail::Captures<>, detail::Captures<detail::Capture<Label, Op>>>;
  constexpr bool has_room = sizeof...(Inputs) == 0 || Op::schema.associative ||
                            sizeof...(Inputs) <= Op::schema.inputs.size() || Op::schema.inputs.back().repeats();
  static_assert(has_room, "opmap: this pattern has more inputs than its op");
  return detail::join_patterns<Own>({.kind = detail::PatternStep::Kind::op,
                                     .capture = Label.view(),
                                     .op = detail::op_id<Op>,
                                     .subject = Op::schema.name,
                                     .has_attribute = &detail::has_attribute<Op>},
                                    Op::schema.associative, inputs...);
}

/// An optional input. If it is omitted, so are the values that it captures.
template <class Input>
constexpr auto maybe(const Input& input) {
  return detail::wrap_patterns({.kind = detail::PatternStep::Kind::maybe}, input);
}

/// The first alternative with which the rule fires. What only the others capture is omitted.
template <class... Alternatives>
constexpr auto either(const Alternatives&... alternatives) {
  return detail::wrap_patterns({.kind = detail::PatternStep::Kind::either}, alternatives...);
}

/// Captures the value that a pattern matches. Where it stands twice, it is the same value twice.
template <FixedString Label, class Inner>
constexpr auto named(const Inner& inner) {
  return detail::join_patterns<detail::Captures<detail::Capture<Label, void>>>(
      {.kind = detail::PatternStep::Kind::named, .capture = Label.view()}, false, inner);
}

/// As `named`, for a value that may have uses outside the match. The rule hands them on with Replacement::also.
template <FixedString Label, class Inner>
constexpr auto exported(const Inner& inner) {
  auto pattern = named<Label>(inner);
  pattern.steps[0].exports = true;
  return pattern;
}

/// Behind any Casts between floating-point dtypes, or none. The rule must mind the dtypes of what it captures.
template <class Inner>
constexpr auto through_casts(const Inner& inner) {
  return detail::wrap_patterns({.kind = detail::PatternStep::Kind::casts}, inner);
}

/// Any expression in these operands, in any order, and in constants of one element: up to 12 nodes of Add, Sub, Mul,
/// Div, Neg, Reciprocal, Sqrt, Pow and Cast on floats, or none. The rule judges it as an Expression, and minds its
/// dtypes. The search starts only where the op of the first operand is near, so put the rarest first.
template <class... Operands>
constexpr auto arithmetic(const Operands&... operands) {
  static_assert(sizeof...(Operands) >= 1 && sizeof...(Operands) <= detail::max_regrouped_operands,
                "opmap: `arithmetic` takes from 1 to 6 operands");
  return detail::wrap_patterns({.kind = detail::PatternStep::Kind::arithmetic}, operands...);
}

/// `where(var<"x">, "it is a matrix", [](Value x) { return x.rank() == 2; })`. It may take the Node<Op> instead.
template <class Inner, class Predicate>
  requires requires { Inner::capacity; }
constexpr auto where(const Inner& inner, std::string_view wording, Predicate) {
  return detail::wrap_patterns(
      {.kind = detail::PatternStep::Kind::predicate, .subject = wording, .holds = &detail::predicate_holds<Predicate>},
      inner);
}

/// `with<&ops::Softmax::axis>(1, is<ops::Softmax>(...))`: an op whose attribute, once normalized, has this value.
template <auto Member, class Number, class Inner>
  requires std::is_arithmetic_v<Number> || std::is_enum_v<Number>
constexpr auto with(Number number, const Inner& op) {
  static_assert(std::is_arithmetic_v<detail::StoredMember<Member>>, "opmap: this attribute is no number");
  return detail::testing_attribute<Member>({.number = static_cast<double>(number)}, op);
}

template <auto Member, class Inner>
constexpr auto with(const char* text, const Inner& op) {
  static_assert(std::is_same_v<detail::StoredMember<Member>, std::string>, "opmap: this attribute is no string");
  return detail::testing_attribute<Member>({.text = text}, op);
}

template <auto Member, class Inner>
constexpr auto with(std::initializer_list<std::int32_t> list, const Inner& op) {
  static_assert(std::is_same_v<detail::StoredMember<Member>, Ints>, "opmap: this attribute is no list of integers");
  return detail::testing_attribute<Member>({.list = list}, op);
}

/// `result<1>(is<ops::Split, "split">(...))`: another result of a node than its first.
template <std::size_t Index, class Inner>
constexpr auto result(Inner node) {
  std::size_t op = 0;
  while (node.steps[op].kind == detail::PatternStep::Kind::attribute) ++op;
  if (node.steps[op].kind != detail::PatternStep::Kind::op || node.steps[op].capture.empty()) {
    throw std::invalid_argument("opmap: `result` needs an is<Op, \"name\">(...)");
  }
  node.steps[op].result = Index;
  return node;
}

/// Matches although other nodes use its results too. They keep it alive, so the rule may add work.
template <class CaptureList, std::size_t Capacity>
constexpr auto shared(detail::Pattern<CaptureList, Capacity> pattern) {
  for (detail::PatternStep& step : pattern.steps) step.may_be_shared = true;
  return pattern;
}

}  // namespace patterns
}  // namespace opmap
