#pragma once

#include "opmap/detail/ops/file/bind.hpp"
#include "opmap/detail/ops/file/binder.hpp"

namespace opmap::detail {

OPMAP_GATE void bind(Module& module, std::span<const OpRow* const> custom_rows, std::span<const std::string> kept) {
  file::Binder binder(module, custom_rows, kept);
  // What a loop carries is typed only once its whole body is, so its nodes get a second look.
  if (binder.run(true)) binder.run(false);
}

}  // namespace opmap::detail
