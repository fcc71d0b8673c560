#pragma once

#include "opmap/lower/detail/shipped/groups.hpp"
#include "opmap/rules/decompose/forms.hpp"
#include "opmap/rules/decompose/resize_modes.hpp"

namespace opmap::detail {

OPMAP_COMPILED_ONCE void add_forms(ShippedRules& shipped) {
  add_patterns(shipped.forms, rules::Forms());
  add_patterns(shipped.forms, rules::ResizeInEqualModes());
  // They also help where an opset lacks a mode, which is no limit of the target.
  add_patterns(shipped.patterns, rules::ResizeInEqualModes());
}

}  // namespace opmap::detail
