#pragma once

#include <memory>

#include "opmap/detail/core/config.hpp"
#include "opmap/detail/graph/store.hpp"
#include "opmap/detail/ops/file/file_model.hpp"

namespace opmap::detail {

/// Checks, sorts and types a model, with each standard node in its newest form. All other nodes stay opaque.
OPMAP_GATE std::shared_ptr<Module> import_model(FileModel model, const Caps& caps = {});

}  // namespace opmap::detail

#ifndef OPMAP_COMPILED
#include "opmap/detail/ops/file/import_impl.hpp"
#endif
