#pragma once

#include "opmap/lower/detail/shipped/groups.hpp"
#include "opmap/rules/decompose/forms.hpp"

namespace opmap::detail {

OPMAP_COMPILED_ONCE void add_forms(ShippedRules& shipped) { add_patterns(shipped.forms, rules::Forms()); }

}  // namespace opmap::detail
