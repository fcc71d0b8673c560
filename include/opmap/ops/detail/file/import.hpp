#pragma once

#include <memory>

#include "opmap/core/detail/config.hpp"
#include "opmap/graph/detail/store.hpp"
#include "opmap/ops/detail/file/file_model.hpp"

namespace opmap::detail {

/// Checks, sorts and types a model, with each standard node in its newest form. All other nodes stay opaque.
OPMAP_COMPILED_ONCE std::shared_ptr<Module> import_model(FileModel model, const Caps& caps = {});

}  // namespace opmap::detail

#ifndef OPMAP_COMPILED
#include "opmap/ops/detail/file/import_impl.hpp"
#endif
