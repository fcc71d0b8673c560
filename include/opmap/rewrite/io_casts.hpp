#pragma once

#include <string_view>

namespace opmap {

/// The op, in the history, of the Casts that `with_io_type` adds.
inline constexpr std::string_view io_type_op = "IoType";

}  // namespace opmap
