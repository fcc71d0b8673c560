#pragma once

#include <span>

#include "opmap/detail/core/config.hpp"
#include "opmap/detail/graph/store.hpp"
#include "opmap/detail/ops/file/file_model.hpp"

namespace opmap::detail {

/// Types the opaque nodes whose ops are among `custom_rows`, inlines the remaining calls of local functions, and brings
/// all types up to date. Calls of the functions that are `kept`, as "domain::name", stay.
OPMAP_GATE void bind(Module& module, std::span<const OpRow* const> custom_rows, std::span<const std::string> kept = {});

}  // namespace opmap::detail

#ifndef OPMAP_COMPILED
#include "opmap/detail/ops/file/bind_impl.hpp"
#endif
