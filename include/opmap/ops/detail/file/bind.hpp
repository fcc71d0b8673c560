#pragma once

#include <span>

#include "opmap/core/detail/config.hpp"
#include "opmap/graph/detail/store.hpp"
#include "opmap/ops/detail/file/file_model.hpp"

namespace opmap::detail {

/// Types the opaque nodes whose ops are among `custom_ops`, inlines the remaining calls of local functions, and brings
/// all types up to date. Calls of the functions that are `kept`, as "domain::name", stay.
OPMAP_COMPILED_ONCE void bind(Module& module, std::span<const OpDescriptor* const> custom_ops,
                              std::span<const std::string> kept = {});

}  // namespace opmap::detail

#ifndef OPMAP_COMPILED
#include "opmap/ops/detail/file/bind_impl.hpp"
#endif
