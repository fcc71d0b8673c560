#pragma once

// Dim, and proofs about it.

#include "opmap/core/detail/config.hpp"
#include "opmap/core/detail/dim_class.hpp"

namespace opmap {

/// Replaces all the bound symbols at once, and simplifies. With every symbol bound to a number, this evaluates.
OPMAP_COMPILED_ONCE Dim substitute(const Dim& dim, const DimBindings& bindings);

/// Each named or unnamed symbol in it, once.
OPMAP_COMPILED_ONCE std::vector<Dim> symbols_in(const Dim& dim);

OPMAP_COMPILED_ONCE DimBounds bounds_of(const Dim& dim);

/// No values of the symbols make `a` greater than `b`.
OPMAP_COMPILED_ONCE bool provably_at_most(const Dim& a, const Dim& b);

/// No values of the symbols make them equal.
OPMAP_COMPILED_ONCE bool provably_differ(const Dim& a, const Dim& b);

/// No values of the symbols make it 0 or less.
inline bool provably_positive(const Dim& dim) { return provably_at_most(1, dim); }

}  // namespace opmap

#ifndef OPMAP_COMPILED
#include "opmap/core/detail/dim_impl.hpp"
#endif
