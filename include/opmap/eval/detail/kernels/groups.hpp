#pragma once

// The standard kernels, in groups that compile apart. Each function gives null for an op outside its group.

#include "opmap/core/detail/config.hpp"
#include "opmap/graph/detail/op_descriptor.hpp"

namespace opmap::detail {

/// Mathematical functions and activations.
OPMAP_COMPILED_ONCE KernelFn find_math_kernel(OpId id);

/// Broadcast arithmetic, comparisons, casts and reductions.
OPMAP_COMPILED_ONCE KernelFn find_arithmetic_kernel(OpId id);

/// Ops that make, move, select or order elements.
OPMAP_COMPILED_ONCE KernelFn find_array_kernel(OpId id);

/// Control flow, sequences, random ops and text.
OPMAP_COMPILED_ONCE KernelFn find_flow_kernel(OpId id);

}  // namespace opmap::detail

#ifndef OPMAP_COMPILED
#include "opmap/eval/detail/kernels/groups/arithmetic_impl.hpp"
#include "opmap/eval/detail/kernels/groups/array_impl.hpp"
#include "opmap/eval/detail/kernels/groups/flow_impl.hpp"
#include "opmap/eval/detail/kernels/groups/math_impl.hpp"
#endif
