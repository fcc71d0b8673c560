#pragma once

#include <algorithm>
#include <string_view>
#include <type_traits>
#include <vector>

#include "opmap/graph/graph.hpp"
#include "opmap/rewrite/pattern.hpp"

namespace opmap {
namespace detail {

struct MatchData {
  struct Binding {
    std::string_view name;
    std::uint32_t id;       ///< Of a value or of a node.
    std::size_t first = 0;  ///< Where the rest of the node's inputs starts.
  };
  struct Matched {
    NodeId id;
    bool may_be_shared;
  };

  [[nodiscard]] const Binding* find(std::string_view name) const {
    for (const Binding& binding : bindings) {
      if (binding.name == name) return &binding;
    }
    return nullptr;
  }

  /// no_value if it is omitted, or in an alternative that was not taken.
  [[nodiscard, OPMAP_COLD, gnu::noinline]] std::uint32_t id_of(std::string_view name) const {
    const Binding* binding = find(name);
    return binding != nullptr ? binding->id : no_value;
  }

  [[nodiscard]] Values rest_of(const Binding* binding) const {
    if (binding == nullptr || binding->id == no_value) return {};
    const Values all = AnyNode(*store, binding->id).inputs();
    return {all.begin() + static_cast<std::ptrdiff_t>(std::min(binding->first, all.size())), all.end()};
  }

  [[nodiscard]] AnyNode root() const { return {*store, nodes[0].id}; }

  const Store* store = nullptr;
  std::vector<Binding> bindings;
  std::vector<Matched> nodes;  ///< The root first.
  std::vector<ValueId> exported;
};

struct NotCaptured {};

template <FixedString Wanted, class CaptureList>
struct CapturedAs : std::type_identity<NotCaptured> {};

template <FixedString Wanted, FixedString Label, class Op, class... Rest>
struct CapturedAs<Wanted, Captures<Capture<Label, Op>, Rest...>>
    : std::conditional_t<std::is_same_v<Capture<Wanted, Op>, Capture<Label, Op>>, std::type_identity<Op>,
                         CapturedAs<Wanted, Captures<Rest...>>> {};

}  // namespace detail

/// What a pattern matched. `get` reads its captures.
template <class CaptureList>
struct Match {
  [[nodiscard]] AnyNode root() const { return data.root(); }

  /// The root first.
  [[nodiscard]] std::vector<AnyNode> nodes() const {
    std::vector<AnyNode> all;
    for (const detail::MatchData::Matched& matched : data.nodes) all.emplace_back(*data.store, matched.id);
    return all;
  }

  const detail::MatchData& data;
};

inline namespace patterns {

/// What a pattern captured under this name: a Value, the Values of a `rest`, or the Node<Op> of an `is<Op, "name">`.
template <FixedString Label, class CaptureList>
auto get(const Match<CaptureList>& match) {
  using Op = typename detail::CapturedAs<Label, CaptureList>::type;
  static_assert(!std::is_same_v<Op, detail::NotCaptured>, "opmap: the pattern has no capture of this name");
  [[maybe_unused]] const std::uint32_t id = match.data.id_of(Label.view());
  if constexpr (std::is_same_v<Op, Values>) {
    return match.data.rest_of(match.data.find(Label.view()));
  } else if constexpr (std::is_void_v<Op> || std::is_same_v<Op, detail::NotCaptured>) {
    return Value(*match.data.store, id);
  } else {
    if (id == detail::no_value) throw_unsupported("the optional node ", Label.view(), " is absent");
    return std::conditional_t<std::is_same_v<Op, AnyOp>, AnyNode, Node<Op>>(AnyNode(*match.data.store, id));
  }
}

/// As `get`, for a node that may be absent: one inside `maybe` or `either`.
template <FixedString Label, class CaptureList>
auto get_if(const Match<CaptureList>& match) {
  return match.data.id_of(Label.view()) != detail::no_value ? std::optional(get<Label>(match)) : std::nullopt;
}

}  // namespace patterns
}  // namespace opmap
