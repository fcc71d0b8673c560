#pragma once

#include <span>

#include "opmap/core/detail/config.hpp"
#include "opmap/graph/detail/store.hpp"
#include "opmap/ops/detail/file/binder.hpp"
#include "opmap/ops/detail/file/file_model.hpp"

namespace opmap::detail {

OPMAP_COMPILED_ONCE void bind(Module& module, std::span<const OpDescriptor* const> custom_ops,
                              std::span<const std::string> kept) {
  file::Binder binder(module, custom_ops, kept);
  // What a loop carries is typed only once its whole body is, so its nodes get a second look.
  if (binder.run(true)) binder.run(false);
}

}  // namespace opmap::detail
