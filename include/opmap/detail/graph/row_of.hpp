#pragma once

// Compiles an op's struct and specializations into its row.

#include <memory>
#include <type_traits>
#include <utility>

#include "opmap/detail/core/config.hpp"
#include "opmap/detail/graph/meaning.hpp"
#include "opmap/graph/decomposition.hpp"
#include "opmap/graph/kernel.hpp"

namespace opmap::detail {

template <class Specialization>
concept Specialized = !requires { typename Specialization::unspecialized; };

template <class Specialization>
constexpr auto routes_in() {
  if constexpr (!Specialized<Specialization>)
    return Routes<>();
  else if constexpr (requires { typename Specialization::routes; })
    return typename Specialization::routes();
  else
    return Routes<Specialization>();
}

template <class Op, class Route>
Replacement run_route(BuilderBase& base, const AnyNode& node) {
  static_assert(requires { typename Route::emits; }, "opmap: a decomposition needs `using emits = OpSet<...>`");
  Builder<typename Route::emits> builder(base);
  return Route::apply(builder, Node<Op>(node));
}

template <class Op, class First, class... Rest>
constexpr RouteFn first_route(Routes<First, Rest...>) {
  return &run_route<Op, First>;
}

template <class Op>
void run_kernel(const void* op, KernelCall& call) {
  Kernel<Op>::apply(op_cast<Op>(op), call);
}

template <class Op>
concept HasKernel = requires { Kernel<Op>::apply; };

template <class Op>
concept HasShapeRule = requires { Infer<Op>::apply; };

/// One deleter type for all ops keeps the compiler from making a control block for each.
[[gnu::noinline]] inline std::shared_ptr<void> own_op(void* op, void (*destroy)(void*)) { return {op, destroy}; }

template <class Op>
void destroy_op(void* op) {
  delete static_cast<Op*>(op);
}

template <class Op>
std::shared_ptr<void> copy_op(const void* op) {
  return own_op(op != nullptr ? new Op(*static_cast<const Op*>(op)) : new Op(), &destroy_op<Op>);
}

template <class Op>
void run_shape_rule(const void* op, Inference& node) {
  Infer<Op>::apply(op_cast<Op>(op), node);
}

template <class Op>
void run_normalization(void* op, Normalization& node) {
  if constexpr (std::is_empty_v<Op>) {
    Op empty{};
    Infer<Op>::normalize(empty, node);
  } else {
    Infer<Op>::normalize(*static_cast<Op*>(op), node);
  }
}

template <class Op>
constexpr OpRow make_row() {
  OpRow row{.schema = &Op::schema, .id = op_id<Op>};
  if constexpr (!std::is_empty_v<Op>) {
    row.copy = &copy_op<Op>;
    row.fields = &list_fields<Op>;
  }
  if constexpr (HasShapeRule<Op>) {
    row.infer = &run_shape_rule<Op>;
  } else if constexpr (!StandardOperator<Op>) {
    row.infer = &infer_by_meaning;
  }
  if constexpr (requires { Infer<Op>::normalize; }) row.normalize = &run_normalization<Op>;
  if constexpr (!StandardOperator<Op>) {
    static_assert(visits_every_member<Op>, "opmap: the op's `attributes` function must visit every member");
    if constexpr (HasKernel<Op>) row.kernel = &run_kernel<Op>;
    if constexpr (Specialized<Decomposition<Op>>) row.meaning = first_route<Op>(routes_in<Decomposition<Op>>());
  }
  return row;
}

template <class Op>
inline constexpr OpRow compiled_row = make_row<Op>();

#ifdef OPMAP_COMPILED
const OpRow& standard_row(OpId index);
#endif

template <class Op>
const OpRow& row_of() {
#ifdef OPMAP_COMPILED
  if constexpr (StandardOperator<Op>)
    return standard_row(op_id<Op>);
  else
#endif
    return compiled_row<Op>;
}

template <class Op>
OpPointer erase_op(Op op) {
  if constexpr (std::is_empty_v<Op>)
    return nullptr;
  else
    return own_op(new Op(std::move(op)), &destroy_op<Op>);
}

}  // namespace opmap::detail
