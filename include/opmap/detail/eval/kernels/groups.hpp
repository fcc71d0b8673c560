#pragma once

// The standard kernels, in groups that compile apart. Each function gives null for an op outside its group.

#include "opmap/detail/core/config.hpp"
#include "opmap/detail/graph/row.hpp"

namespace opmap::detail {

/// Mathematical functions and activations.
OPMAP_GATE KernelFn find_math_kernel(OpId id);

/// Broadcast arithmetic, comparisons, casts and reductions.
OPMAP_GATE KernelFn find_arithmetic_kernel(OpId id);

/// Ops that make, move, select or order elements.
OPMAP_GATE KernelFn find_array_kernel(OpId id);

/// Control flow, sequences, random ops and text.
OPMAP_GATE KernelFn find_flow_kernel(OpId id);

}  // namespace opmap::detail

#ifndef OPMAP_COMPILED
#include "opmap/detail/eval/kernels/groups/arithmetic_impl.hpp"
#include "opmap/detail/eval/kernels/groups/array_impl.hpp"
#include "opmap/detail/eval/kernels/groups/flow_impl.hpp"
#include "opmap/detail/eval/kernels/groups/math_impl.hpp"
#endif
