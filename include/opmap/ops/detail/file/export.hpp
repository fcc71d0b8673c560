#pragma once

#include <optional>

#include "opmap/core/detail/config.hpp"
#include "opmap/graph/detail/store.hpp"
#include "opmap/ops/detail/file/file_model.hpp"

namespace opmap::detail {

/// The model at exactly this opset; or else at its own, raised as far as its nodes need.
/// Throws one Error that lists all nodes which cannot be written.
OPMAP_COMPILED_ONCE FileModel export_model(const Module& module, std::optional<int> opset);

}  // namespace opmap::detail

#ifndef OPMAP_COMPILED
#include "opmap/ops/detail/file/export_impl.hpp"
#endif
