#pragma once

#include "opmap/layout/detail/arrange.hpp"
#include "opmap/lower/detail/pass_state.hpp"

namespace opmap::detail {

OPMAP_COMPILED_ONCE void choose_layouts(PassState& state) { layouts::arrange_all(state.module.main, state.device()); }

}  // namespace opmap::detail
