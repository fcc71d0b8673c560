#pragma once

// This header compiles an op's struct and specializations into its descriptor.

#include <memory>
#include <type_traits>
#include <utility>

#include "opmap/core/detail/config.hpp"
#include "opmap/graph/decomposition.hpp"
#include "opmap/graph/detail/reference.hpp"
#include "opmap/graph/kernel.hpp"

namespace opmap::detail {

template <class Specialization>
concept Specialized = !requires { typename Specialization::unspecialized; };

/// The list with the lists in it spliced in.
template <template <class...> class List, class Done, class... Rest>
struct Splicing : std::type_identity<Done> {};
template <template <class...> class List, class... Done, class Next, class... Rest>
struct Splicing<List, List<Done...>, Next, Rest...> : Splicing<List, List<Done..., Next>, Rest...> {};
template <template <class...> class List, class... Done, class... Inner, class... Rest>
struct Splicing<List, List<Done...>, List<Inner...>, Rest...> : Splicing<List, List<Done...>, Inner..., Rest...> {};

template <template <class...> class List, class... Each>
constexpr auto spliced(List<Each...>) {
  return typename Splicing<List, List<>, Each...>::type();
}

template <class Specialization>
constexpr auto lowerings_in() {
  if constexpr (!Specialized<Specialization>)
    return Routes<>();
  else if constexpr (requires { typename Specialization::routes; })
    return spliced(typename Specialization::routes());
  else
    return Routes<Specialization>();
}

template <class Op, class Lowering>
Replacement run_lowering(BuilderBase& base, const AnyNode& node) {
  static_assert(requires { typename Lowering::emits; }, "opmap: a decomposition needs `using emits = OpSet<...>`");
  Builder<typename Lowering::emits> builder(base);
  if constexpr (std::is_same_v<Op, AnyOp>)
    return Lowering::apply(builder, node);
  else
    return Lowering::apply(builder, Node<Op>(node));
}

template <class Op, class First, class... Rest>
constexpr LoweringFn first_lowering(Routes<First, Rest...>) {
  return &run_lowering<Op, First>;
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
constexpr OpDescriptor make_descriptor() {
  OpDescriptor descriptor{.schema = &Op::schema, .id = op_id<Op>};
  if constexpr (!std::is_empty_v<Op>) {
    descriptor.copy = &copy_op<Op>;
    descriptor.fields = &list_fields<Op>;
  }
  if constexpr (HasShapeRule<Op>) {
    descriptor.infer = &run_shape_rule<Op>;
  } else if constexpr (!StandardOperator<Op>) {
    descriptor.infer = &infer_by_reference;
  }
  if constexpr (requires { Infer<Op>::normalize; }) descriptor.normalize = &run_normalization<Op>;
  if constexpr (!StandardOperator<Op>) {
    static_assert(visits_every_member<Op>, "opmap: the op's `attributes` function must visit every member");
    if constexpr (HasKernel<Op>) descriptor.kernel = &run_kernel<Op>;
    if constexpr (Specialized<Decomposition<Op>>)
      descriptor.reference = first_lowering<Op>(lowerings_in<Decomposition<Op>>());
  }
  return descriptor;
}

template <class Op>
inline constexpr OpDescriptor compiled_descriptor = make_descriptor<Op>();

#ifdef OPMAP_COMPILED
const OpDescriptor& standard_descriptor(OpId index);
#endif

template <class Op>
const OpDescriptor& descriptor_of() {
#ifdef OPMAP_COMPILED
  if constexpr (StandardOperator<Op>)
    return standard_descriptor(op_id<Op>);
  else
#endif
    return compiled_descriptor<Op>;
}

template <class Op>
OpPointer erase_op(Op op) {
  if constexpr (std::is_empty_v<Op>)
    return nullptr;
  else
    return own_op(new Op(std::move(op)), &destroy_op<Op>);
}

}  // namespace opmap::detail
