#pragma once

#include <optional>

#include "opmap/core/config.hpp"
#include "opmap/graph/store.hpp"
#include "opmap/ops/file/file_model.hpp"

namespace opmap::detail {

/// The model at exactly this opset; or else at its own, raised as far as its nodes need.
/// Throws one Error that lists all nodes which cannot be written.
OPMAP_GATE FileModel export_model(const Module& module, std::optional<int> opset);

}  // namespace opmap::detail

#ifndef OPMAP_COMPILED
#include "opmap/ops/file/export_impl.hpp"
#endif
