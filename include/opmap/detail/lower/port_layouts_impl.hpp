#pragma once

#include "opmap/detail/lower/layout_device.hpp"
#include "opmap/lower/convert.hpp"

namespace opmap::detail {

OPMAP_GATE void choose_layouts(PassContext& context) { arrange_layouts(context, device_of(context.lowering)); }

}  // namespace opmap::detail
