#pragma once

#include <memory>

#include "opmap/core/config.hpp"
#include "opmap/graph/store.hpp"
#include "opmap/ops/file/file_model.hpp"

namespace opmap::detail {

/// Checks, sorts and types a model, with each standard node in its newest form. All other nodes stay opaque.
OPMAP_GATE std::shared_ptr<Module> import_model(FileModel model);

}  // namespace opmap::detail

#ifndef OPMAP_COMPILED
#include "opmap/ops/file/import_impl.hpp"
#endif
