#pragma once

#include "opmap/lower/detail/layout_device.hpp"
#include "opmap/lower/options.hpp"

namespace opmap::detail {

OPMAP_COMPILED_ONCE void choose_layouts(PassContext& context) { arrange_layouts(context, device_of(context.lowering)); }

}  // namespace opmap::detail
