#pragma once

#include <cstdint>

#include "opmap/graph/builder.hpp"
#include "opmap/rewrite/match.hpp"

namespace opmap {

/// How close a rule's result is: `static constexpr auto accuracy = Accuracy::exact;`
enum class Accuracy : std::uint8_t {
  exact,        ///< The same numbers.
  rounding,     ///< The same in real arithmetic. This is the default.
  approximate,  ///< Close. Such a rule runs only when it is allowed by name.
};

/// A list of rules. A rule is a struct with these members:
///
///     static constexpr auto pattern = ...;
///     using emits = OpSet<...>;
///     static Replacement apply(Builder<emits>& b, const auto& match);
///
/// It is named after its type, unless it has a `name`.
/// A fusion may name its `using product = Op;`. Only that must then be legal or mapped, and the rest may be decomposed.
/// A rule on `any_node` can save time with `static bool applies(const AnyNode&)`, false where `apply` would refuse.
/// With `using memory = T;`, `apply` and `applies` take a `T&` last. It lasts for one sweep over one graph, in
/// execution order, and is made from that `Graph<>`.
template <class... Rule>
struct Rules {};

struct RuleOptions {
  Strings skipped{};  ///< Rules that must not run.
  Strings allowed{};  ///< Approximate rules that may.
  Strings assumed{};  ///< The names of the assumptions that rules may make, or "all".

  [[nodiscard]] bool assumes(Assumption assumption) const {
    return detail::any_of(assumed,
                          [&](const std::string& name) { return name == "all" || name == to_string(assumption); });
  }
};

namespace detail {

inline AssumptionSet assumptions_in(const RuleOptions& options) {
  AssumptionSet assumed;
  Strings names{"all"};
  for (const Assumption assumption : all_assumptions) {
    names.emplace_back(to_string(assumption));
    if (options.assumes(assumption)) assumed.insert(assumption);
  }
  for (const std::string& name : options.assumed) {
    if (!is_in(names, name)) throw_invalid("there is no assumption ", quote(name), "; there are ", join(names));
  }
  return assumed;
}

}  // namespace detail

}  // namespace opmap
