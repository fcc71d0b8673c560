#pragma once

namespace opmap {

template <class Ops>
class Builder;

/// One op as several, for every target or for one:
///
///     using emits = OpSet<...>;
///     static Replacement apply(Builder<emits>& b, Node<Op> node);
///
/// or several, by deriving from Routes. For a custom op, the first that serves every target is its reference
/// decomposition.
template <class Op, class Target = void>
struct Decomposition {
  using unspecialized = void;
};

/// Alternatives, of which the cheapest that ends inside the target is taken.
template <class... Lowering>
struct Routes {
  using routes = Routes;
};

}  // namespace opmap
