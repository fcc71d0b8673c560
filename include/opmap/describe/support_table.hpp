#pragma once

// What a target does with each op, from the same data that decides conversions.

#include "opmap/core/detail/config.hpp"
#include "opmap/describe/op_support.hpp"
#include "opmap/describe/profile.hpp"

namespace opmap {

/// A row for each standard op, and for each custom one that the target knows, by name.
OPMAP_COMPILED_ONCE SupportTable support_table(const Profile& target);

}  // namespace opmap

#ifndef OPMAP_COMPILED
#include "opmap/describe/detail/support_table_impl.hpp"
#endif
